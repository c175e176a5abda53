"""Judges the hosts steady.c and steady.go, whose threads compute, wait and report their clocks."""

from support.chains import explain
from support.hazards import assert_sampled, assert_sampled_by_perf_alone
from support.modes import MS, reports, thread_of, without_figures
from support.pprof import CPU, WALL

AS_CHILD = ["sh", "-c", '"$0" && true']


def run_steady(host, *command):
    bare, run = host.bare(*command), host.profiled(*command, options=["--hz", "250"])
    assert without_figures(run.stdout) == without_figures(bare.stdout)
    assert bare.stderr == "" and "relocating" not in run.stderr and "ld.so" not in run.stderr
    return run


def assert_exact_totals(host, run):
    for reported in reports(run):
        thread = thread_of(run, reported)
        assert abs(thread.total(CPU) - reported.cpu) <= reported.cpu / 100 + 2 * MS, (
            f"{reported}: {explain(host.mode, thread, CPU)}")
        assert thread.total(CPU) <= thread.total(WALL), explain(host.mode, thread, WALL)


def assert_profiled(host, run, computes, waits, has_stub=False):
    assert_exact_totals(host, run)
    for reported in reports(run):
        thread = thread_of(run, reported)
        assert thread.total(WALL, waits) > 0, explain(host.mode, thread, WALL)
    if has_stub:
        assert_sampled(run, computes)
    else:
        assert_sampled_by_perf_alone(host.sandbox, run, computes)

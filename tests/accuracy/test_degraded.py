"""When a mechanism is taken away, or time jumps, totals stay true and the profile says why."""

import pytest

from support import hosts
from support.chains import MAIN, SPIN, THREAD, assert_chain, assert_wait, explain
from support.modes import MS, Mode, build, modes_of, report, reports, thread_of
from support.pprof import CPU, WALL

HOUR_NS = 3600_000 * MS
ROOT = f"(?:{MAIN}|{THREAD})"


def assert_says(run, words):
    assert any(words in note for note in run.profile.notes), run.profile.notes
    assert words in " ".join(run.stderr.split())


def assert_running_time_is_right(mode, run, reported):
    thread = thread_of(run, reported)
    # The first thread's clock includes the loading of the program, before there was a sampler.
    assert 198 * MS <= thread.total(CPU) <= 1.01 * reported.cpu + 5 * MS, explain(mode, thread, CPU)
    assert thread.total(CPU, "spin") > 160 * MS, explain(mode, thread, CPU)
    assert thread.total(WALL) >= 0.99 * reported.wall, explain(mode, thread, WALL)


def assert_waits_have_stacks(mode, run, reported):
    waits = thread_of(run, reported).where(lambda sample: "work" in sample.stack)
    assert_wait(mode, waits, "sleep_until", f"nap < work < {ROOT}")


@pytest.mark.parametrize("when", ["before it starts", "while it runs"])
@pytest.mark.parametrize("call", ["process_vm_readv", "close_range"])
def test_a_filter_that_refuses_a_call(modes, call, when):
    host = build("degraded.c")
    command = [host, call] if when == "while it runs" else [build("confine.c"), call, host]
    for mode, run in modes.run(*command).items():
        for reported in reports(run):
            assert_running_time_is_right(mode, run, reported)
            assert_waits_have_stacks(mode, run, reported)
        if call == "process_vm_readv":
            assert_says(run, call)
        if mode == hosts.PRELOADED or call == "close_range":
            assert_chain(mode, run.profile, CPU, "spin", f"{SPIN} < work < {ROOT}")


def test_a_process_without_proc(modes):
    for mode, run in modes.run(build("confine.c"), "no-proc", build("degraded.c")).items():
        assert_says(run, "/proc is not mounted")
        assert_running_time_is_right(mode, run, report(run, "first"))
        if mode == hosts.PRELOADED:
            assert_running_time_is_right(mode, run, report(run, "new"))
        assert run.profile.total(CPU) >= 400 * MS, explain(mode, run.profile, CPU)


@pytest.mark.root
def test_a_process_that_drops_root():
    with modes_of([Mode(name, "root") for name in hosts.INSIDE], alone=True) as modes:
        runs = modes.run(build("degraded.c"), "drop-root")
    for mode, run in runs.items():
        for reported in reports(run):
            assert_running_time_is_right(mode, run, reported)
        assert_chain(mode, run.profile, CPU, "spin", f"{SPIN} < work < {ROOT}")
        assert_waits_have_stacks(mode, run, report(run, "first"))
        new = thread_of(run, report(run, "new"))
        assert new.total(WALL, "[blocked: stack unreadable]") > 0, explain(mode, new, WALL)
        assert_says(run, "change of user")


@pytest.mark.parametrize("jump", ["stop", "forward", "back"])
def test_a_jump_in_time_adds_none_and_loses_none(modes, jump):
    host = build("time_jumps.c", "-rdynamic")
    for mode, run in modes.run(host, jump, options=["--window", "0.3"]).items():
        main = report(run, "main")
        thread = thread_of(run, main)
        assert run.profile.totals["windows"] >= 3
        assert 300 * MS <= thread.total(CPU) <= main.cpu + 5 * MS, explain(mode, thread, CPU)
        assert 0.99 * main.wall <= thread.total(WALL) <= run.elapsed_ns, explain(mode, thread, WALL)
        for step in "before_jump", "after_jump":
            assert thread.total(CPU, step) > 100 * MS, explain(mode, thread, CPU)
        # The stop is not charged to the work around it.
        around = thread.total(WALL, "before_jump") + thread.total(WALL, "after_jump")
        assert around < main.wall - report(run, "jump").wall + 300 * MS, explain(mode, thread, WALL)
        if jump != "stop":
            ends = thread.label_values("end_timestamp_ns")
            assert max(ends) - min(ends) > 0.9 * HOUR_NS, "the sampler did not see the step"

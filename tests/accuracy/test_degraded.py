"""When a mechanism is taken away, or time jumps, totals stay true and the profile says why."""

import itertools
import subprocess

import pytest

from support import hosts
from support.chains import MAIN, SPIN, THREAD, assert_chain, assert_wait, explain
from support.modes import MS, Mode, build, modes_of, report, reports, thread_of
from support.pprof import CPU, WALL
from support.sandbox import DOCKER, ROOT as AS_ROOT

HOUR_NS = 3600_000 * MS
ROOT = f"(?:{MAIN}|{THREAD})"


@pytest.fixture
def warm_perf():
    """A machine's first event takes up to 40 ms to open, which is a fifth of these hosts' work."""
    with subprocess.Popen(["perf", "stat", "--event", "cpu-clock", "cat"], stdin=subprocess.PIPE,
                          stderr=subprocess.DEVNULL):
        yield


def assert_says(run, words):
    assert any(words in note for note in run.profile.notes), run.profile.notes
    assert words in " ".join(run.stderr.split())


def assert_running_time_is_right(mode, run, reported, under="spin"):
    thread = thread_of(run, reported)
    # The first thread's clock includes the loading of the program, before there was a sampler.
    assert 198 * MS <= thread.total(CPU) <= 1.01 * reported.cpu + 5 * MS, explain(mode, thread, CPU)
    assert thread.total(CPU, under) > 160 * MS, explain(mode, thread, CPU)
    assert thread.total(WALL) >= 0.99 * reported.wall, explain(mode, thread, WALL)


def assert_waits_have_stacks(mode, run, reported):
    waits = thread_of(run, reported).where(lambda sample: "work" in sample.stack)
    assert_wait(mode, waits, "sleep_until", f"nap < work < {ROOT}")


def assert_stub_stayed_out(sandbox, mode, run):
    """It cannot read a filter that it inherits, so only perf gives running stacks."""
    for reported in reports(run):
        assert_running_time_is_right(mode, run, reported,
                                     "spin" if sandbox.allows_perf else "[running: not sampled]")
        assert_waits_have_stacks(mode, run, reported)
    if sandbox.allows_perf:
        assert_chain(mode, run.profile, CPU, "spin", f"{SPIN} < work < {ROOT}")
    else:
        assert_says(run, "sandbox")


@pytest.mark.parametrize("call, when", [
    *itertools.product(["process_vm_readv", "close_range"], ["before it starts", "while it runs"]),
    ("process_vm_readv", "around rumprof")])
def test_a_filter_that_refuses_a_call(modes, warm_perf, call, when):
    host = build("degraded.c")
    confine = [build("confine.c"), call]
    command = {"before it starts": [*confine, host], "while it runs": [host, call],
               "around rumprof": [host]}[when]
    for mode, run in modes.run(*command, launcher=confine * (when == "around rumprof")).items():
        if mode not in hosts.INSIDE and when == "before it starts":
            assert_stub_stayed_out(modes.sandboxes[mode], mode, run)
            continue
        for reported in reports(run):
            assert_running_time_is_right(mode, run, reported)
            assert_waits_have_stacks(mode, run, reported)
        if call == "process_vm_readv" and mode in hosts.INSIDE:
            assert_says(run, call)
        if mode != hosts.UNWRAPPED or call == "close_range":
            assert_chain(mode, run.profile, CPU, "spin", f"{SPIN} < work < {ROOT}")


def test_a_process_without_proc(modes, warm_perf):
    for mode, run in modes.run(build("confine.c"), "no-proc", build("degraded.c")).items():
        if mode in hosts.INSIDE:
            assert_says(run, "/proc is not mounted")
            assert_running_time_is_right(mode, run, report(run, "first"))
        else:
            # The stub cannot rule out an inherited filter, and pays the price of one.
            assert_stub_stayed_out(modes.sandboxes[mode], mode, run)
        assert run.profile.total(CPU) >= 400 * MS, explain(mode, run.profile, CPU)


@pytest.mark.root
def test_a_process_that_drops_root():
    every = [Mode(hosts.OUTSIDE, DOCKER), *(Mode(name, AS_ROOT) for name in hosts.PROFILED)]
    with modes_of(every, alone=True) as modes:
        runs = modes.run(build("degraded.c"), "drop-root")
    for mode, run in runs.items():
        for reported in reports(run):
            assert_running_time_is_right(mode, run, reported)
        assert_chain(mode, run.profile, CPU, "spin", f"{SPIN} < work < {ROOT}")
        if mode.setting != DOCKER:
            assert_waits_have_stacks(mode, run, report(run, "first"))
        if (mode.name, mode.setting) == (hosts.OUTSIDE, AS_ROOT):
            assert_waits_have_stacks(mode, run, report(run, "new"))
        else:
            new = thread_of(run, report(run, "new"))
            assert new.total(WALL, "[blocked: stack unreadable]") > 0, explain(mode, new, WALL)
            assert_says(run, "SYS_PTRACE" if mode.setting == DOCKER else "change of user")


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
        # Only the host's own clock steps, which an observer outside does not read.
        if jump != "stop" and mode in hosts.INSIDE:
            ends = thread.label_values("end_timestamp_ns")
            assert max(ends) - min(ends) > 0.9 * HOUR_NS, "the sampler did not see the step"

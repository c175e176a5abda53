"""Windows that are written record by record, and the times that the exporter must make of them."""

import collections

import pytest

from support.pprof import CPU, WALL
from support.replay import replay
from support.windows import BLOCKED, GONE, MS, RUNNING, SECOND, UNOBSERVED, WOKEN, Window


def export(sandbox, window, **options):
    (profile,) = replay(sandbox, [window.save(sandbox.tmp, **options)])
    return profile


def times(profile):
    """Milliseconds of each sample type, by leaf. Only rounding of nanoseconds is forgiven."""
    totals = collections.defaultdict(collections.Counter)
    for sample in profile.samples:
        totals[sample.stack[0]].update(sample.values)
    return {leaf: tuple(round(values[kind] / MS, 4) for kind in (WALL, CPU) if kind in values)
            for leaf, values in totals.items()}


def work_and_wait(**options):
    """Works for 200 ms, of which three quarters in parse, and then waits in two places."""
    window = Window(SECOND, **options)
    thread = window.thread(7, "ui", cpu_ns=200 * MS)
    window.state(thread, 0, RUNNING)
    window.running(thread, 100 * MS, "parse", 150 * MS)
    window.running(thread, 180 * MS, "layout", 50 * MS)
    window.state(thread, 200 * MS, BLOCKED, "rest")
    window.state(thread, 900 * MS, BLOCKED, "await_input")
    return window


def test_work_and_waits_get_their_own_time(sandbox):
    profile = export(sandbox, work_and_wait())
    assert times(profile) == {"parse": (150, 150), "layout": (50, 50), "rest": (700, 0),
                              "await_input": (100, 0)}
    assert {sample.stack[-1] for sample in profile.samples} == {"main"}


def test_wall_time_is_the_same_without_cpu_time(sandbox):
    profile = export(sandbox, work_and_wait(cpu_time=False))
    assert profile.types == [WALL]
    assert times(profile) == {"parse": (150,), "layout": (50,), "rest": (700,),
                              "await_input": (100,)}


def test_every_wait_is_kept_with_its_length_and_its_end(sandbox):
    window = Window(SECOND)
    thread = window.thread(7, "ui")
    waits = [("rest", 1), ("await_input", 400), ("await_event", 10), ("rest", 588),
             ("await_input", 1)]
    expected, time_ms = [], 0
    for function, length_ms in waits:
        window.state(thread, time_ms * MS, BLOCKED, function)
        time_ms += length_ms
        expected.append((time_ms, function, length_ms))
    profile = export(sandbox, window)
    assert sorted(((s.labels["end_timestamp_ns"] - profile.start_ns) / MS, s.stack[0],
                   round(s.values[WALL] / MS, 4)) for s in profile.samples) == expected


@pytest.mark.parametrize("state, expected", [
    (RUNNING, {"parse": (800, 100), "rest": (200, 0)}),
    (WOKEN, {"parse": (100, 100), "rest": (900, 0)}),
    (UNOBSERVED, {"parse": (100, 100), "rest": (200, 0), "[unobserved]": (700, 0)}),
], ids=["pushed off a core", "woken without a core", "the process was stopped"])
def test_time_off_the_cpu_that_is_no_wait(sandbox, state, expected):
    window = Window(SECOND)
    thread = window.thread(7, "ui", cpu_ns=100 * MS)
    window.state(thread, 0, RUNNING)
    window.running(thread, 50 * MS, "parse", 100 * MS)
    window.state(thread, 100 * MS, state)
    window.state(thread, 800 * MS, BLOCKED, "rest")
    assert times(export(sandbox, window)) == expected


def test_a_window_without_a_sample_keeps_its_time(sandbox):
    window = Window(100 * MS)
    window.thread(7, "ui", cpu_ns=30 * MS)
    assert times(export(sandbox, window)) == {"[running: not sampled]": (30, 30),
                                              "[unobserved]": (70, 0)}


def test_the_profilers_cpu_time_is_left_out_and_that_of_unknown_threads_is_not(sandbox):
    profile = export(sandbox, work_and_wait(), profiler_cpu_ns=5 * MS, other_cpu_ns=30 * MS)
    assert times(profile)["[unobserved]"] == (0, 30)
    assert (profile.total(CPU), profile.totals["profiler_cpu_ns"]) == (230 * MS, 5 * MS)


def test_an_outside_observers_cpu_time_takes_nothing_from_the_process(sandbox):
    window = work_and_wait()
    window.add("source", "timer")
    window.add("source", "perf")
    profile = export(sandbox, window, observer_cpu_ns=5 * MS, other_cpu_ns=30 * MS)
    assert profile.total(CPU) == profile.totals["process_cpu_ns"] == 230 * MS
    assert (profile.totals["profiler_cpu_ns"], profile.totals["observer_cpu_ns"]) == (0, 5 * MS)
    assert profile.comment_values("source") == ["timer", "perf"]


def test_a_reused_thread_id_inherits_nothing(sandbox):
    window = Window(SECOND)
    first = window.thread(8, "first", cpu_ns=300 * MS, exit_ns=300 * MS)
    window.state(first, 0, RUNNING)
    window.running(first, 100 * MS, "parse", 300 * MS)
    window.state(first, 300 * MS, GONE)
    second = window.thread(8, "second", start_ns=400 * MS)
    window.state(second, 400 * MS, BLOCKED, "rest")
    profile = export(sandbox, window)
    assert times(profile.with_label("thread name", "first")) == {"parse": (300, 300)}
    assert times(profile.with_label("thread name", "second")) == {"rest": (600, 0)}


def test_a_renamed_thread_has_its_last_name(sandbox):
    window = work_and_wait()
    window.add("rename", 1, "render", 0)
    assert export(sandbox, window).by_label(WALL, "thread name") == {"render": SECOND}


def test_brief_threads_that_no_sample_met_borrow_stacks_and_say_so(sandbox):
    window = Window(SECOND)
    for number in range(10):
        window.thread(10 + number, "job", cpu_ns=2 * MS, start_ns=(number * 10 + 1) * MS,
                      exit_ns=(number * 10 + 3) * MS, routine=1)
    window.running(1, 2 * MS, "short_job")
    profile = export(sandbox, window)
    assert times(profile.with_label("estimated", None)) == {"short_job": (2, 2)}
    assert times(profile) == {"short_job": (20, 20)}


def test_a_killed_hosts_window_counts_up_to_its_last_checkpoint(sandbox):
    window = work_and_wait()
    window.checkpoint(950 * MS)
    window.running(1, 960 * MS, "paint")
    profile = export(sandbox, window, sealed=False)
    assert times(profile) == {"parse": (150, 150), "layout": (50, 50), "rest": (700, 0),
                              "await_input": (50, 0)}
    assert profile.totals["recovered_windows"] == 1

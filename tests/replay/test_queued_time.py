"""Where and when a thread's measured time in the run queue appears."""

import pytest

from support.pprof import CPU, WALL
from support.replay import replay
from support.waits import HOLDER, STATE
from support.windows import BLOCKED, MS, RUNNING, SECOND, START_NS, WOKEN, Window


def compute(window, thread, from_ms, to_ms, function, every_ms=10):
    """On a CPU for 10 ms of every so many, and preempted for the rest."""
    for time_ms in range(from_ms, to_ms, every_ms):
        if every_ms > 10:
            window.state(thread, time_ms * MS, RUNNING, is_preempted=True)
        window.state(thread, (time_ms + every_ms - 10) * MS, RUNNING)
        window.running(thread, (time_ms + every_ms) * MS, function, 10 * MS)


def states_ms(profile, function):
    under = profile.where(lambda sample: function in sample.stack)
    return {state: round(ns / MS) for state, ns in under.by_label(WALL, STATE).items()}


def exported(sandbox, window):
    (profile,) = replay(sandbox, [window.save(sandbox.tmp)])
    assert profile.total(WALL) == window.duration_ns
    assert profile.with_label(STATE, "running").total(WALL) == profile.total(CPU)
    return profile


def test_a_crowded_spell_stays_with_the_work_of_its_time(sandbox):
    window = Window(3 * SECOND, states=True)
    thread = window.thread(7, "ui", cpu_ns=2200 * MS, queued_ns=800 * MS)
    compute(window, thread, 0, 2000, "parse")
    compute(window, thread, 2000, 3000, "layout", every_ms=50)
    profile = exported(sandbox, window)
    assert states_ms(profile, "parse") == {"running": 2000}
    assert states_ms(profile, "layout") == {"running": 200, "queued": 800}
    assert min(sample.labels["end_timestamp_ns"] for sample in profile.with_label(
        STATE, "queued").samples) == START_NS + 2040 * MS


def test_a_late_wake_up_is_queued_time_at_the_end_of_its_own_wait(sandbox):
    window = Window(2 * SECOND, states=True)
    thread = window.thread(7, "ui", queued_ns=300 * MS)
    window.state(thread, 0, BLOCKED, "await_input")
    window.state(thread, SECOND, BLOCKED, "rest", woken_ns=300 * MS)
    profile = exported(sandbox, window)
    assert states_ms(profile, "await_input") == {"blocked": 700, "queued": 300}
    assert states_ms(profile, "rest") == {"blocked": 1000}
    assert [sample.labels[STATE] for sample in profile.samples] == ["blocked", "queued", "blocked"]


def test_a_turn_that_began_in_the_last_window_counts_only_for_its_part_in_this(sandbox):
    window = Window(2 * SECOND, states=True)
    thread = window.thread(7, "ui", queued_ns=900 * MS)
    window.state(thread, 0, BLOCKED, "await_input")
    window.state(thread, 100 * MS, BLOCKED, "rest", woken_ns=900 * MS)
    assert states_ms(exported(sandbox, window), "rest") == {"blocked": 1900}


def test_looks_that_push_the_thread_off_its_cpu_invent_no_queued_time(sandbox):
    window = Window(2 * SECOND, states=True)
    thread = window.thread(7, "ui", cpu_ns=SECOND, queued_ns=20 * MS)
    window.state(thread, 0, RUNNING, is_preempted=True)
    for time_ms in range(10, 1001, 10):
        window.running(thread, time_ms * MS, "parse", 10 * MS)
    window.state(thread, 1020 * MS, BLOCKED, "rest")
    assert exported(sandbox, window).with_label(STATE, "queued").total(WALL) == pytest.approx(
        20 * MS, abs=10)


def test_time_that_a_hypervisor_took_is_no_wait(sandbox):
    window = Window(10 * SECOND, states=True)
    thread = window.thread(7, "ui", cpu_ns=8 * SECOND, queued_ns=0)
    compute(window, thread, 0, 9900, "parse")
    window.state(thread, 9900 * MS, BLOCKED, "rest")
    assert 100 <= states_ms(exported(sandbox, window), "rest")["blocked"] < 200


def test_without_the_kernels_count_the_looks_decide(sandbox):
    window = Window(2 * SECOND, states=True)
    thread = window.thread(7, "ui", cpu_ns=400 * MS)
    window.state(thread, 0, RUNNING)
    for time_ms in range(25, 1001, 25):
        window.running(thread, time_ms * MS, "parse", 10 * MS)
    window.state(thread, SECOND, WOKEN)
    window.state(thread, 1250 * MS, BLOCKED, "rest")
    profile = exported(sandbox, window)
    assert states_ms(profile, "parse") == {"running": 400, "queued": 600}
    assert states_ms(profile, "rest") == {"blocked": 750, "queued": 250}


@pytest.mark.parametrize("seen_ms, holders", [(900, {8}), (100, set())])
def test_a_wait_that_is_stretched_far_loses_its_holder(sandbox, seen_ms, holders):
    window = Window(SECOND, states=True)
    thread = window.thread(7, "ui", queued_ns=0)
    window.state(thread, 0, BLOCKED, "rest", holder=8)
    window.state(thread, seen_ms * MS, RUNNING)
    assert exported(sandbox, window).label_values(HOLDER) == holders

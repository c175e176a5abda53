"""Simulated loops under a timer that fires only on the kernel's tick."""

import bisect
import collections
import itertools
import random

import pytest

from support.pprof import CPU
from support.replay import replay
from support.windows import (BLOCKED, IN_PLACE_OF_TICK, MS, ON_TICK, PERIOD_NS, RUNNING, SECOND,
                             Window)

TICK_NS = 4 * MS
DURATION_NS = 20 * SECOND
STEPS = "parse", "layout", "paint"
NOT_SAMPLED = "[running: not sampled]"
Burst = collections.namedtuple("Burst", "start_ns end_ns function")


def loop(frame_starts, step_ns):
    return [Burst(start + i * step_ns, start + (i + 1) * step_ns, function)
            for start in itertools.takewhile(lambda ns: ns < DURATION_NS - 200 * MS, frame_starts)
            for i, function in enumerate(STEPS)]


def frames(rate, phase_ns, duty=0.225):
    return loop((phase_ns + i * SECOND // rate for i in itertools.count()),
                int(duty * SECOND / rate / len(STEPS)))


def profile_of(sandbox, bursts, dice, perf_from_ns=DURATION_NS):
    starts = [burst.start_ns for burst in bursts]

    def function_at(time_ns):
        burst = bursts[bisect.bisect(starts, time_ns) - 1]
        return burst.function if burst.start_ns <= time_ns < burst.end_ns else None

    window = Window(DURATION_NS)
    window.add("source", "timer", TICK_NS)
    thread = window.thread(7, "ui", cpu_ns=sum(b.end_ns - b.start_ns for b in bursts))
    ticked_ns = 0
    for time_ns in filter(function_at, range(0, perf_from_ns, TICK_NS)):
        expiries, ticked_ns = divmod(ticked_ns + TICK_NS, PERIOD_NS)
        if expiries:
            window.running(thread, time_ns, function_at(time_ns), origin=ON_TICK)
    for time_ns in filter(function_at, range(perf_from_ns, DURATION_NS, 997_001)):
        window.running(thread, time_ns, function_at(time_ns), 997_001, IN_PLACE_OF_TICK)
    time_ns, was_running = 0, None
    while time_ns < DURATION_NS:
        if (is_running := bool(function_at(time_ns))) != was_running:
            window.state(thread, time_ns, *([RUNNING] if is_running else [BLOCKED, "rest"]))
        time_ns, was_running = time_ns + int(PERIOD_NS * dice.uniform(0.5, 1.5)), is_running
    (profile,) = replay(sandbox, [window.save(sandbox.tmp)])
    return profile


@pytest.mark.parametrize("rate", [50, 125, 250])
@pytest.mark.parametrize("phase_us", [300, 1700, 3100, 3800])
def test_no_step_of_a_loop_in_step_gets_more_than_its_share(sandbox, rate, phase_us):
    profile = profile_of(sandbox, frames(rate, phase_us * 1000), random.Random(rate))
    assert profile.share(CPU, NOT_SAMPLED) > 0.97


@pytest.mark.parametrize("rate, duty", [(60, 0.225), (60, 0.1), (10, 0.5)])
def test_a_loop_that_ticks_meet_closely_or_at_many_places_keeps_its_stacks(sandbox, rate, duty):
    profile = profile_of(sandbox, frames(rate, 100_000, duty), random.Random(rate))
    assert profile.share(CPU, NOT_SAMPLED) == 0


def test_a_close_grid_is_known_though_the_period_favours_some_places(sandbox):
    window = Window(DURATION_NS)
    window.add("source", "timer", TICK_NS)
    counts = {0: 9, 9: 21, 10: 1, 13: 27, 17: 3, 21: 38}  # of a real loop at 60 frames a second
    thread = window.thread(7, "ui", cpu_ns=sum(counts.values()) * PERIOD_NS)
    places = [place for place, count in counts.items() for _ in range(count)]
    for cycle, place in enumerate(random.Random(1).sample(places, len(places))):
        time_ns = (25 * (cycle + 1) + place) * TICK_NS
        window.state(thread, time_ns - MS, BLOCKED, "rest")
        window.running(thread, time_ns, "parse", origin=ON_TICK)
    (profile,) = replay(sandbox, [window.save(sandbox.tmp)])
    assert profile.share(CPU, "parse") == 1


@pytest.mark.parametrize("seed", range(12))
def test_ordinary_work_raises_no_alarm(sandbox, seed):
    dice = random.Random(seed)
    step_ns = int(MS * 10 ** dice.uniform(-1, 1.3))
    gaps = (int(step_ns * dice.uniform(4, 12)) for _ in itertools.count())
    profile = profile_of(sandbox, loop(itertools.accumulate(gaps), step_ns), dice)
    assert profile.share(CPU, NOT_SAMPLED) == 0
    assert not profile.notes


@pytest.mark.parametrize("rate", [50, 60])
def test_a_note_explains_lost_stacks_or_a_wider_margin(sandbox, rate):
    (note,) = profile_of(sandbox, frames(rate, 3100_000), random.Random(1)).notes
    assert "keeps step" in note


def test_work_that_ticks_mostly_miss_does_not_go_to_the_rest(sandbox):
    dice = random.Random(1)
    hidden = [Burst(ns + 200_000, ns + 3 * MS, "parse") for ns in range(0, 10 * SECOND, 8 * MS)]
    starts = itertools.accumulate(int(MS * dice.uniform(12, 30)) for _ in range(400))
    seen = [Burst(10 * SECOND + ns, 10 * SECOND + ns + 10 * MS, "paint") for ns in starts]
    profile = profile_of(sandbox, hidden + seen, dice)
    assert profile.total(CPU, "paint") == pytest.approx(400 * 10 * MS, rel=0.03)


def test_a_tick_that_meets_only_the_wake_up_gives_it_no_share(sandbox):
    """The samples are few, and one in five is on an odd tick. They also weigh too little."""
    window = Window(5 * SECOND)
    window.add("source", "timer", TICK_NS)
    thread = window.thread(7, "ui", cpu_ns=1115 * MS)
    for i in range(71):
        time_ns = (16 * i + (i % 5 == 0) + 2) * TICK_NS
        window.state(thread, time_ns - 2 * TICK_NS + i * 251_000 % TICK_NS, BLOCKED, "rest")
        window.running(thread, time_ns, "layout" if i % 5 == 0 else "parse", origin=ON_TICK)
    (profile,) = replay(sandbox, [window.save(sandbox.tmp)])
    assert profile.total(CPU, "parse") == pytest.approx(profile.total(CPU, "layout"), rel=0.05)
    assert any("keeps step" in note for note in profile.notes)


def test_samples_from_before_perf_took_over_give_way_to_its_own(sandbox):
    profile = profile_of(sandbox, frames(50, 3100_000), random.Random(1), perf_from_ns=600 * MS)
    for step in STEPS:
        assert profile.share(CPU, step) == pytest.approx(1 / 3, abs=0.005)


def test_earlier_work_keeps_its_time_when_perf_takes_over(sandbox):
    dice = random.Random(1)
    starts = itertools.accumulate(int(MS * dice.uniform(25, 40)) for _ in range(12))
    earlier = [Burst(ns, ns + 20 * MS, "paint") for ns in starts]
    hidden = [Burst(ns + 200_000, ns + 3 * MS, "parse") for ns in range(SECOND, 4 * SECOND, 8 * MS)]
    profile = profile_of(sandbox, earlier + hidden, dice, perf_from_ns=1400 * MS)
    assert profile.total(CPU, "paint") == pytest.approx(12 * 20 * MS, rel=0.05)
    assert profile.total(CPU, "parse") == pytest.approx(len(hidden) * 2800_000, rel=0.02)


@pytest.mark.parametrize("period_ms, cpu_ms", [(20, 2000), (300, 130)])
def test_the_timers_own_period_is_not_taken_for_a_rhythm(sandbox, period_ms, cpu_ms):
    window = Window(DURATION_NS)
    window.add("source", "timer", TICK_NS)
    thread = window.thread(7, "worker", cpu_ns=cpu_ms * MS)
    window.state(thread, 0, BLOCKED, "rest")
    for time_ms in range(0, cpu_ms, period_ms):
        window.running(thread, SECOND + time_ms * MS, "parse", period_ms * MS, ON_TICK)
    (profile,) = replay(sandbox, [window.save(sandbox.tmp)])
    assert profile.share(CPU, "parse") == 1


def test_a_tick_on_the_edge_of_the_work_gives_no_share(sandbox):
    dice = random.Random(1)
    starts = (ns + dice.randrange(3_022_500, 3_122_500) for ns in itertools.count(0, TICK_NS))
    assert profile_of(sandbox, loop(starts, 300_000), dice).share(CPU, NOT_SAMPLED) > 0.97

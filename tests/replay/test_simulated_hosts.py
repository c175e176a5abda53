"""A simulated sampler watches a simulated thread for ten minutes, and its profile must be true.

The generator is seeded, so each result is the same on every machine.
"""

import collections
import itertools
import random

import pytest

from support.pprof import CPU, WALL
from support.replay import replay
from support.shares import bounds
from support.windows import BLOCKED, MS, PERIOD_NS, RUNNING, SECOND, Window

WINDOW_NS, WINDOW_COUNT = 60 * SECOND, 10
TOLERANCE = 0.01

# `core` is the part of a core that the step gets: 0 for a wait.
Step = collections.namedtuple("Step", "function mean_ms core")
SCENARIOS = {
    "busy": [Step("parse", 6, 1), Step("layout", 3, 1), Step("paint", 1, 1)],
    "bursts": [Step("layout", 2, 1), Step("rest", 8, 0)],
    "frames": [Step("layout", 2, 1), Step("paint", 2, 1), Step("rest", 8, 0)],
    "long steps": [Step("parse", 100, 1), Step("load", 60, 1), Step("rest", 100, 0)],
    "waits": [Step("parse", 0.2, 1), Step("rest", 10, 0), Step("await_input", 6, 0),
              Step("await_event", 4, 0)],
    "half a core": [Step("parse", 6, 0.5), Step("layout", 3, 0.5), Step("rest", 8, 0)],
}


def instants(chance):
    return itertools.accumulate(round(PERIOD_NS * chance.uniform(0.9, 1.1))
                                for _ in itertools.count())


def simulate(window, steps, chance):
    """Writes what ticks and a CPU timer would find, and returns the true times by function."""
    truth = {WALL: collections.Counter(), CPU: collections.Counter()}
    ticks, expiries = instants(chance), instants(chance)
    tick_ns, expiry_ns, wall_ns, cpu_ns = 0, next(expiries), 0, 0
    thread = window.thread(7, "ui")
    for step in itertools.cycle(steps):
        length_ns = min(round(step.mean_ms * MS * chance.uniform(0.5, 1.5)), WINDOW_NS - wall_ns)
        used_ns = round(length_ns * step.core)
        while tick_ns < wall_ns + length_ns:
            window.state(thread, tick_ns, *[RUNNING] if step.core else [BLOCKED, step.function])
            tick_ns = next(ticks)
        while expiry_ns < cpu_ns + used_ns:
            window.running(thread, wall_ns + round((expiry_ns - cpu_ns) / step.core), step.function)
            expiry_ns = next(expiries)
        truth[WALL][step.function] += length_ns
        truth[CPU][step.function] += used_ns
        wall_ns, cpu_ns = wall_ns + length_ns, cpu_ns + used_ns
        if wall_ns == WINDOW_NS:
            break
    window.add("clock", thread, cpu_ns, 0)
    window.cpu_ns = cpu_ns
    return truth


def by_leaf(profile, kind):
    totals = collections.Counter()
    for sample in profile.samples:
        totals[sample.stack[0]] += sample.values[kind]
    return totals


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_totals_are_exact_and_shares_are_within_a_point(sandbox, scenario):
    chance = random.Random(scenario)
    windows = [Window(WINDOW_NS, sequence) for sequence in range(WINDOW_COUNT)]
    truths = [simulate(window, SCENARIOS[scenario], chance) for window in windows]
    profiles = replay(sandbox, [window.save(sandbox.tmp) for window in windows])
    for kind in WALL, CPU:
        assert [profile.total(kind) for profile in profiles] == [t[kind].total() for t in truths]
        true_ns = sum((truth[kind] for truth in truths), collections.Counter())
        found_ns = sum((by_leaf(profile, kind) for profile in profiles), collections.Counter())
        assert found_ns.keys() == true_ns.keys()
        for function in true_ns:
            low, high = bounds(true_ns[function] / true_ns.total(), TOLERANCE)
            assert low <= found_ns[function] / found_ns.total() <= high, (kind, true_ns, found_ns)

"""The margins that `rumprof top` gives to many replayed windows must cover their true times.

Each window is a trial of its own. The generator is seeded, so no result depends on the machine.
"""

import collections
import math
import random

import pytest

from support.margins import top_margins
from support.replay import export
from support.windows import BLOCKED, MS, PERIOD_NS, RUNNING, SECOND, Window

WINDOW_NS, TRIALS = 3 * SECOND, 50
WORK = {"parse": 6, "layout": 3, "paint": 1}
WAITS = {"rest": 7, "await_input": 3}


def pick(chance, weights):
    return chance.choices(list(weights), list(weights.values()))[0]


def one_thread(window, chance, core, is_measured=False):
    """It changes its step far more often than it is sampled, and gets that part of a core."""
    running_ns = WINDOW_NS // 2
    cpu_ns = round(running_ns * core)
    thread = window.thread(7, "ui", cpu_ns=cpu_ns,
                           queued_ns=running_ns - cpu_ns if is_measured else -1)
    for tick_ns in range(0, WINDOW_NS, PERIOD_NS):
        if chance.random() < 0.5:
            window.state(thread, tick_ns, RUNNING, is_preempted=chance.random() > core)
        else:
            window.state(thread, tick_ns, BLOCKED, pick(chance, WAITS))
    for used_ns in range(chance.randrange(PERIOD_NS), cpu_ns, PERIOD_NS):
        window.running(thread, used_ns * WINDOW_NS // cpu_ns, pick(chance, WORK))
    return {name: (running_ns * tenths / 10, cpu_ns * tenths / 10 * (name in WORK))
            for name, tenths in (WORK | WAITS).items()}


def brief_threads(window, chance):
    """Four in five meet no timer, and borrow their stacks."""
    count, life_ns = 400, 2 * MS
    for number in range(count):
        start_ns = number * 5 * MS
        thread = window.thread(100 + number, "job", life_ns, start_ns, start_ns + life_ns,
                               routine=1)
        if chance.random() < life_ns / PERIOD_NS:
            window.running(thread, start_ns + MS, pick(chance, WORK))
    return {name: (count * life_ns * tenths / 10,) * 2 for name, tenths in WORK.items()}


SCENARIOS = {"a whole core": lambda *given: one_thread(*given, core=1),
             "a third of a core": lambda *given: one_thread(*given, core=1 / 3),
             "measured queueing": lambda *given: one_thread(*given, core=1 / 3, is_measured=True),
             "brief threads": brief_threads}
# The formula does not know that the kernel's count then makes the sum of the waits exact.
WIDEST = {"measured queueing": 2.5}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_margins_cover_the_truth_and_are_not_much_wider_than_the_errors(sandbox, scenario):
    chance = random.Random(scenario)
    windows = [Window(WINDOW_NS, sequence, states=True) for sequence in range(TRIALS)]
    truth, *_ = [SCENARIOS[scenario](window, chance) for window in windows]
    entries = export(sandbox, [window.save(sandbox.tmp) for window in windows])
    assert len(entries) == TRIALS
    trials = collections.defaultdict(list)
    for found in (top_margins(sandbox, entry) for entry in entries):
        for name, true_times in truth.items():
            for kind, (time_ns, margin_ns) in enumerate(found.get(name, [(0, 0)] * 2)):
                if true_times[kind]:
                    trials[name, kind].append((abs(time_ns - true_times[kind]), margin_ns))
    pairs = [pair for pairs in trials.values() for pair in pairs]
    coverage = sum(error <= margin for error, margin in pairs) / len(pairs)
    # The narrowest honest margin is 1.96 times the real spread.
    widths = {key: sum(margin for _, margin in pairs) / TRIALS
              / (1.96 * math.sqrt(sum(error**2 for error, _ in pairs) / TRIALS))
              for key, pairs in trials.items()}
    print(f"covered {coverage:.1%}, at up to {max(widths.values()):.2f} times the narrowest")
    assert coverage >= 0.95 and max(widths.values()) < WIDEST.get(scenario, 2), widths

    merged = top_margins(sandbox, sandbox.spool / "outbox")
    for (name, kind), pairs in trials.items():
        in_quadrature = math.sqrt(sum(margin**2 for _, margin in pairs))
        assert 0.55 * in_quadrature < merged[name][kind][1] < 1.1 * in_quadrature


def test_time_without_a_sample_has_no_margin(sandbox):
    window = Window(SECOND)
    window.running(window.thread(7, "ui", cpu_ns=SECOND), 10 * MS, "parse")
    found = top_margins(sandbox, *export(sandbox, [window.save(sandbox.tmp)]))
    assert [margin for _, margin in found["[running: not sampled]"]] == [0, 0]
    assert all(margin > time > 0 for time, margin in found["parse"])

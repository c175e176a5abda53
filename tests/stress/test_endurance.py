"""What the sampler holds levels off, however many threads and windows come and go."""

import contextlib
import re

import pytest

from support import hosts
from support.hazards import INSIDE, WATCHDOG, as_parameters, assert_sampled, build
from support.sandbox import DOCKER, USER, Sandbox

# A fifth more than 200 windows need, since a late sampler makes each one longer.
WINDOWS_MS = 24_000
LONG_RUNS = [(hosts.OUTSIDE, USER), (hosts.OUTSIDE, DOCKER), *INSIDE]


def readings(run):
    return [{name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", line)}
            for line in run.stdout.splitlines()[:-1]]


def growth(run):
    """From the first readings' peak to the last readings' low, which no passing backlog moves."""
    rows = readings(run)
    assert len(rows) == 10
    return {name: min(row[name] for row in rows[-3:]) - max(row[name] for row in rows[:3])
            for name in rows[0]}


def assert_level(run, memory_kib):
    grown = growth(run)
    assert grown.pop("memory_kib") <= memory_kib, run.stdout
    assert grown.pop("observer_kib") <= memory_kib, run.stdout
    assert max(grown.values()) <= 2, run.stdout
    assert_sampled(run, "run_scenario")


@pytest.fixture(scope="module", autouse=True)
def long_runs():
    """These mostly sleep, so they run side by side, and beside the module's other tests."""
    with contextlib.ExitStack() as stack:
        runs = {}
        for mode, setting in LONG_RUNS:
            box = stack.enter_context(Sandbox(setting=setting))
            runs[mode, setting] = box, hosts.start(box, mode, build("endurance.c"),
                                                   "outlast_windows", WINDOWS_MS,
                                                   options=["--window", "0.1"])
        yield runs


def test_200000_threads(host):
    host.bare(build("endurance.c"), "churn_threads", 500)
    run = host.profiled(build("endurance.c"), "churn_threads", host.scaled(200_000))
    # The sampler's longest backlog, which depends on the load, sets the level of its memory.
    assert_level(run, memory_kib=4096)
    assert readings(run)[-1]["timers"] <= 1


@pytest.mark.parametrize("pair", as_parameters(LONG_RUNS))
def test_memory_is_flat_over_200_windows(long_runs, pair):
    run = hosts.finish(*long_runs[pair], timeout=WATCHDOG)
    assert run.profile.totals["windows"] >= 200
    assert_level(run, memory_kib=32)

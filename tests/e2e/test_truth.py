"""Programs that measure their own profile, which rumprof's must agree with."""

import concurrent.futures
import ctypes
import itertools
import json
import math

import pytest

from support import programs
from support.pprof import CPU, WALL
from support.sandbox import Sandbox

pytestmark = pytest.mark.alone

SECONDS = 6
PERIOD_NS = 1e9 / 101
BUILDS = ["-fomit-frame-pointer", "-fno-omit-frame-pointer"]
# Each group runs side by side, and leaves the two cores some room.
GROUPS = [["busy", "bursts"], ["kernel", "frames"], ["churn"]]
PR_SET_TIMERSLACK = 29
SCENARIOS = [scenario for group in GROUPS for scenario in group] + ["waits"]


def measure(scenario, flag, seconds=SECONDS, **options):
    with Sandbox() as sandbox:
        profile, result = sandbox.profile(programs.build("truth.c", flag), scenario, seconds,
                                          **options)
    return profile, json.loads(result.stdout)


def measure_waits(flag):
    """Twice as long, since its work meets one tick a second, and with no timer slack to inherit.

    A tick ends a wait that is within its slack, and finds the thread running. docs/internals/architecture.md
    has this limit, and `make bench` measures with it.
    """
    assert ctypes.CDLL(None).prctl(PR_SET_TIMERSLACK, ctypes.c_ulong(1), 0, 0, 0) == 0
    return measure("waits", flag, 2 * SECONDS)


@pytest.fixture(scope="module")
def runs():
    for flag in BUILDS:
        programs.build("truth.c", flag)
    futures = {}
    for group, flag in itertools.product(GROUPS, BUILDS):
        with concurrent.futures.ThreadPoolExecutor() as pool:
            futures |= {(name, flag): pool.submit(measure, name, flag) for name in group}
    with concurrent.futures.ThreadPoolExecutor() as pool:
        futures |= {("waits", flag): pool.submit(measure_waits, flag) for flag in BUILDS}
    return {key: future.result() for key, future in futures.items()}


def overload_margin(truth):
    """Nothing, unless the program spent over a tenth of its time waiting for a core.

    The scheduler then switches threads on the very ticks that drive the CPU timers, which shifts
    shares. docs/internals/architecture.md has this limit.
    """
    queued = truth["main_thread_queued_ns"] / truth["wall_ns"]
    if "short_job" in truth["functions"]:
        # One of its threads is always ready to run, also one that has yet to start.
        queued = 1 - truth["process_cpu_ns"] / truth["wall_ns"]
    return queued / 3 if queued > 0.1 else 0


def unsampled_jobs_ns(profile, truth, kind):
    """Nothing, unless overloaded. A brief thread then starts on a tick, and ends before the next.

    Its time must still be there, under a frame that says so.
    """
    if not overload_margin(truth):
        return 0
    return profile.where(lambda sample: list(sample.stack) == ["[running: not sampled]"] and str(
        sample.labels.get("thread id")) != sample.labels["process_id"]).total(kind)


def total_of(profile, truth, kind, name):
    unsampled = unsampled_jobs_ns(profile, truth, kind) if name == "short_job" else 0
    return profile.total(kind, name) + unsampled


def assert_shares(profile, truth, kind, key):
    """Within four standard errors, given how many samples that much time yields."""
    true_total = sum(times[key] for times in truth["functions"].values())
    total = sum(total_of(profile, truth, kind, name) for name in truth["functions"])
    count = true_total / PERIOD_NS
    for name, times in truth["functions"].items():
        share = times[key] / true_total
        # A share too small to expect a sample of is judged as if it had two.
        spread = max(share * (1 - share), 2 / count)
        assert total_of(profile, truth, kind, name) / total == pytest.approx(
            share, abs=4 * math.sqrt(spread / count) + overload_margin(truth)
        ), f"{name}\n{profile.describe(kind)}"


@pytest.mark.parametrize("flag", BUILDS)
@pytest.mark.parametrize("scenario", SCENARIOS)
class TestEveryScenario:
    def test_shares(self, runs, scenario, flag):
        profile, truth = runs[scenario, flag]
        assert_shares(profile, truth, WALL, "wall_ns")
        # `waits` uses too little CPU time to give samples worth judging.
        if scenario != "waits":
            assert_shares(profile, truth, CPU, "cpu_ns")

    def test_no_wait_is_interrupted(self, runs, scenario, flag):
        assert runs[scenario, flag][1]["interrupted_calls"] == 0

    def test_the_main_threads_totals_match_its_clocks(self, runs, scenario, flag):
        profile, truth = runs[scenario, flag]
        (main_id,) = profile.where(lambda sample: "main" in sample.stack).label_values("thread id")
        main = profile.with_label("thread id", main_id)
        # The profile also holds the program's start and its report.
        assert 0 <= main.total(CPU) - truth["main_thread_cpu_ns"] < (
            0.01 * truth["main_thread_cpu_ns"] + 2e6)
        assert main.total(WALL) == profile.duration_ns
        assert 0 <= main.total(WALL) - truth["wall_ns"] < 0.02 * truth["wall_ns"]

    def test_stacks_reach_the_root(self, runs, scenario, flag):
        profile, truth = runs[scenario, flag]
        rooted = profile.where(lambda sample: not sample.stack[-1].startswith("["))
        sampled_ns = profile.total(WALL) - unsampled_jobs_ns(profile, truth, WALL)
        assert rooted.total(WALL) / sampled_ns > 0.99 - overload_margin(truth), profile.describe()


@pytest.mark.parametrize("flag", BUILDS)
def test_the_cpu_time_of_bursts_is_on_the_burst(runs, flag):
    profile, _ = runs["bursts", flag]
    assert profile.share(CPU, "layout") >= 0.9, profile.describe(CPU)


@pytest.mark.parametrize("flag", BUILDS)
def test_all_cpu_time_of_short_threads_is_on_their_function(runs, flag):
    profile, truth = runs["churn", flag]
    assert total_of(profile, truth, CPU, "short_job") == pytest.approx(
        truth["functions"]["short_job"]["cpu_ns"], rel=0.04 + overload_margin(truth))
    assert profile.where(lambda sample: "estimated" in sample.labels).total(CPU, "short_job") > 0


def test_wall_time_is_counted_the_same_without_the_flag():
    profile, truth = measure("bursts", BUILDS[0], cpu_time=False)
    assert profile.types == [WALL]
    assert_shares(profile, truth, WALL, "wall_ns")

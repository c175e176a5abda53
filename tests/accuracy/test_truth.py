"""Programs that measure their own profile, which rumprof's must agree with."""

import itertools
import json

import pytest

from support import hosts, programs, quiet
from support.modes import HZ, build, report
from support.pprof import CPU, WALL
from support.shares import Shares, count_running_samples, count_ticks

RUN_SECONDS = 5
BUILDS = ["-fomit-frame-pointer", "-fno-omit-frame-pointer"]
COUNT_SAMPLES = {WALL: count_ticks, CPU: count_running_samples}


def assert_totals(profile, truth):
    (main_id,) = profile.where(lambda sample: "main" in sample.stack).label_values("thread id")
    main = profile.with_label("thread id", main_id)
    # The profile also holds the program's start and its report.
    assert 0 <= main.total(CPU) - truth["main_thread_cpu_ns"] < (
        0.01 * truth["main_thread_cpu_ns"] + 2e6)
    assert main.total(WALL) == profile.duration_ns
    assert 0 <= main.total(WALL) - truth["wall_ns"] < 0.02 * truth["wall_ns"]


def judge(sandbox, record_property, scenario, kinds, **options):
    """Runs each build in turn until every share is decided. Returns each profile and its truth."""
    # A sleep's CPU time is about 1%, and much of it passes in the scheduler, where no tick lands.
    shares = {kind: Shares(kind, may_be_zero=["rest"] if kind == CPU else []) for kind in kinds}
    runs = []
    for program in itertools.cycle([programs.build("truth.c", flag) for flag in BUILDS]):
        profile, result = quiet.run(sandbox.profile, program, scenario, RUN_SECONDS, **options)
        truth = json.loads(result.stdout)
        runs.append((profile, truth))
        assert truth["interrupted_calls"] == 0
        rooted = profile.where(lambda sample: not sample.stack[-1].startswith("["))
        assert rooted.total(WALL) > 0.99 * profile.total(WALL), profile.describe()
        for kind in kinds:
            key = "wall_ns" if kind == WALL else "cpu_ns"
            shares[kind].add({name: times[key] for name, times in truth["functions"].items()},
                             {name: profile.total(kind, name) for name in truth["functions"]},
                             COUNT_SAMPLES[kind](profile))
        if len(runs) >= len(BUILDS) and all(each.is_decided() for each in shares.values()):
            break
    for each in shares.values():
        record_property("shares", str(each))
        each.check()
    return runs


# `waits` uses too little CPU time to give samples worth judging.
@pytest.mark.parametrize("scenario, kinds", [
    ("busy", [WALL, CPU]), ("bursts", [WALL, CPU]), ("frames", [WALL, CPU]),
    ("kernel", [WALL, CPU]), ("waits", [WALL]), ("churn", [WALL, CPU]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_shares_and_totals(user_sandbox, record_property, scenario, kinds):
    for profile, truth in judge(user_sandbox, record_property, scenario, kinds,
                                options=["--hz", HZ]):
        assert_totals(profile, truth)
        if scenario == "churn":
            assert profile.total(CPU, "short_job") == pytest.approx(
                truth["functions"]["short_job"]["cpu_ns"], rel=0.04)
            assert profile.where(lambda s: "estimated" in s.labels).total(CPU, "short_job") > 0


def test_wall_time_under_default_settings(user_sandbox, record_property):
    for profile, _ in judge(user_sandbox, record_property, "bursts", [WALL], cpu_time=False):
        assert profile.types == [WALL]


@pytest.mark.parametrize("mode", [hosts.OUTSIDE, hosts.UNWRAPPED])
@pytest.mark.parametrize("work, kind", [("waits", WALL), ("computes", CPU)])
def test_work_with_the_samplers_own_period(user_sandbox, record_property, mode, work, kind):
    # A sampler that kept in step with the work would give one step all of the time.
    shares, steps = Shares(kind, tolerance=0.07), ["short_step", "long_step"]
    while not shares.is_decided():
        run = quiet.run(hosts.run, user_sandbox, mode, build("periodic.c"), work, 101,
                        options=["--hz", 101])
        profile = run.profile.where(lambda s: bool(s.values[CPU]) == (kind == CPU))
        shares.add({step: report(run, step).wall for step in steps},
                   {step: profile.total(kind, step) for step in steps},
                   COUNT_SAMPLES[kind](profile))
    record_property("shares", str(shares))
    shares.check()

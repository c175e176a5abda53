"""Programs in the shapes of real servers and apps. `make bench` holds them to finer limits."""

import collections
import concurrent.futures
import contextlib
import json

import pytest

from support import hosts, programs, quiet
from support.pprof import CPU, WALL
from support.sandbox import FILTERED, ROOT, USER, Sandbox
from support.shares import STANDARD_ERRORS, Shares, count_running_samples

NOT_SAMPLED = "[running: not sampled]"
LOOPS = [("animation", 50), ("animation", 60), ("animation", 125), ("animation", 250),
         ("timeouts", 0)]
BOTH_TARGETS = [hosts.OUTSIDE, hosts.UNWRAPPED]


def run_together(setting, jobs, seconds, options=()):
    """Each job is a mode, a scenario and its size. All of them together need about one core."""
    def run_all():
        with contextlib.ExitStack() as stack:
            boxes = [stack.enter_context(Sandbox(setting=setting)) for _ in jobs]
            started = [hosts.start(box, mode, programs.build("shapes.c"), scenario, seconds, size,
                                   options=options)
                       for box, (mode, scenario, size) in zip(boxes, jobs)]
            with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
                return list(pool.map(hosts.finish, boxes, started))

    return {job: (run.profile, json.loads(run.stdout)["functions"])
            for job, run in zip(jobs, quiet.run(run_all))}


def test_short_waits_of_idle_workers(record_property):
    """Unfair looks lose up to 80%. A job runs again while chance could explain its error."""
    jobs = [(mode, "pool", size) for mode in BOTH_TARGETS for size in (200, 1000)]
    jobs += [(hosts.OUTSIDE, "prefork", 200), (hosts.OUTSIDE, "shrinking", 40)]
    found, true, variance = (collections.Counter() for _ in range(3))
    for attempts_left in reversed(range(4)):
        for job, (profile, truth) in run_together(USER, jobs, seconds=15).items():
            assert profile.total(WALL, "await_work") == pytest.approx(
                truth["await_work"]["wall_ns"], rel=0.03), job
            found[job] += profile.total(WALL, "query")
            true[job] += truth["query"]["wall_ns"]
            variance[job] += sum(sample.values[WALL] * sample.labels["rumprof.interval_ns"]
                                 for sample in profile.samples if "query" in sample.stack)
            ratio, error = found[job] / true[job], variance[job] ** 0.5 / true[job]
            record_property("query", f"{job}: {ratio:.3f} ± {error:.3f} of the true time")
            if 0.75 < ratio < 1.25:
                jobs.remove(job)
            else:
                assert attempts_left and abs(ratio - 1) - 0.25 < STANDARD_ERRORS * error, job
        if not jobs:
            return


def test_5000_short_threads_at_a_time():
    ((profile, truth),) = run_together(ROOT, [(hosts.OUTSIDE, "connections", 5000)], 4).values()
    assert profile.share(WALL, "[unobserved]") < 0.25, profile.describe()
    for name, times in truth.items():
        assert 0.5 < profile.total(WALL, name) / times["wall_ns"] < 1.25, profile.describe()


@pytest.mark.parametrize("mode", BOTH_TARGETS)
def test_work_in_step_with_the_tick_is_not_guessed(mode):
    runs = run_together(FILTERED, [(mode, *loop) for loop in LOOPS if loop[1] != 60], seconds=5)
    for job, (profile, truth) in runs.items():
        assert any("keeps step" in note for note in profile.notes), job
        for name, times in truth.items():
            assert profile.share(CPU, name) < times["cpu_ns"] / profile.total(CPU) + 0.03, (
                f"{job}\n{profile.describe(CPU)}")


def test_a_loop_at_60_frames_a_second_keeps_its_stacks():
    """Not beside the other loops, which would push it off its core in step with the tick."""
    runs = run_together(FILTERED, [(mode, "animation", 60) for mode in BOTH_TARGETS], seconds=5)
    for job, (profile, _) in runs.items():
        assert any("keeps step" in note for note in profile.notes), job
        assert profile.share(CPU, NOT_SAMPLED) < 0.1, profile.describe(CPU)


@pytest.mark.parametrize("mode", BOTH_TARGETS)
def test_perf_takes_over_work_in_step_with_the_tick(user_sandbox, record_property, mode):
    if not user_sandbox.allows_perf:
        pytest.skip("this machine refuses perf")
    undecided = {(mode, *loop): Shares(f"{loop}", tolerance=0.07) for loop in LOOPS}
    while undecided:
        for job, (profile, truth) in run_together(USER, list(undecided), 7, ["--hz", 500]).items():
            assert profile.share(CPU, NOT_SAMPLED) < 0.2, profile.describe(CPU)
            undecided[job].add({name: times["cpu_ns"] for name, times in truth.items()},
                               {name: profile.total(CPU, name) for name in truth},
                               count_running_samples(profile))
            if undecided[job].is_decided():
                record_property("shares", str(undecided[job]))
                undecided.pop(job).check()

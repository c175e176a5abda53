"""Profiles programs in the shapes of real servers and apps, which know their own profile."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import readers
from accuracy import readable
from figures import Figure, Row, with_inside
from harness import INSIDE, Bench, Run, Subject
from readers import CPU, WALL, Profile

POOL_SIZES = 200, 1000, 5000
# Together they keep a little over one core busy.
LOOPS = [("animation", 50), ("animation", 60), ("animation", 125), ("animation", 250),
         ("timeouts", 0)]
PEER_SHARE = 0.1
Job = tuple[Subject, str, int]


def with_options(bench: Bench, name: str, *options: str) -> Subject:
    launcher = (*bench.rumprof.launcher, *options, "-o", "{output}", "--")
    return dataclasses.replace(bench.rumprof, name=name, launcher=launcher)


def both_targets(bench: Bench) -> list[Subject]:
    return [bench.rumprof, with_options(bench, INSIDE, "--observer", "inside")]


def run_together(bench: Bench, jobs: Sequence[Job], seconds: float,
                 ) -> Iterator[tuple[Job, Profile, Any]]:
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(
                    Run(bench, subject, [bench.program("shapes"), scenario, seconds, size], True))
                for subject, scenario, size in jobs]
        for job, run in zip(jobs, runs):
            with bench.tolerating(run.subject):
                truth = run.finish(timeout_s=round(seconds) + 120)["functions"]
                yield job, readers.read(run), truth


def pool(bench: Bench) -> Iterator[Row]:
    subjects = [*both_targets(bench), *(peer for peer in readable(bench)[1:]
                                        if peer.output_format in ("pprof", "collapsed-wall"))]
    errors: dict[int, dict[str, Figure]] = {size: {} for size in POOL_SIZES}
    jobs = [(subject, "pool", bench.scaled(size)) for size in POOL_SIZES for subject in subjects]
    sizes = {bench.scaled(size): size for size in POOL_SIZES}
    for (subject, _, size), profile, truth in run_together(bench, jobs, 400 * bench.scale):
        errors[sizes[size]][subject.name] = Figure(
            100 * abs(profile.total(WALL, "query") / truth["query"][WALL] - 1))
    for scaled, size in sizes.items():
        yield from with_inside(
            Row(f"{scaled:,} workers: error in the short wait's time", "%", errors[size], 5), 5)
    count = bench.scaled(5000)
    for _, profile, _ in run_together(bench, [(bench.rumprof, "connections", count)],
                                      max(0.3, 20 * bench.scale)):
        share = 100 * profile.total(WALL, "[unobserved]") / profile.total(WALL)
        yield Row(f"{count:,} short threads at a time: wall time unobserved", "%",
                  {"rumprof": Figure(share)}, 25)


def share_errors(profile: Profile, truth: Any) -> list[float]:
    """In points of all CPU time, so that time without a stack counts against each function."""
    whole = max(1, profile.total(CPU))
    true_whole = max(whole, sum(times[CPU] for times in truth.values()))
    return [100 * (profile.total(CPU, name) / whole - times[CPU] / true_whole)
            for name, times in truth.items()]


def lockstep(bench: Bench) -> Iterator[Row]:
    timer = with_options(bench, "timer", "--sampler", "timer")
    errors: dict[tuple[str, int], dict[str, list[float]]] = {loop: {} for loop in LOOPS}
    for subject in [*both_targets(bench), timer, *readable(bench)[1:]]:
        seconds = 240 * bench.scale * (1 if subject in both_targets(bench) else PEER_SHARE)
        jobs = [(subject, *loop) for loop in LOOPS]
        for (_, scenario, rate), profile, truth in run_together(bench, jobs, max(0.3, seconds)):
            if CPU in profile.kinds:
                errors[scenario, rate][subject.name] = share_errors(profile, truth)
    for (scenario, rate), by_subject in errors.items():
        title = f"{rate} frames a second" if rate else scenario
        excess = Figure(max(0, *by_subject.pop(timer.name)))
        worst = {name: Figure(max(max(points), -min(points)))
                 for name, points in by_subject.items()}
        yield from with_inside(Row(f"{title}: CPU shares, worst error", "points", worst, 2), 2)
        # At 60 the stacks are kept, with a wider margin.
        yield Row(f"{title}, timer alone: most that a share is too high", "points",
                  {"rumprof": excess}, None if rate == 60 else 3)


def latch(bench: Bench) -> Iterator[Row]:
    timer = with_options(bench, "timer", "--sampler", "timer")
    worst: dict[str, Figure] = {}
    for subject in [*both_targets(bench), timer, *readable(bench)[1:]]:
        seconds = 40 * bench.scale * (PEER_SHARE if subject in bench.peers else 1)
        for _, profile, truth in run_together(bench, [(subject, "latch", 0)], max(0.3, seconds)):
            if CPU in profile.kinds:
                points = share_errors(profile, truth)
                worst[subject.name] = Figure(max(max(points), -min(points)))
    alone = worst.pop(timer.name)
    yield from with_inside(Row("CPU shares, worst error", "points", worst, 2), 2)
    yield Row("the same with the timer alone", "points", {"rumprof": alone}, 2)


def why(bench: Bench) -> Iterator[Row]:
    queued: dict[str, Figure] = {}
    unnamed: dict[str, Figure] = {}
    for subject in both_targets(bench):
        jobs = [(subject, "queueing", 0)]
        for _, profile, truth in run_together(bench, jobs, max(0.5, 45 * bench.scale)):
            part = profile.with_label("rumprof.state", "queued")
            queued[subject.name] = Figure(100 * max(
                abs(part.total(WALL, name) / max(1, profile.total(WALL, name))
                    - times["queued_ns"] / times[WALL]) for name, times in truth.items()))
        jobs = [(subject, "convoy", 0)]
        for _, profile, _ in run_together(bench, jobs, max(0.5, 6 * bench.scale)):
            waits = profile.with_label("rumprof.wait", "lock")
            (holder,) = {one.thread for one in profile.samples if "keep_index" in one.functions}
            right = waits.with_label("rumprof.holder", holder or 0).total(WALL, "lock_index")
            unnamed[subject.name] = Figure(100 - 100 * right / waits.total(WALL, "lock_index"))
    yield from with_inside(Row("queued share of a function, worst error", "points", queued, 3), 3)
    yield from with_inside(Row("a lock's wait without its true holder", "%", unnamed, 5), 5)

"""Compares profiles with what their programs measured of themselves."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from typing import Any

import readers
from figures import Figure, Row
from harness import Bench, Run, Subject
from readers import CPU, WALL, Profile

# The cores that each scenario keeps busy.
SCENARIOS = {"busy": 1.0, "bursts": 0.2, "frames": 0.33, "kernel": 0.7, "waits": 0.02, "churn": 1.0}
BUILDS = {"truth": "no FP", "truth-fp": "FP"}
KIND_NAMES = {WALL: "wall", CPU: "CPU"}
NEGLIGIBLE = 0.1
PEER_SHARE = 0.1
GRACE_S = 60


@dataclasses.dataclass
class Job:
    subject: Subject
    program: str
    scenario: str
    seconds: float


@dataclasses.dataclass
class Outcome:
    truth: Any
    profile: Profile
    process_id: int


def fit_together(bench: Bench, jobs: list[Job]) -> bool:
    needs = [SCENARIOS[job.scenario] for job in jobs]
    return sum(needs) <= bench.cores and sum(need > NEGLIGIBLE for need in needs) <= bench.jobs


def run_side_by_side(bench: Bench, jobs: list[Job]) -> Iterator[tuple[Job, Outcome]]:
    """Starts each job as soon as the cores that it needs are free, the largest first."""
    waiting = sorted(jobs, key=lambda job: (-job.seconds, -SCENARIOS[job.scenario]))
    running: dict[Run, Job] = {}
    with contextlib.ExitStack() as stack:
        while waiting or running:
            for job in list(waiting):
                if not running or fit_together(bench, [job, *running.values()]):
                    waiting.remove(job)
                    command = [bench.program(job.program), job.scenario, job.seconds]
                    running[stack.enter_context(Run(bench, job.subject, command, True))] = job
            time.sleep(0.1)
            for run, job in list(running.items()):
                overdue = time.monotonic() > run.started_ns / 1e9 + job.seconds + GRACE_S
                if overdue or run.process.poll() is not None:
                    del running[run]
                    with bench.tolerating(job.subject), run:
                        truth = run.finish(timeout_s=1)
                        yield job, Outcome(truth, readers.read(run), run.process.pid)


def shares(totals: dict[str, int]) -> dict[str, float]:
    whole = sum(totals.values())
    return {name: 100 * total / whole if whole else 0 for name, total in totals.items()}


def share_pairs(outcome: Outcome, kind: str) -> dict[str, tuple[float, float]]:
    """Each function's percentage of the measured functions' time: as found, and in truth."""
    functions = outcome.truth["functions"]
    found = shares({name: outcome.profile.total(kind, name) for name in functions})
    truth = shares({name: spent[kind] for name, spent in functions.items()})
    return {name: (found[name], truth[name]) for name in functions}


def error_percent(found: int, truth: int) -> float:
    return 100 * abs(found - truth) / truth


def main_thread_error(outcome: Outcome, kind: str) -> float:
    profile = outcome.profile
    # Under `rumprof run` the program is a child of the process that was started.
    main = next((s.thread for s in profile.samples if "main" in s.functions and s.thread),
                outcome.process_id)
    truth = outcome.truth["wall_ns" if kind == WALL else "main_thread_cpu_ns"]
    return error_percent(profile.thread_total(kind, main), truth)


def judge(scenario: str, build: str, outcomes: dict[str, Outcome]) -> Iterator[Row]:
    for kind, kind_name in KIND_NAMES.items():
        able = {name: o for name, o in outcomes.items() if kind in o.profile.kinds}
        title = f"{scenario}, {build}: {kind_name}"
        pairs = {name: share_pairs(outcome, kind) for name, outcome in able.items()}
        errors = {name: Figure(max(abs(found - truth) for found, truth in by_function.values()))
                  for name, by_function in pairs.items()}
        limit = None if (scenario, kind) == ("waits", CPU) else 4 if scenario == "churn" else 2
        yield Row(f"{title} shares, worst error", "points", errors, at_most=limit, detail=", ".join(
            f"{function} {found:.1f}% (truth {truth:.1f}%)"
            for function, (found, truth) in pairs["rumprof"].items()))
        yield Row(f"{title} total of main, error", "%", at_most=1, figures={
            name: Figure(main_thread_error(outcome, kind))
            for name, outcome in able.items() if outcome.profile.threads})
    if scenario == "churn":
        yield Row(f"churn, {build}: CPU found on short_job", "%", at_least=99, digits=1, figures={
            name: Figure(100 * outcome.profile.total(CPU, "short_job")
                         / outcome.truth["functions"]["short_job"][CPU])
            for name, outcome in outcomes.items() if CPU in outcome.profile.kinds})


def readable(bench: Bench) -> list[Subject]:
    return [subject for subject in bench.profilers if subject.output_format != "none"]


def accuracy(bench: Bench) -> Iterator[Row]:
    seconds = max(0.3, 100 * bench.scale)
    peer_seconds = max(0.3, seconds * PEER_SHARE)
    jobs = [Job(bench.rumprof, program, scenario, seconds)
            for scenario in bench.scenarios for program in BUILDS]
    jobs += [Job(peer, "truth", scenario, peer_seconds)
             for scenario in bench.scenarios for peer in readable(bench)[1:]]
    outcomes: dict[tuple[str, str], dict[str, Outcome]] = {}
    for job, outcome in run_side_by_side(bench, jobs):
        outcomes.setdefault((job.scenario, job.program), {})[job.subject.name] = outcome
    for scenario in bench.scenarios:
        for program, build in BUILDS.items():
            yield from judge(scenario, build, outcomes[scenario, program])
    bench.notes.append(f"Each run of rumprof took {seconds:g} s and each of a peer "
                       f"{peer_seconds:g} s, so a peer's shares have more sampling error.")


def threads(bench: Bench) -> Iterator[Row]:
    errors: dict[str, dict[str, Figure]] = {WALL: {}, CPU: {}}
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(
                    bench.host(subject, "uneven", bench.scaled(4000, least=400), exported=True))
                for subject in readable(bench)]
        for run in runs:
            with bench.tolerating(run.subject):
                truth, profile = run.finish(), readers.read(run)
                for kind in profile.kinds if profile.threads or run is runs[0] else []:
                    errors[kind][run.subject.name] = Figure(max(
                        error_percent(profile.thread_total(kind, int(thread)), spent[kind])
                        for thread, spent in truth.items()))
    for kind, kind_name in KIND_NAMES.items():
        yield Row(f"{kind_name} totals of four threads, worst error", "%", errors[kind], at_most=1)

"""Waits that a profiler cuts short, and time that it loses when its host is killed."""

import contextlib
import signal
from collections.abc import Iterator

import readers
from accuracy import readable
from figures import Figure, Row, with_inside
from harness import FLOOR, Bench, RunFailed, Subject


def eintr(bench: Bench) -> Iterator[Row]:
    count = bench.scaled(1_000_000, least=1000)
    figures = {}
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(bench.host(subject, "waits", count))
                for subject in [FLOOR, bench.inside, *bench.profilers]]
        for run in runs:
            with bench.tolerating(run.subject):
                result = run.finish(timeout_s=bench.scaled(300, least=60))
                figures[run.subject.name] = Figure(result["interrupted"])
    yield from with_inside(
        Row(f"EINTR in {count:,} short waits", "waits", figures, at_most=0, digits=0), 0)


def kill(bench: Bench) -> Iterator[Row]:
    def loss_ms(subject: Subject, life_ms: int) -> float:
        with bench.host(subject, "killed", life_ms, exported=True) as run:
            truth = run.finish(-signal.SIGKILL)
            try:
                profile = readers.read(run)
            except RunFailed:
                bench.notes.append(f"{subject.name} left no readable profile, so it lost it all.")
                return float(truth[readers.WALL] / 1e6)
        kind = readers.WALL if readers.WALL in profile.kinds else readers.CPU
        return float(max(0, truth[kind] - profile.total(kind)) / 1e6)

    # Spread over 250 ms, so that some kill comes just before a write, whatever its phase.
    trials = bench.scaled(10)
    lives_ms = [750 - 250 * number // trials for number in range(trials)]
    figures = {}
    for subject in readable(bench):
        with bench.tolerating(subject):
            lives = lives_ms if subject == bench.rumprof else lives_ms[:1]
            losses = [loss_ms(subject, life_ms) for life_ms in lives]
            figures[subject.name] = Figure(max(losses), repeats=losses)
    yield Row(f"most lost to kill -9, of up to {lives_ms[0]} ms", "ms", figures, at_most=250,
              digits=0)

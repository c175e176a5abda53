"""The memory that a profiler adds to its host."""

import contextlib
import re
import statistics
import time
from collections.abc import Iterator

from figures import Figure, Row, added, named
from harness import BARE, FLOOR, Bench, Run, Subject

MANY_THREADS = 1000
WINDOW_S = 0.1
FLAT_KB = 64


def memory(bench: Bench) -> Iterator[Row]:
    def measure(subject: Subject) -> tuple[float, float, float]:
        busy_ms = bench.scaled(500, least=100)
        with bench.host(subject, "memory", 0, busy_ms) as first, \
                bench.host(subject, "memory", MANY_THREADS, busy_ms) as second:
            one, many = first.finish(), second.finish()
        return (one["resident"] / 1e6, one["anonymous"] / 1e6,
                (many["anonymous"] - one["anonymous"]) / MANY_THREADS / 1e3)

    sizes = bench.interleave([FLOOR, BARE, *bench.profilers], bench.scaled(3), measure)
    rows = [("added resident memory", "MB", 3), ("of which anonymous", "MB", None),
            ("added for each thread", "KB", 2)]
    for index, (name, unit, limit) in enumerate(rows):
        repeats = {subject: [size[index] for size in values] for subject, values in sizes.items()}
        yield Row(name, unit, named(added(repeats)), at_most=limit)


def anonymous_kb(run: Run) -> float:
    with contextlib.suppress(OSError), open(f"/proc/{run.process.pid}/smaps_rollup") as file:
        if match := re.search(r"^Anonymous: +(\d+)", file.read(), re.MULTILINE):
            return int(match[1]) * 1.024
    raise run.failure("ended early")


def windows(bench: Bench) -> Iterator[Row]:
    count = bench.scaled(200, least=5)
    edge = max(1, count // 10)
    # The first windows fill caches and buffers.
    readings = edge + count
    command = [bench.program("truth"), "churn", readings * WINDOW_S + 0.5]
    growth = {}
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(Run(bench, subject, command, RUMPROF_WINDOW=str(WINDOW_S)))
                for subject in [BARE, *bench.profilers]]
        sizes: dict[Run, list[float]] = {run: [] for run in runs}
        for number in range(1, readings + 1):
            due_s = runs[0].started_ns / 1e9 + number * WINDOW_S
            time.sleep(max(0, due_s - time.monotonic()))
            for run in runs:
                with bench.tolerating(run.subject):
                    sizes[run].append(anonymous_kb(run))
        for run, kb in sizes.items():
            with bench.tolerating(run.subject):
                run.finish()
                if run.subject == bench.rumprof and len(run.windows()) < count:
                    raise run.failure(f"wrote {len(run.windows())} windows, not {count}")
                if len(kb) == readings:
                    change = statistics.median(kb[-edge:]) - statistics.median(kb[edge:2 * edge])
                    name = "floor" if run.subject == BARE else run.subject.name
                    growth[name] = Figure(change, repeats=kb)
    yield Row(f"growth over {count} windows", "KB", growth, at_most=FLAT_KB, digits=0)

"""The memory that a profiler adds to its host."""

import contextlib
import statistics
import time
from collections.abc import Iterator

import processes
from figures import Figure, Row, added, median, named, with_inside
from harness import BARE, FLOOR, Bench, Run, Subject

MANY_THREADS = 1000
WINDOW_S = 0.1
FLAT_KB = 64


def memory(bench: Bench) -> Iterator[Row]:
    def start(subject: Subject, threads: int) -> Run:
        return bench.host(subject, "memory", threads, round(1000 * bench.settling_s(threads)),
                          bench.scaled(500, least=100))

    def measure(subject: Subject) -> list[float]:
        with start(subject, 0) as first, start(subject, MANY_THREADS) as second:
            first.await_output("ready")
            with first.living():
                outside = processes.memory_bytes(first.helpers(), "Rss")
            one, many = first.finish(), second.finish()
        return [one["resident"] / 1e6, one["anonymous"] / 1e6, one["addresses"] / 2**20,
                (many["anonymous"] - one["anonymous"]) / MANY_THREADS / 1e3, outside / 1e6]

    sizes = bench.interleave([FLOOR, bench.inside, BARE, *bench.profilers], bench.scaled(3),
                             measure)
    rows = [("added resident memory", "MB", 0.4, 3), ("of which anonymous", "MB", None, None),
            ("added addresses", "MiB", 2, None), ("added for each thread", "KB", 2, 2)]
    for index, (name, unit, limit, limit_inside) in enumerate(rows):
        repeats = {subject: [size[index] for size in values] for subject, values in sizes.items()}
        yield from with_inside(Row(name, unit, named(added(repeats)), at_most=limit), limit_inside)
    yield Row("resident memory of the observer's process", "MB",
              {"rumprof": median([size[-1] for size in sizes[bench.rumprof]])})


def anonymous_kb(run: Run, helpers: list[int]) -> float:
    with run.living():
        size = processes.memory_bytes([run.process.pid, *helpers], "Anonymous")
    if run.process.poll() is not None:
        raise run.failure("ended early")
    return size / 1000


def windows(bench: Bench) -> Iterator[Row]:
    count = bench.scaled(200, least=5)
    edge = max(1, count // 10)
    # The first windows fill caches and buffers.
    readings = edge + count
    command = [bench.program("truth"), "churn", readings * WINDOW_S + 0.5]
    growth = {}
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(Run(bench, subject, command, RUMPROF_WINDOW=str(WINDOW_S)))
                for subject in [BARE, bench.inside, *bench.profilers]]
        helpers: dict[Run, list[int]] = {run: [] for run in runs}
        sizes: dict[Run, list[float]] = {run: [] for run in runs}
        for number in range(1, readings + 1):
            due_s = runs[0].started_ns / 1e9 + number * WINDOW_S
            time.sleep(max(0, due_s - time.monotonic()))
            for run in runs:
                if run.subject.launcher and not helpers[run]:
                    helpers[run] = [one for one in run.helpers() if one != run.process.pid]
                with bench.tolerating(run.subject):
                    sizes[run].append(anonymous_kb(run, helpers[run]))
        for run, kb in sizes.items():
            with bench.tolerating(run.subject):
                run.finish()
                if run.expects_windows and len(run.windows()) < count:
                    raise run.failure(f"wrote {len(run.windows())} windows, not {count}")
                if len(kb) == readings:
                    change = statistics.median(kb[-edge:]) - statistics.median(kb[edge:2 * edge])
                    name = "floor" if run.subject == BARE else run.subject.name
                    growth[name] = Figure(change, repeats=kb)
    yield from with_inside(
        Row(f"growth over {count} windows", "KB", growth, at_most=FLAT_KB, digits=0), FLAT_KB)

"""The time and memory that it takes to turn a window into a gzip pprof."""

from collections.abc import Iterator
from typing import Any

from figures import Figure, Row, median
from harness import BARE, HZ, Bench, Run

THREADS = 8


def export(bench: Bench) -> Iterator[Row]:
    def call(program: str, *arguments: object) -> Any:
        with Run(bench, BARE, [bench.program(program), *arguments]) as run:
            return run.finish()

    seconds = bench.scaled(60) if bench.scale < 1 else 60
    windows = {size: bench.scratch / f"{size}.window" for size in (1, 10)}
    command = [bench.program("varied"), THREADS, bench.scaled(4000, least=300)]
    with Run(bench, bench.inside, command, RUMPROF_HZ="250", RUMPROF_WINDOW="600") as recording:
        recording.finish()
        for size, window in windows.items():
            call("stretch", recording.windows()[0], window, THREADS, HZ, seconds * size)
    results: dict[int, list[Any]] = {size: [] for size in windows}
    for _ in range(bench.scaled(3)):
        for size, window in windows.items():
            results[size].append(call("export", window))

    def figures(size: int, floor_key: str, key: str, unit: float) -> dict[str, Figure]:
        return {name: median([result[field] / unit for result in results[size]])
                for name, field in (("floor", floor_key), ("rumprof", key))}

    times = {size: figures(size, "read_ns", "export_ns", 1e9) for size in windows}
    for size, (first, *_) in results.items():
        name = f"{seconds * size} s of {THREADS} busy threads"
        yield Row(f"{name}: time", "s", times[size], at_most=0.5 if size == 1 else None, digits=3,
                  detail=f"{first['samples']:,} samples, {first['stacks']:,} distinct stacks of "
                         f"{first['mean_depth']} frames on average, {first['bytes']:,} bytes out")
        yield Row(f"{name}: peak memory", "MB", figures(size, "read_peak", "export_peak", 1e6),
                  at_most=100 if size == 1 else None, digits=1)
    yield Row("time for ten times the samples", "times", at_most=10, digits=1, figures={
        name: Figure(figure.value / times[1][name].value) for name, figure in times[10].items()})

"""The time and memory that it takes to name the frames of a very large program."""

import dataclasses
import pathlib
import shutil
import subprocess
from collections.abc import Iterator
from typing import Any

from figures import Row, median
from harness import BARE, PERF, Bench, Run

DWARF_BYTES = 900_000_000
# As many samples as a minute has by default, in less time.
HZ, SECONDS = 250, 24
LATER_WINDOWS = 4


def dwarf_bytes(file: pathlib.Path) -> int:
    sections = map(str.split, subprocess.check_output(["size", "-A", file], text=True).splitlines())
    return sum(int(words[1]) for words in sections if words and words[0].startswith(".debug_"))


def link(bench: Bench, units: int) -> pathlib.Path:
    program, objects = bench.scratch / "large", bench.scratch / "objects"
    objects.write_text(f'"{bench.program("large_unit.o")}"\n' * units)
    subprocess.run(["g++", "-fuse-ld=lld", bench.program("large_main.o"), f"-Wl,@{objects}",
                    "-o", program], check=True)
    return program


def read_into_cache(file: pathlib.Path) -> None:
    """Some machines drop idle pages within a minute, and the disk would then be measured."""
    with open(file, "rb") as stream:
        while stream.read(1 << 20):
            continue


def record(bench: Bench, program: pathlib.Path, name: str, with_perf: bool) -> pathlib.Path:
    """One window. perf watches the same run, and leaves its file beside the window."""
    window = bench.scratch / f"{name}.window"
    perf = [word.replace("{output}", f"{window}.perf") for word in PERF.launcher[:-1]]
    perf += ["--freq", str(HZ), "--no-buildid-cache", "--"]
    command = [program, max(0.2, SECONDS * min(bench.scale, 1))]
    with Run(bench, bench.rumprof, [*(perf if with_perf else []), *command],
             RUMPROF_HZ=str(HZ)) as run:
        run.wait()
        shutil.copy(next(path for path in run.windows() if bytes(program) in path.read_bytes()),
                    window)
    return window


def report_s(bench: Bench, window: pathlib.Path) -> float:
    """With --no-inline, perf takes names from the symbols alone, and reads no lines."""
    with Run(bench, BARE, ["perf", "report", "--stdio", "--input", f"{window}.perf",
                           "--no-inline"]) as run:
        run.wait(timeout_s=900)
        return (run.ended_ns - run.started_ns) / 1e9


def symbols(bench: Bench) -> Iterator[Row]:
    unit_bytes = abs(dwarf_bytes(link(bench, 1)) - dwarf_bytes(link(bench, 2)))
    program = link(bench, units := bench.scaled(DWARF_BYTES // unit_bytes, least=2))
    has_perf = False
    with bench.tolerating(PERF):
        if PERF in bench.peers:
            with Run(bench, PERF, ["true"]) as trial:
                trial.wait()
            has_perf = True
    windows = [record(bench, program, str(number), has_perf and number == 0)
               for number in range(1 + bench.scaled(LATER_WINDOWS))]

    def export(count: int) -> Any:
        read_into_cache(program)
        with Run(bench, BARE, [bench.program("export"), *windows[:count]]) as run:
            return run.finish()

    def row(name: str, results: list[Any], key: str, at_most: float | None = None) -> Row:
        unit, divisor, digits = ("s", 1e9, 3) if key == "ns" else ("MB", 1e6, 1)
        return Row(name, unit, at_most=at_most, digits=digits, figures={
            column: median([result[f"{step}_{key}"] / divisor for result in results])
            for column, step in (("floor", "read"), ("rumprof", "export"))})

    first = [export(1) for _ in range(bench.scaled(3))]
    later = [export(count) for count in range(2, len(windows) + 1)]
    time = row("first window: time", first, "ns")
    time.detail = (f"{dwarf_bytes(program) / 1e6:,.0f} MB of DWARF in {units:,} units, "
                   f"{first[0]['samples']:,} samples, {first[0]['stacks']:,} distinct stacks")
    if has_perf:
        time.figures[PERF.name] = median([report_s(bench, windows[0]) for _ in first])
        time = dataclasses.replace(time, at_most=round(time.figures[PERF.name].value, 3))
    yield time
    yield row("first window: peak memory", first, "peak")
    each = ", ".join(f"{result['export_ns'] / 1e9:.3f}" for result in later)
    yield dataclasses.replace(row("later window: time", later, "ns", 0.3), detail=f"in turn {each}")
    yield row("later window: peak memory", later, "peak", 150)
    program.unlink()

"""What each build of the SDK adds to an app: its files, its start-up and its memory."""

import pathlib
import re
import subprocess
from collections.abc import Iterator

from figures import Figure, Row, added
from harness import BARE, Bench, Run, RunFailed, Subject

ALONE = Subject("librumprof alone")
PROGRAMS = {BARE: "embedding-bare", ALONE: "embedding",
            Subject("with the light service"): "embedding-light",
            Subject("with the full service"): "embedding-full"}


def output_of(*command: object) -> str:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if result.returncode:
        raise RunFailed(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout


def libraries(program: pathlib.Path) -> set[pathlib.Path]:
    return set(map(pathlib.Path, re.findall(r"=> (/.*) \(0x", output_of("ldd", program))))


def stripped_kb(bench: Bench, library: pathlib.Path) -> float:
    """The system's libraries are stripped already."""
    if library.name.startswith("librumprof"):
        output_of("strip", "-o", bench.scratch / "stripped", library)
        library = bench.scratch / "stripped"
    return library.stat().st_size / 1e3


def builds(bench: Bench) -> Iterator[Row]:
    def measure(subject: Subject) -> tuple[float, float]:
        program = PROGRAMS[subject]
        with Run(bench, subject, [bench.program(program), "window", 50],
                 exported=False, RUMPROF_SPOOL=str(bench.scratch / program)) as run:
            result = run.finish()
            return (result["ready_ns"] - run.started_ns) / 1e6, result["resident_bytes"] / 1e6

    bench.interleave(list(PROGRAMS), 1, measure)  # an app's first launch also creates its spool
    rounds = bench.interleave(list(PROGRAMS), bench.scaled(30), measure)
    startup, memory = (added({subject: [pair[index] for pair in pairs]
                              for subject, pairs in rounds.items()}) for index in (0, 1))
    present = libraries(bench.program(PROGRAMS[BARE]))
    for subject in startup:
        # libm is a part of the C library, which an app does not ship.
        sizes = {path.name: stripped_kb(bench, path)
                 for path in libraries(bench.program(PROGRAMS[subject])) - present
                 if not path.name.startswith("libm.so")}
        own_kb = sum(kb for name, kb in sizes.items() if name.startswith("librumprof"))
        for name, unit, figure, digits, limit in [
                ("rumprof's libraries, stripped", "KB", Figure(own_kb), 0,
                 300 if subject == ALONE else None),
                ("all added libraries", "KB", Figure(sum(sizes.values())), 0, None),
                ("their number", "files", Figure(len(sizes)), 0, None),
                ("added start-up", "ms", startup[subject], 2, None),
                ("added resident memory", "MB", memory[subject], 2, None)]:
            yield Row(f"{subject.name}: {name}", unit, {"rumprof": figure}, limit, digits=digits)

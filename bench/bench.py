"""Runs the benchmark. docs/reference/performance.md has the method behind each figure."""

import argparse
import dataclasses
import json
import math
import os
import pathlib
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

import accuracy
import builds
import comparing
import embedding
import exporting
import following
import footprint
import overhead
import reading
import receiving
import safety
import shapes
import switching
import symbols
import uploading
import viewing
from accuracy import SCENARIOS
from figures import Row, table
from harness import HZ, INSIDE, PERF, Bench, RunFailed, Subject

SECTIONS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "cost": overhead.cost,
    "workers": overhead.workers,
    "busy": overhead.busy,
    "switching": switching.switching,
    "slowdown": overhead.slowdown,
    "startup": overhead.startup,
    "children": overhead.children,
    "sdk": embedding.sdk,
    "builds": builds.builds,
    "flags": following.flags,
    "memory": footprint.memory,
    "windows": footprint.windows,
    "eintr": safety.eintr,
    "kill": safety.kill,
    "export": exporting.export,
    "symbols": symbols.symbols,
    "reading": reading.reading,
    "comparing": comparing.comparing,
    "page": viewing.page,
    "drain": uploading.drain,
    "wakeups": uploading.wakeups,
    "intake": receiving.intake,
    "threads": accuracy.threads,
    "accuracy": accuracy.accuracy,
    "pool": shapes.pool,
    "lockstep": shapes.lockstep,
    "latch": shapes.latch,
    "why": shapes.why,
}
FORMATS = ["pprof", "gperftools", "collapsed-wall", "collapsed-cpu", "none"]
GPERFTOOLS = ["gperftools", "libprofiler.so.0", "gperftools", "CPUPROFILE={output}",
              f"CPUPROFILE_FREQUENCY={HZ}"]


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def counts(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(,\d+)*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 10,1000")
    return sorted({int(word) for word in text.split(",")})


def names_among(known: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return [name for name in known if name in text.split(",")]
    return parse


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="make bench BENCH_FLAGS=", description=__doc__)
    add, sections = parser.add_argument, names_among(list(SECTIONS))
    add("--only", type=sections, default=list(SECTIONS), metavar="A,B",
        help=f"sections to run, of {', '.join(SECTIONS)}")
    add("--skip", type=sections, default=[], metavar="A,B", help="sections to leave out")
    add("--scale", type=positive, default=1.0,
        help="multiplies durations and repeats; the limits stay as they are")
    add("--threads", type=counts, default=[10, 100, 1000, 10000], metavar="N,N",
        help="the numbers of parked threads in the cost section")
    add("--settle", type=positive, default=0.0, metavar="SECONDS",
        help="how much longer to wait for a profiler to meet new threads")
    add("--scenarios", type=names_among(list(SCENARIOS)), default=list(SCENARIOS), metavar="A,B",
        help=f"for accuracy, of {', '.join(SCENARIOS)}")
    add("--cores", type=positive, default=1.5,
        help="what the accuracy scenarios that run side by side may need together")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)),
        help="how many of them may compute at once; by default, none waits for a core")
    add("--peer", nargs="+", action="append", default=[], metavar="WORD",
        help="another profiler: NAME LIBRARY FORMAT [KEY=VALUE...]. In a value, {output} is the "
             f"file to write. FORMAT is one of {', '.join(FORMATS)}")
    add("--no-gperftools", action="store_true", help="leave gperftools out")
    add("--no-perf", action="store_true", help="leave perf record out")
    add("--build", type=pathlib.Path, default="build", help="the folder that make built into")
    add("--output", type=pathlib.Path, metavar="FOLDER",
        help="where bench.json and bench.md go; by default the build folder")
    return parser


def parse_peer(words: list[str], taken: list[str]) -> Subject:
    if len(words) < 3 or not all(re.match(r"\w+=", word) for word in words[3:]):
        raise ValueError("--peer takes NAME LIBRARY FORMAT [KEY=VALUE...]")
    name, library, output_format = words[:3]
    if name in taken or not re.fullmatch(r"[\w.+-]+", name):
        raise ValueError(f"a peer needs a one-word name of its own, not {name!r}")
    if output_format not in FORMATS:
        raise ValueError(f"{output_format!r} is not one of {', '.join(FORMATS)}")
    if "/" in library or os.path.exists(library):
        library = os.path.abspath(library)
    # The loader only warns of a library that it cannot preload, which would then cost nothing.
    trace = subprocess.run([sys.executable], capture_output=True, text=True,
                           env={"LD_PRELOAD": library, "LD_TRACE_LOADED_OBJECTS": "1"})
    if trace.returncode or "cannot be preloaded" in trace.stderr or "not found" in trace.stdout:
        raise ValueError(f"{name}: {library} cannot be preloaded. {trace.stderr.strip()}")
    variables = [(key, value) for key, _, value in (word.partition("=") for word in words[3:])]
    return Subject(name, (("LD_PRELOAD", library), *variables), output_format)


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text(), re.M)
    return (f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
            f"Linux {platform.release()}, {' '.join(platform.libc_ver())}")


def run_sections(bench: Bench, names: list[str], output: pathlib.Path) -> bool:
    """Prints and saves after each section, so that an interrupted run keeps what it has."""
    machine = describe_machine()
    paragraphs: list[str] = []
    sections = {}
    missed = []

    def say(text: str) -> None:
        paragraphs.append(text)
        print(text, end="\n\n", flush=True)
        (output / "bench.md").write_text("\n\n".join(paragraphs) + "\n")

    say(f"Measured on {machine}" + ("." if bench.scale == 1 else f", at scale {bench.scale:g}."))
    for name in names:
        say(f"### {name}")
        started, rows, failed = time.monotonic(), [], False
        bench.notes = []
        try:
            for row in SECTIONS[name](bench):
                rows.append(row)
        except RunFailed as failure:
            failed = True
            bench.notes.append(f"FAILED: {failure}")
            missed.append(f"{name}: could not be measured")
        missed += [f"{name}: {row.name}" for row in rows if row.verdict == "MISSED"]
        if rows:
            say(table(rows, [peer.name for peer in bench.peers]))
        if notes := [f"{row.name}: {row.detail}" for row in rows if row.detail] + bench.notes:
            say("\n".join(f"- {note}" for note in notes))
        sections[name] = {
            "seconds": round(time.monotonic() - started, 1), "failed": failed, "notes": bench.notes,
            "rows": [dataclasses.asdict(row) | {"verdict": row.verdict} for row in rows]}
        document = {"machine": machine, "scale": bench.scale, "sections": sections,
                    "peers": [dataclasses.asdict(peer) for peer in bench.peers]}
        (output / "bench.json").write_text(json.dumps(document, indent=1) + "\n")
    say("Missed:\n\n" + "\n".join(f"- {line}" for line in missed) if missed
        else "No limit was missed.")
    return not missed


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    names = [name for name in options.only if name not in options.skip]
    build = options.build.resolve()
    output = options.output or build
    peers: list[Subject] = []
    try:
        if not names:
            raise ValueError("--skip leaves no section to run")
        if not (build / "bench" / "host").exists():
            raise ValueError(f"{build} lacks the benchmark's programs: run make bench")
        for words in ([] if options.no_gperftools else [GPERFTOOLS]) + options.peer:
            taken = ["rumprof", INSIDE, "floor", "bare", PERF.name, *(p.name for p in peers)]
            peers.append(parse_peer(words, taken))
        if not options.no_perf:
            if not shutil.which("perf", path=os.defpath):
                raise ValueError("perf is not installed: install linux-perf, or give --no-perf")
            peers.append(PERF)
        output.mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    with tempfile.TemporaryDirectory(prefix="rumprof-bench-") as scratch:
        bench = Bench(build, pathlib.Path(scratch), peers, options.scale, options.cores,
                      options.jobs, options.threads, options.settle, options.scenarios)
        held = run_sections(bench, names, output)
    print(f"Saved as {output / 'bench.json'} and {output / 'bench.md'}.", file=sys.stderr)
    return 0 if held else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)

"""The commands that read a large profile, beside `go tool pprof -top`."""

import gzip
import os
import pathlib
import random
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence

from figures import Row, median
from harness import BARE, Bench, Run, RunFailed

COMMANDS = ["top", "validate"]
GROWING = [*COMMANDS, "why"]
PEER = "go tool pprof -top"
THREADS, FUNCTIONS, SAMPLES_PER_STACK = 32, 5000, 20
PERIOD_NS, START_NS = 10**7, 1767225600 * 10**9
WORDS = ["", "wall-time", "cpu-time", "nanoseconds", "thread id", "thread name", "end_timestamp_ns"]


def varint(value: int) -> bytes:
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7f | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def make_stacks(count: int, chance: random.Random) -> list[bytes]:
    """Each branches off an earlier one, as calls do. The leaf comes first."""
    stacks: list[list[int]] = [[1]]
    while len(stacks) < count:
        callers = chance.choice(stacks)[:chance.randint(8, 40)]
        stacks.append(callers + [chance.randint(2, FUNCTIONS) for _ in range(chance.randint(1, 8))])
    return [field(1, b"".join(map(varint, reversed(stack)))) for stack in stacks]


def write_profile(path: pathlib.Path, ticks: int) -> None:
    """Each thread has one sample a tick, with wall time, CPU time and rumprof's thread labels."""
    chance = random.Random(1)
    strings = WORDS + [f"worker-{number}" for number in range(THREADS)]
    stacks = make_stacks(max(ticks * THREADS // SAMPLES_PER_STACK, 2), chance)
    values = [field(2, varint(PERIOD_NS) + varint(cpu_ns)) for cpu_ns in (0, PERIOD_NS)]
    threads = [field(3, field(1, 4) + field(3, 1000 + number))
               + field(3, field(1, 5) + field(2, len(WORDS) + number)) for number in range(THREADS)]
    with gzip.open(path, "wb", compresslevel=2) as out:
        out.write(b"".join(field(1, field(1, kind) + field(2, 3)) for kind in (1, 2)))
        out.write(field(9, START_NS) + field(10, ticks * PERIOD_NS) + field(14, 1))
        out.write(field(11, field(1, 1) + field(2, 3)) + field(12, PERIOD_NS))
        for number in range(1, FUNCTIONS + 1):
            out.write(field(5, field(1, number) + field(2, len(strings))))
            out.write(field(4, field(1, number) + field(4, field(1, number))))
            strings.append(f"shop::module{number % 97}::function{number}")
        out.write(b"".join(field(6, text.encode()) for text in strings))
        for tick in range(1, ticks + 1):
            stamp = field(3, field(1, 6) + field(3, START_NS + tick * PERIOD_NS) + field(4, 3))
            out.write(b"".join(field(2, chance.choice(stacks) + chance.choice(values) + own + stamp)
                               for own in threads))


def measure(bench: Bench, command: Sequence[object]) -> tuple[float, float, str]:
    """Seconds, peak megabytes, and what it printed."""
    with Run(bench, BARE, command) as run:
        _, status, usage = os.wait4(run.process.pid, 0)
        seconds = (time.monotonic_ns() - run.started_ns) / 1e9
        run.process.returncode = os.waitstatus_to_exitcode(status)
        if run.process.returncode:
            raise run.failure(f"ended with status {run.process.returncode}")
        return seconds, usage.ru_maxrss * 1024 / 1e6, (run.folder / "stdout").read_text()


def check_totals(bench: Bench, path: pathlib.Path, peer_said: str, wall_ns: int) -> None:
    folded = measure(bench, [bench.build / "rumprof", "top", "--folded", path])[2]
    ours = sum(int(line.rpartition(" ")[2]) for line in folded.splitlines())
    theirs = re.search(r"of (\d+)ns total", peer_said)
    if ours != wall_ns or not theirs or int(theirs[1]) != wall_ns:
        raise RunFailed(f"of {wall_ns} ns, top found {ours} and pprof {theirs and theirs[1]}")


def growth(bench: Bench, large: pathlib.Path, ticks: int) -> Iterator[Row]:
    """The stacks grow with the samples."""
    small = bench.scratch / "small.pprof"
    write_profile(small, max(ticks // 10, 1))
    for name in GROWING:
        rounds = [[measure(bench, [bench.build / "rumprof", name, path])[0]
                   for path in (large, small)] for _ in range(bench.scaled(7))]
        seconds = [median(times).value for times in zip(*rounds)]
        yield Row(f"{name} on {ticks * THREADS:,} samples: growth", "of the time for a tenth",
                  {"rumprof": median([a / b for a, b in rounds])}, at_most=11, digits=1,
                  detail=f"{seconds[0]:.2f} s, against {seconds[1]:.2f} s")


def find_pprof() -> str:
    """The tool itself, so that neither go's start nor its building of the tool counts."""
    go = shutil.which("go")
    if not go:
        raise RunFailed("go is not installed: run tools/setup.sh bench")
    # A newer Go builds it into a cache, which in a run's own home would go with the run.
    return subprocess.check_output([go, "tool", "-n", "pprof"], text=True).strip()


def reading(bench: Bench) -> Iterator[Row]:
    pprof = find_pprof()
    ticks, path = bench.scaled(10**6 // THREADS), bench.scratch / "large.pprof"
    write_profile(path, ticks)
    commands: dict[str, list[object]] = {PEER: [pprof, "-symbolize=none", "-unit=ns", "-top", path]}
    commands |= {name: [bench.build / "rumprof", name, path] for name in COMMANDS}
    runs: dict[str, list[tuple[float, float, str]]] = {name: [] for name in commands}
    for _ in range(bench.scaled(3)):
        for name, command in commands.items():
            runs[name].append(measure(bench, command))
    # Last, since a child's peak memory starts at ours, and this holds much text.
    check_totals(bench, path, runs[PEER][0][2], ticks * THREADS * PERIOD_NS)
    for name in COMMANDS:
        for index, (what, unit) in enumerate([("time", "s"), ("peak memory", "MB")]):
            ours, theirs = ([float(run[index]) for run in runs[key]] for key in (name, PEER))
            yield Row(f"{name} on {ticks * THREADS:,} samples: {what}", f"of {PEER}'s",
                      {"rumprof": median([a / b for a, b in zip(ours, theirs)])}, at_most=1,
                      detail=f"{median(ours).value:.2f} {unit}, against "
                             f"{median(theirs).value:.2f} {unit}")
    yield from growth(bench, path, ticks)

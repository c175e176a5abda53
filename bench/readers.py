"""Reads profiles without the code that wrote them: pprof, gperftools' and collapsed stacks."""

import collections
import dataclasses
import functools
import gzip
import pathlib
import re
import struct
import subprocess
import zlib
from collections.abc import Iterator

from harness import HZ, Run

WALL, CPU = "wall_ns", "cpu_ns"
PPROF_KINDS = {"wall-time": WALL, "wall": WALL, "cpu-time": CPU, "cpu": CPU}


@dataclasses.dataclass
class Sample:
    functions: set[str]
    values: dict[str, int]  # by kind
    thread: int | None = None
    labels: dict[str, int | str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Profile:
    kinds: list[str]
    samples: list[Sample]

    def total(self, kind: str, function: str | None = None) -> int:
        return sum(sample.values[kind] for sample in self.samples
                   if function is None or function in sample.functions)

    def with_label(self, key: str, value: int | str) -> "Profile":
        return Profile(self.kinds, [one for one in self.samples if one.labels.get(key) == value])

    def thread_total(self, kind: str, thread: int) -> int:
        return sum(sample.values[kind] for sample in self.samples if sample.thread == thread)

    @property
    def threads(self) -> set[int]:
        return {sample.thread for sample in self.samples if sample.thread is not None}


def varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


class Message:
    """A protobuf message, by field number."""

    def __init__(self, data: bytes) -> None:
        self.scalars: dict[int, list[int]] = collections.defaultdict(list)
        self.blobs: dict[int, list[bytes]] = collections.defaultdict(list)
        at = 0
        while at < len(data):
            key, at = varint(data, at)
            value, at = varint(data, at)
            if key & 7 == 0:
                self.scalars[key >> 3].append(value)
            elif key & 7 == 2 and at + value <= len(data):
                self.blobs[key >> 3].append(data[at:at + value])
                at += value
            else:
                raise ValueError("it is not a whole pprof profile")

    def number(self, field: int) -> int:
        return self.scalars[field][-1] if self.scalars[field] else 0

    def numbers(self, field: int) -> Iterator[int]:
        yield from self.scalars[field]
        for packed in self.blobs[field]:
            at = 0
            while at < len(packed):
                value, at = varint(packed, at)
                yield value

    def children(self, field: int) -> Iterator["Message"]:
        return map(Message, self.blobs[field])


def parse_pprof(data: bytes) -> Profile:
    """The field numbers are those of proto/profile.proto."""
    profile = Message(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
    strings = [text.decode(errors="replace") for text in profile.blobs[6]]
    kinds = [PPROF_KINDS.get(strings[kind.number(1)]) for kind in profile.children(1)]
    names = {function.number(1): strings[function.number(2)] for function in profile.children(5)}
    locations = {location.number(1): [names[line.number(1)] for line in location.children(4)]
                 for location in profile.children(4)}
    samples = []
    for sample in profile.children(2):
        labels: dict[str, int | str] = {
            strings[label.number(1)]: strings[label.number(2)] or label.number(3)
            for label in sample.children(3)}
        thread = labels.get("thread id")
        samples.append(Sample(
            {name for location in sample.numbers(1) for name in locations[location]},
            {kind: value for kind, value in zip(kinds, sample.numbers(2)) if kind},
            thread if isinstance(thread, int) else None, labels))
    return Profile([kind for kind in kinds if kind], samples)


def parse_collapsed(data: bytes, kind: str) -> Profile:
    """Lines of `root;...;leaf COUNT`, sampled at HZ. A frame with `tid=N` names the thread."""
    samples = []
    for line in data.decode("utf-8-sig", errors="replace").splitlines():
        if not line.strip() or line.startswith("#"):
            continue
        stack, count = line.rsplit(None, 1)
        thread = re.search(r"\btid=(\d+)", stack)
        samples.append(Sample(set(stack.split(";")), {kind: int(count) * 10**9 // HZ},
                              int(thread[1]) if thread else None))
    return Profile([kind], samples)


@functools.cache
def functions_of(program: pathlib.Path) -> list[tuple[range, str]]:
    listing = subprocess.run(["nm", "-S", program], capture_output=True, text=True, check=True)
    return [(range(int(start, 16), int(start, 16) + int(size, 16)), name) for start, size, name
            in re.findall(r"^(\w+) (\w+) [tT] (\S+)$", listing.stdout, re.MULTILINE)]


def parse_gperftools(data: bytes, program: pathlib.Path) -> Profile:
    """Words: a header, then count, depth and addresses for each stack, an end mark, and maps."""
    period_ns = struct.unpack_from("5Q", data)[3] * 1000
    stacks, at = [], 40
    while True:
        count, depth = struct.unpack_from("2Q", data, at)
        addresses = struct.unpack_from(f"{depth}Q", data, at + 16)
        at += 16 + 8 * depth
        if count == 0:
            break
        stacks.append((count, addresses))
    base = next(int(line.partition(b"-")[0], 16) for line in data[at:].splitlines()
                if line.endswith(bytes(program)))
    functions = functions_of(program)
    bias = base if functions[0][0].start < base else 0
    return Profile([CPU], [
        Sample({name for depth, address in enumerate(addresses) for span, name in functions
                if address - bias - (depth > 0) in span}, {CPU: count * period_ns})
        for count, addresses in stacks])


def read(run: Run) -> Profile:
    output_format = run.subject.output_format
    try:
        data = run.output.read_bytes()
        if not data:
            raise ValueError("it is empty")
        if output_format == "pprof":
            return parse_pprof(data)
        if output_format == "gperftools":
            return parse_gperftools(data, pathlib.Path(run.command[0]))
        return parse_collapsed(data, WALL if output_format == "collapsed-wall" else CPU)
    except FileNotFoundError:
        raise run.failure("left no profile") from None
    except (OSError, ValueError, LookupError, EOFError, StopIteration, struct.error,
            zlib.error) as error:
        raise run.failure(f"left an unreadable profile ({error})") from error

"""What it costs `rumprof service` to send a backlog, and to wait."""

import contextlib
import hashlib
import os
import pathlib
import re
import shutil
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator

from figures import Figure, Row, median
from harness import BARE, Bench, Run, RunFailed
from sink import Sink

KEY_OFFSET, DIGEST_SIZE = 20, 32


def home_of(bench: Bench) -> str:
    """A service with another home than the app's would search each profile for it."""
    return str(bench.scratch / "home")


def record_entry(bench: Bench) -> bytes:
    """The entry of a real window: two busy threads inside SQLite."""
    spool = pathlib.Path(tempfile.mkdtemp(dir=bench.scratch))
    with Run(bench, BARE, [bench.build / "rumprof", "run", "--cpu-time", "--spool", spool, "--",
                           bench.program("varied"), 2, bench.scaled(2000, least=100)],
             HOME=home_of(bench)) as run:
        run.finish()
    return next(spool.glob("outbox/*.entry")).read_bytes()


def make_backlog(bench: Bench, entry: bytes, count: int) -> pathlib.Path:
    """A spool with copies of the entry, each under a key of its own."""
    spool = pathlib.Path(tempfile.mkdtemp(dir=bench.scratch))
    (spool / "outbox").mkdir(mode=0o700)
    now_ns = time.time_ns()
    for number in range(count):
        key = hashlib.sha256(str(number).encode()).digest()
        data = entry[:KEY_OFFSET] + key + entry[KEY_OFFSET + DIGEST_SIZE:-DIGEST_SIZE]
        path = spool / "outbox" / f"{now_ns - number:019}-{key.hex()}.entry"
        path.write_bytes(data + hashlib.sha256(data).digest())
    # As real entries are. Otherwise only a large backlog would have reached the disk.
    os.sync()
    return spool


def start_service(bench: Bench, spool: pathlib.Path, url: str) -> Run:
    return Run(bench, BARE, [bench.build / "rumprof", "service", "--spool", spool,
                             "--spool-size", "4G", "--endpoint", url], HOME=home_of(bench))


def status_sum(run: Run, pattern: str, field: str) -> int:
    if run.process.poll() is not None:
        raise run.failure("ended early")
    return sum(int(number) for file in pathlib.Path(f"/proc/{run.process.pid}").glob(pattern)
               for number in re.findall(rf"^{field}:\s*(\d+)", file.read_text(), re.M))


def send_backlogs(bench: Bench, entry: bytes, sinks: list[Sink]) -> tuple[float, float]:
    """Microseconds an entry, and peak megabytes. Each sink has a spool and a service."""
    spools = [make_backlog(bench, entry, sink.expected) for sink in sinks]
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(start_service(bench, spool, stack.enter_context(sink).url))
                for spool, sink in zip(spools, sinks)]
        if sinks[0].start:
            time.sleep(1)  # until every service has started, and waits for its first answer
            sinks[0].start.set()
        for run, sink in zip(runs, sinks):
            if not sink.done.wait(120):
                raise run.failure(f"sent {sink.count} of {sink.expected} over one connection")
        peak_kib = statistics.median(status_sum(run, "status", "VmHWM") for run in runs)
    for spool in spools:
        shutil.rmtree(spool)
    seconds = statistics.mean(sink.seconds / (sink.expected - 1) for sink in sinks)
    return seconds * 1e6, peak_kib * 1024 / 1e6


def sinks_in_turn(count: int, expected: int) -> list[Sink]:
    """A capped machine slows a long load more than a short one, so compare equally long ones."""
    sinks = [Sink(expected, start=threading.Event())]
    while len(sinks) < count:
        sinks.append(Sink(expected, start=sinks[-1].done))
    return sinks


def post_with_curl(folder: pathlib.Path, requests: list[tuple[bytes, bytes]]) -> float:
    """Microseconds a request. curl reads the files before its first, so that is not counted."""
    with Sink(len(requests)) as sink:
        transfers = []
        for number, (head, body) in enumerate(requests):
            (folder / str(number)).write_bytes(body)
            headers = [f'header = "{line}"' for line in head.decode().split("\r\n")[1:]
                       if not line.startswith(("Host:", "Content-Length:"))]
            transfers.append("\n".join([f'url = "{sink.url}"', f'data-binary = "@{number}"',
                                        'header = "Expect:"', *headers]))
        result = subprocess.run(["curl", "-q", "-sS", "--config", "-"], cwd=folder, text=True,
                                input="\nnext\n".join(transfers), capture_output=True, timeout=120,
                                env={"PATH": os.defpath})
    if result.returncode or sink.count != len(requests):
        raise RunFailed(f"curl posted {sink.count} of {len(requests)} bodies: {result.stderr}")
    return sink.seconds / (len(requests) - 1) * 1e6


def drain(bench: Bench) -> Iterator[Row]:
    entry, few = record_entry(bench), bench.scaled(1000, least=20)
    folder = pathlib.Path(tempfile.mkdtemp(dir=bench.scratch))
    recorder = Sink(few, keep=True)
    send_backlogs(bench, entry, [recorder])
    rounds = [(post_with_curl(folder, recorder.requests), send_backlogs(bench, entry, [Sink(few)]),
               send_backlogs(bench, entry, sinks_in_turn(10, few)),
               send_backlogs(bench, entry, sinks_in_turn(1, 10 * few)))
              for _ in range(bench.scaled(7))]

    def row(name: str, unit: str, values: list[float], digits: int = 2,
            at_most: float | None = None, at_least: float | None = None) -> Row:
        return Row(name, unit, {"rumprof": median(values)}, at_most, at_least, digits)

    first = row(f"{few:,} entries: time for each", "us", [one[0] for _, one, _, _ in rounds], 0)
    first.figures["floor"] = median([curl for curl, *_ in rounds])
    first.detail = f"the floor is curl; an entry has {len(entry):,} bytes"
    yield first
    yield row("rate against curl's", "times", [curl / one[0] for curl, one, _, _ in rounds],
              at_least=0.12)
    yield row(f"ten backlogs of {few:,} in turn: time for each", "us",
              [ten[0] for *_, ten, _ in rounds], 0)
    yield row(f"{10 * few:,} entries: time for each", "us", [large[0] for *_, large in rounds], 0)
    yield row("time for each, with ten times the entries", "times",
              [large[0] / ten[0] for *_, ten, large in rounds], at_most=1.1)
    yield row(f"{few:,} entries: peak memory", "MB", [ten[1] for *_, ten, _ in rounds], 1)
    yield row("peak memory, with ten times the entries", "times",
              [large[1] / ten[1] for *_, ten, large in rounds], at_most=1.05)


def wakeups(bench: Bench) -> Iterator[Row]:
    entry, count = record_entry(bench), bench.scaled(10000)
    spools = {"idle": make_backlog(bench, entry, 0),
              f"offline with {count:,} entries": make_backlog(bench, entry, count)}
    with contextlib.ExitStack() as stack:
        refusing = stack.enter_context(socket.socket())
        refusing.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{refusing.getsockname()[1]}/api/v2/profile"
        runs = [stack.enter_context(start_service(bench, spool, url)) for spool in spools.values()]

        def count_after(seconds: float) -> list[int]:
            time.sleep(seconds)
            return [status_sum(run, "task/*/status", "voluntary_ctxt_switches") for run in runs]

        seconds = bench.scaled(20)
        before, after = count_after(bench.scaled(3)), count_after(seconds)
    for name, first, last in zip(spools, before, after):
        yield Row(f"{name}: wake-ups", "a second", {"rumprof": Figure((last - first) / seconds)},
                  at_most=1)

"""`rumprof intake` under 50 clients at once, what it holds after `kill -9`, and a large page."""

import contextlib
import http.client
import json
import os
import pathlib
import selectors
import socket
import tempfile
import time
import urllib.parse
import zlib
from collections.abc import Iterator

from figures import Figure, Row, median
from harness import BARE, Bench, Run, RunFailed
from reading import THREADS, write_profile
from sink import Sink
from uploading import record_entry, send_backlogs, status_sum

CLIENTS = 50
PAGE_UPLOADS, PAGE_TICKS = 600, 125


class Intake:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.peak_mb = 0.0
        deadline = time.monotonic() + 60
        while "\n" not in (printed := (run.folder / "stdout").read_text()):
            if run.process.poll() is not None or time.monotonic() > deadline:
                raise run.failure("did not start")
            time.sleep(0.01)
        self.port = urllib.parse.urlsplit(printed.split()[0]).port or 0

    def get(self, path: str) -> bytes:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 600)) as link:
            link.request("GET", path)
            return link.getresponse().read()

    def whole_keys(self, body: bytes) -> set[str]:
        """Those of the uploads whose request can be read back, and is the one that was sent."""
        keys, path = set(), "/api/v1/uploads?limit=1000"
        while path:
            page = json.loads(self.get(path))
            keys |= {upload["idempotency_key"] for upload in page["uploads"]
                     if self.get(f"/api/v1/uploads/{upload['id']}/request.http").endswith(body)}
            path = page["next"]
        return keys


def start(bench: Bench, data: pathlib.Path) -> Run:
    return Run(bench, BARE, [bench.build / "rumprof", "intake", "--listen", "127.0.0.1:0",
                             "--data", data])


def upload_until_killed(intake: Intake, content_type: str, body: bytes,
                        count: int) -> tuple[list[str], float]:
    """The acknowledged keys, and the uploads a second. Every client is busy at the kill."""
    acknowledged: list[str] = []
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as stack:
        def send(link: socket.socket, key: str) -> None:
            link.sendall(f"POST /api/v2/profile HTTP/1.1\r\nHost: 127.0.0.1\r\n{content_type}\r\n"
                         f"DD-IDEMPOTENCY-KEY: {key}\r\nContent-Length: {len(body)}\r\n\r\n"
                         .encode() + body)
            selector.register(link, selectors.EVENT_READ, (key, bytearray()))

        started = time.monotonic()
        for client in range(CLIENTS):
            send(stack.enter_context(socket.create_connection(("127.0.0.1", intake.port), 60)),
                 f"first-{client}")
        while len(acknowledged) < count:
            if not (ready := selector.select(60)):
                raise intake.run.failure("gave no answer in 60 s")
            for event, _ in ready:
                link, (key, answer) = event.fileobj, event.data
                assert isinstance(link, socket.socket)
                answer += (piece := link.recv(65536))
                if piece and not answer.partition(b"\r\n\r\n")[2].endswith(b"\n"):
                    continue
                if not piece or not answer.startswith(b"HTTP/1.1 202 "):
                    raise RunFailed(f"the intake answered {bytes(answer[-200:])!r}")
                acknowledged.append(key)
                selector.unregister(link)
                send(link, str(len(acknowledged)))
        rate = len(acknowledged) / (time.monotonic() - started)
        intake.peak_mb = status_sum(intake.run, "status", "VmHWM") * 1024 / 1e6
        intake.run.process.kill()
        intake.run.process.wait()
    return acknowledged, rate


def floor_rate(folder: pathlib.Path, body: bytes, count: int) -> float:
    """The least that any intake does: inflate the profile, append the body to a file, and sync."""
    profile = body[body.index(b"\x1f\x8b\x08"):]
    with open(folder / "floor", "wb", buffering=0) as file:
        started = time.monotonic()
        for _ in range(count):
            zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(profile)
            file.write(body)
            os.fdatasync(file.fileno())
        return count / (time.monotonic() - started)


def large_page(bench: Bench) -> Iterator[Row]:
    uploads, profile = bench.scaled(PAGE_UPLOADS, least=2), bench.scratch / "uploaded.pprof"
    write_profile(profile, PAGE_TICKS)
    with tempfile.TemporaryDirectory(dir=bench.scratch) as name:
        with start(bench, pathlib.Path(name)) as run:
            endpoint = f"http://127.0.0.1:{Intake(run).port}/api/v2/profile"
            with Run(bench, BARE, [bench.build / "rumprof", "send", profile, "--repeat", uploads,
                                   "--service", "shop", "--endpoint", endpoint]) as sender:
                sender.wait(timeout_s=600)
        with start(bench, pathlib.Path(name)) as run:
            page = Intake(run).get("/api/v1/page.json")
            peak_mb = status_sum(run, "status", "VmHWM") * 1024 / 1e6
    if (found := page.count(b'"samples":[')) != uploads:
        raise RunFailed(f"the page has {found} of {uploads} uploads: {page[:200]!r}")
    yield Row(f"the page of {uploads} uploads: peak memory", "MB", {"rumprof": Figure(peak_mb)},
              at_most=200, digits=0, detail=f"each has {PAGE_TICKS * THREADS:,} samples")
    yield Row("that memory against the size of the page's data", "times",
              {"rumprof": Figure(peak_mb * 1e6 / len(page))},
              detail=f"which is {len(page) / 1e6:.0f} MB")


def intake(bench: Bench) -> Iterator[Row]:
    recorder = Sink(2, keep=True)
    send_backlogs(bench, record_entry(bench), [recorder])
    head, body = recorder.requests[0]
    content_type = next(line for line in head.decode().split("\r\n")
                        if line.startswith("Content-Type:"))
    count = bench.scaled(1000, least=2 * CLIENTS)
    floors, rates, peaks, acknowledged, lost = [], [], [], 0, 0
    for _ in range(bench.scaled(6)):
        with tempfile.TemporaryDirectory(dir=bench.scratch) as name:
            folder = pathlib.Path(name)
            floors.append(floor_rate(folder, body, count))
            with start(bench, folder) as run:
                loaded = Intake(run)
                keys, rate = upload_until_killed(loaded, content_type, body, count)
            with start(bench, folder) as run:
                lost += len(set(keys) - Intake(run).whole_keys(body))
        acknowledged += len(keys)
        rates.append(rate)
        peaks.append(loaded.peak_mb)
    yield Row(f"{CLIENTS} clients: uploads validated and synced", "a second",
              {"rumprof": median(rates), "floor": median(floors)}, digits=0,
              detail=f"the floor inflates, appends and syncs each; one has {len(body):,} bytes")
    yield Row("rate against the floor's", "times",
              {"rumprof": median([rate / floor for rate, floor in zip(rates, floors)])},
              at_least=0.25)
    yield Row(f"{CLIENTS} clients: peak memory", "MB", {"rumprof": median(peaks)}, digits=1)
    yield Row("acknowledged, but missing after kill -9", "uploads", {"rumprof": Figure(lost)},
              at_most=0, digits=0, detail=f"of {acknowledged:,}")
    yield from large_page(bench)

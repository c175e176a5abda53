"""Starts the server that PYROSCOPE names, once with each of its two storage engines."""

import contextlib
import fcntl
import http.client
import json
import os
import socket
import struct
import subprocess
import time

import pytest

from support.sandbox import Sandbox, wait_until

ADDRESS = "127.0.0.1:4040"  # nobody else is in the namespace
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
STORAGES = {"v2": ["-architecture.storage=v2"],
            "v1": ["-architecture.storage=v1", "-write-path=ingester",
                   "-enable-query-backend=false"]}
OPTIONS = [
    "-usage-stats.enabled=false", "-self-profiling.disable-push=true",
    *(f"-{part}.min-ready-duration=0s" for part in ["ingester", "segment-writer", "metastore"]),
    # Each part would look for an interface other than loopback.
    *(f"-{address}=127.0.0.1" for address in [
        "memberlist.advertise-addr", "ingester.lifecycler.addr", "segment-writer.lifecycler.addr",
        "query-frontend.instance-addr", "compactor.ring.instance-addr",
        "distributor.ring.instance-addr", "overrides-exporter.ring.instance-addr",
        "query-scheduler.ring.instance-addr", "store-gateway.sharding-ring.instance-addr"])]


class Pyroscope:
    ingest = f"http://{ADDRESS}/ingest"

    def __init__(self, storage):
        self.storage = storage

    def ask(self, path, body=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection(ADDRESS, timeout=120)) as link:
            link.request("GET" if body is None else "POST", path, body, headers or {})
            answer = link.getresponse()
            return answer.status, answer.read()

    def query(self, method, **request):
        now_ms = time.time_ns() // 10**6
        body = json.dumps({"start": now_ms - 3_600_000, "end": now_ms + 60_000} | request)
        status, answer = self.ask(f"/querier.v1.QuerierService/{method}", body,
                                  {"Content-Type": "application/json"})
        assert status == 200, answer
        return json.loads(answer)

    def series(self, service):
        answer = self.query("Series", matchers=[f'{{service_name="{service}"}}'])
        return [{pair["name"]: pair["value"] for pair in series["labels"]}
                for series in answer.get("labelsSet", [])]

    def totals(self, service):
        """By profile type, as its flame graph shows them."""
        kinds = {series["__profile_type__"] for series in self.series(service)}
        return {kind: int(self.query("SelectMergeStacktraces", profileTypeID=kind,
                                     labelSelector=f'{{service_name="{service}"}}')
                          ["flamegraph"].get("total", 0)) for kind in kinds}


@pytest.fixture(scope="session")
def executable():
    if not os.environ.get("PYROSCOPE") or [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("run `make test-pyroscope PYROSCOPE=PATH`, which leaves the server only "
                    "loopback", 2)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    return os.environ["PYROSCOPE"]


@pytest.fixture(scope="session", params=STORAGES)
def server(request, executable):
    with Sandbox() as box, open(box.folder / "log", "w") as log:
        process = box.start(executable, *OPTIONS, *STORAGES[request.param], stdout=log,
                            stderr=subprocess.STDOUT)
        pyroscope = Pyroscope(request.param)

        def is_ready():
            assert process.poll() is None, (box.folder / "log").read_text()[-3000:]
            time.sleep(0.5)
            with contextlib.suppress(ConnectionError):
                return pyroscope.ask("/ready")[0] == 200

        wait_until(is_ready, 180)
        yield pyroscope

"""What a real Pyroscope answers to a query equals what was uploaded."""

import collections
import time

from support import pprof, programs, push
from support.fixtures import NAMES, expected_totals, write_fixtures
from support.intake import Intake
from support.outbox import add_entry, drain, make_profile
from support.sandbox import wait_until

WALL = "wall:wall:nanoseconds:wall:nanoseconds"
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
PYROSCOPE = ["--protocol", "pyroscope"]


def assert_totals(server, service, wall_ns, cpu_ns):
    found, series = server.totals(service), server.series(service)
    print(f"\n{server.storage} {service}: sent wall {wall_ns} and CPU {cpu_ns}; found {found} "
          f"in {len(series)} series")
    assert found == {WALL: wall_ns, CPU: cpu_ns}
    return series


def test_the_fixtures(sandbox, server):
    folder = write_fixtures(sandbox)
    result = sandbox.rumprof("send", folder, "--fresh", "--endpoint", server.ingest, *PYROSCOPE)
    assert result.returncode == 0, result.stderr
    totals = collections.Counter()
    for name in NAMES:
        totals.update(expected_totals(folder / name)["total"])
    assert_totals(server, "shop", totals[pprof.WALL], totals[pprof.CPU])


def test_a_run_with_fifty_threads(sandbox, server):
    saved, result = sandbox.profile(programs.build("numbered_threads.c"), options=[
        "--endpoint", server.ingest, *PYROSCOPE, "--service", "run"])
    assert "not uploaded" not in result.stderr
    # The saved one also has the CPU time that no window holds.
    series = assert_totals(server, "run", saved.total(pprof.WALL),
                           saved.total(pprof.CPU) - saved.totals.get("outside_cpu_ns", 0))
    assert "worker-N" in {labels.get("thread_name") for labels in series} and len(series) <= 12


def test_a_profile_in_several_parts(sandbox, server):
    add_entry(sandbox, make_profile(16001), ["service:large"])
    drain(sandbox, server.ingest, *PYROSCOPE, timeout=300)
    assert_totals(server, "large", 16001 * 16002 // 2, 16001)


def test_processes_that_start_in_the_same_millisecond(sandbox, server):
    start_ns = time.time_ns() // 10**6 * 10**6
    for number in range(1, 5):
        add_entry(sandbox, make_profile(start_ns=start_ns + number), ["service:forked"],
                  start_ns + number)
    drain(sandbox, server.ingest, *PYROSCOPE)
    assert_totals(server, "forked", 4, 4)


def test_an_upload_whose_answer_was_lost_counts_once(sandbox, server):
    def forward(request):
        assert server.ask(request.path, request.body)[0] == 200
        return 200 if request.body in (earlier.body for earlier in proxy.requests) else 504

    add_entry(sandbox, make_profile(3), ["service:retried"])
    with Intake(then=forward) as proxy:
        drain(sandbox, proxy.base + "/ingest", *PYROSCOPE)
    assert [request.answer for request in proxy.requests] == [504, 200] * 2
    print("\nat first:", server.totals("retried"))
    began = time.monotonic()

    def counts_once():
        # The v2 storage drops the copy when it compacts, for which it waits for more uploads.
        filler = push.as_protobuf(({"__name__": "wall"}, [push.plain_profile()]))
        assert server.ask(push.PATH, filler, push.PROTOBUF)[0] == 200
        return server.totals("retried") == {WALL: 6, CPU: 3}

    wait_until(counts_once, 240)
    print(f"counted once after {time.monotonic() - began:.0f} s")


def test_the_local_intake_is_tested_with_requests_that_pyroscope_judges_alike(server):
    series = push.LABELS | {"service_name": "pushed"}
    for write, headers in (push.as_json, push.JSON), (push.as_protobuf, push.PROTOBUF):
        assert server.ask(push.PATH, write((series, [push.plain_profile()])), headers)[0] == 200
    refusals = push.refusals()
    assert [server.ask(push.PATH, body, headers)[0] for _, body, headers in refusals] == [
        status for status, _, _ in refusals]

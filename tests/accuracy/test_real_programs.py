"""Debian's own programs, profiled by rumprof and read by `go tool pprof`."""

import os
import re

import pytest

from support import hosts, pprof, quiet
from support.chains import assert_rooted
from support.pprof import CPU, WALL
from support.sandbox import ROOT, Sandbox, wait_until

# Debian strips `main` from most programs; libc's caller of it has a name.
ROOTS = r"^(main|__libc_start_main.*|start_thread|_*clone3?|_start)$"

QUERY = """
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1500000)
SELECT count(DISTINCT hex(n * 7919 % 1000003)) FROM numbers;
"""

SCRIPT = """
import time, zlib
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
for work in lambda: fibonacci(20), lambda: zlib.compress(bytes(100000)):
    end = time.process_time() + 0.7
    while time.process_time() < end:
        work()
"""


def go_tool_pprof(sandbox, kind, *options):
    result = sandbox.run("go", "tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none",
                         f"-sample_index={kind}", *options, "profile.pprof")
    assert result.returncode == 0, result.stderr
    return result.stdout


def share(sandbox, kind, functions):
    """The share of all time that pprof finds under functions that match."""
    report = go_tool_pprof(sandbox, kind, f"-focus={functions}")
    return float(re.search(r"accounting for \S+, ([\d.]+)% of", report)[1]) / 100


@pytest.mark.parametrize("command, least_shares", [
    (["sqlite3", ":memory:", QUERY], {"^sqlite3_step$": 0.9, "^sqlite3VdbeExec$": 0.9}),
    (["/usr/bin/python3", "-c", SCRIPT], {"^_PyEval_EvalFrameDefault$": 0.9, "^deflate$": 0.2}),
], ids=["sqlite3", "python3"])
def test_a_busy_program(sandbox, command, least_shares):
    profile, _ = quiet.run(sandbox.profile, *command)
    assert_rooted(hosts.OUTSIDE, profile)
    for kind in WALL, CPU:
        for functions, least in {ROOTS: 0.99, **least_shares}.items():
            assert share(sandbox, kind, functions) >= least, profile.describe(kind)


def profile_redis(sandbox, pipeline, requests):
    socket = sandbox.folder / "redis.sock"
    server = sandbox.start(sandbox.cli, "run", "--cpu-time", "-o", "profile.pprof", "--",
                           "redis-server", "--port", "0", "--unixsocket", socket, "--save", "",
                           env=sandbox.keeping_windows())
    wait_until(socket.exists)
    load = sandbox.run("redis-benchmark", "-s", socket, "-t", "set,get,lpush", "-P", pipeline,
                       "-n", requests, "-q")
    assert load.returncode == 0, load.stderr
    server.terminate()
    output, errors = server.communicate(timeout=60)
    assert server.returncode == 0, errors
    assert output.count("Received SIGTERM") == 1
    return pprof.read(sandbox.folder / "profile.pprof")


def test_redis_under_load(sandbox):
    # Deep pipelines give it long bursts, which ticks cannot miss.
    profile = quiet.run(profile_redis, sandbox, pipeline=1000, requests=3000000)
    assert_rooted(hosts.OUTSIDE, profile)
    for kind in WALL, CPU:
        assert share(sandbox, kind, ROOTS) >= 0.99, profile.describe(kind)
        assert share(sandbox, kind, "^processCommand$") > 0, profile.describe(kind)
    assert share(sandbox, CPU, "^aeMain$") >= 0.9, profile.describe(CPU)
    # The background threads wait all the time, and compute nothing.
    assert share(sandbox, WALL, "^bioProcessBackgroundJobs$") >= 0.4, profile.describe(WALL)
    assert profile.share(CPU, "bioProcessBackgroundJobs") < 0.02


def profile_crowded_redis():
    with Sandbox(setting=ROOT) as sandbox:
        if not sandbox.allows_perf:
            pytest.skip("this machine refuses perf")
        for _ in os.sched_getaffinity(0):
            sandbox.start("sh", "-c", "while :; do :; done")
        return profile_redis(sandbox, pipeline=16, requests=600000)


@pytest.mark.root
def test_redis_on_a_crowded_machine(record_property):
    """Its bursts are short, and the scheduler starts many of them just after a tick.

    What is lost depends on the one moment at which perf takes over, so a run is a single trial.
    """
    profiles = [profile_crowded_redis() for _ in range(3)]
    lost = [each.where(lambda sample: sample.stack[0].startswith("[")).total(CPU)
            for each in profiles]
    share = sum(lost) / sum(each.total(CPU) for each in profiles)
    record_property("share", f"{share:.1%} of CPU time has no stack")
    assert share < 0.05, profiles[lost.index(max(lost))].describe(CPU)

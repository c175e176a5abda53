"""Programs that keep SIGURG for themselves, sampled where perf is refused."""

import collections
import itertools
import json
import os
import pathlib
import signal

import pytest

from support import hosts, programs, quiet
from support.modes import HZ, Mode, modes_of
from support.pprof import CPU
from support.sandbox import DOCKER, FILTERED, NOBODY, ROOT, Sandbox, wait_until
from support.shares import Shares, count_running_samples

# Of a query in PostgreSQL. Each is exported, and none calls another. The wait for the next query is
# left out: much of its CPU time passes in the scheduler, where no tick lands.
STEPS = ["pg_parse_query", "pg_analyze_and_rewrite_fixedparams", "pg_plan_queries", "PortalRun",
         "secure_write"]
# Two clients wait for each other's rows, and a backend wakes another with SIGURG.
LOAD = '"$0" --initialize --quiet && "$0" --client 2 --time 7'


def assert_has_stacks(profile):
    with_stack = profile.where(lambda sample: not sample.stack[0].startswith("[")).total(CPU)
    assert with_stack > 0.95 * profile.total(CPU), profile.describe(CPU)
    return with_stack / profile.total(CPU)


@pytest.mark.root
def test_a_latch(record_property):
    """The two settings run side by side and share a verdict, which halves the time."""
    shares = Shares(CPU, tolerance=0.02)
    with modes_of([Mode(hosts.OUTSIDE, setting) for setting in (FILTERED, DOCKER)]) as modes:
        while not shares.is_decided():
            for run in quiet.run(modes.run, programs.build("shapes.c"), "latch", 6).values():
                truth = json.loads(run.stdout)["functions"]
                assert_has_stacks(run.profile)
                shares.add({name: times["cpu_ns"] for name, times in truth.items()},
                           {name: run.profile.total(CPU, name) for name in truth},
                           count_running_samples(run.profile))
    record_property("shares", str(shares))
    shares.check()


def postgres_tool(name):
    return max(pathlib.Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


def profile_postgres(sandbox, data, perf_sandbox):
    """One run of a server that has only a socket in `data`, with perf beside rumprof."""
    as_owner = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    server = hosts.start(sandbox, hosts.OUTSIDE, *as_owner * (sandbox.setting == DOCKER),
                         postgres_tool("postgres"), "-D", data, "-k", data, "-h", "", "-F",
                         options=["--hz", HZ])
    state = data / "postmaster.pid"
    wait_until(lambda: state.exists() and "ready" in state.read_text())
    postmaster = int(state.read_text().split()[0])
    load = perf_sandbox.run(
        "perf", "record", "--event=cpu-clock", "--freq=499", "--call-graph=dwarf", "--no-buildid",
        "--no-bpf-event", "--output=perf.data", f"--pid={postmaster}", "--",
        "sh", "-c", LOAD, postgres_tool("pgbench"),
        env={"PGHOST": data, "PGUSER": "test", "PGDATABASE": "postgres"})
    os.kill(postmaster, signal.SIGINT)
    run = hosts.finish(sandbox, server)
    assert load.returncode == 0 and "tps = " in load.stdout, load.stderr + run.stderr
    return run.profile


def count_perfs_samples(sandbox):
    result = sandbox.run("perf", "script", "--input=perf.data", "--fields=ip,sym", "--no-inline")
    assert result.returncode == 0, result.stderr
    return collections.Counter(step for sample in result.stdout.split("\n\n")
                               for step in set(sample.split()).intersection(STEPS))


@pytest.mark.root
def test_postgres_under_pgbench(record_property):
    """Both sides are estimates here, and 3 points would take half a minute to decide."""
    shares = Shares(CPU, tolerance=0.05)
    with (Sandbox(setting=FILTERED) as filtered, Sandbox(setting=DOCKER) as docker,
          Sandbox(setting=ROOT) as perf_sandbox):
        if not perf_sandbox.allows_perf:
            pytest.skip("this machine refuses perf")
        # The server is never root, and has to reach the stub.
        docker.folder.chmod(0o755)
        docker.cli = docker.copy_products("products") / "rumprof"
        data = filtered.home / "data"
        made = filtered.run(postgres_tool("initdb"), "--no-sync", "--username=test", data)
        assert made.returncode == 0, made.stderr
        for done, sandbox in enumerate(itertools.cycle([filtered, docker])):
            if done >= 2 and shares.is_decided():
                break
            profile = quiet.run(profile_postgres, sandbox, data, perf_sandbox)
            record_property("stacks", f"{assert_has_stacks(profile):.1%} of CPU time has a stack")
            perfs = count_perfs_samples(perf_sandbox)
            ours = {step: count_running_samples(profile.where(lambda s: step in s.stack))
                    for step in STEPS}
            # The difference of two estimates is as unsure as one from this many samples.
            count = round(1 / (1 / perfs.total() + 1 / sum(ours.values())))
            shares.add({step: perfs[step] for step in STEPS},
                       {step: profile.total(CPU, step) for step in STEPS}, count)
    record_property("shares", str(shares))
    shares.check()

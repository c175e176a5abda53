"""With perf as the source, the shares of CPU time agree with what the program measured."""

import json

import pytest

from support import hosts, programs, quiet
from support.modes import HZ
from support.pprof import CPU
from support.shares import Shares, count_running_samples

RUN_SECONDS = 5


def judge(sandbox, record_property, run_once):
    if not sandbox.allows_perf:
        pytest.skip("this machine refuses perf")
    shares = Shares(CPU)
    while not shares.is_decided():
        profile, output = quiet.run(run_once)
        assert profile.comment_values("source") == ["perf"]
        # A sleep's CPU time is all the kernel's, which an ordinary user's perf may not see.
        functions = json.loads(output)["functions"]
        truth = {name: times["cpu_ns"] for name, times in functions.items() if name != "rest"}
        shares.add(truth, {name: profile.total(CPU, name) for name in truth},
                   count_running_samples(profile))
    record_property("shares", str(shares))
    shares.check()


@pytest.mark.parametrize("scenario", ["busy", "frames"])
def test_shares_of_cpu_time(user_sandbox, record_property, scenario):
    def run_once():
        profile, result = user_sandbox.profile(programs.build("truth.c"), scenario, RUN_SECONDS,
                                               options=["--sampler", "perf", "--hz", 4 * HZ])
        return profile, result.stdout
    judge(user_sandbox, record_property, run_once)


def test_a_host_that_links_the_sdk_and_reads_sigurg_itself(user_sandbox, record_property):
    """It starts with the signal blocked, since at this rate the first tick may precede `main`."""
    def run_once():
        run = hosts.run(user_sandbox, hosts.UNWRAPPED, programs.build("shapes.c"), "latch", 3,
                        options=["--hz", 4 * HZ], launcher=["env", "--block-signal=URG"])
        assert run.profile.share(CPU, "main") > 0.9, run.profile.describe(CPU)
        return run.profile, run.stdout
    judge(user_sandbox, record_property, run_once)

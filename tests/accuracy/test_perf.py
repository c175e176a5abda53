"""With perf as the source, the shares of CPU time agree with what the program measured."""

import json

import pytest

from support import programs, quiet
from support.modes import HZ
from support.pprof import CPU
from support.shares import Shares, count_running_samples

RUN_SECONDS = 5


@pytest.mark.parametrize("scenario", ["busy", "frames"])
def test_shares_of_cpu_time(user_sandbox, record_property, scenario):
    if not user_sandbox.allows_perf:
        pytest.skip("this machine refuses perf")
    shares = Shares(CPU)
    while not shares.is_decided():
        profile, result = quiet.run(user_sandbox.profile, programs.build("truth.c"), scenario,
                                    RUN_SECONDS, options=["--sampler", "perf", "--hz", 4 * HZ])
        assert profile.comment_values("source") == ["perf"]
        # A sleep's CPU time is all the kernel's, which an ordinary user's perf may not see.
        functions = json.loads(result.stdout)["functions"]
        truth = {name: times["cpu_ns"] for name, times in functions.items() if name != "rest"}
        shares.add(truth, {name: profile.total(CPU, name) for name in truth},
                   count_running_samples(profile))
    record_property("shares", str(shares))
    shares.check()

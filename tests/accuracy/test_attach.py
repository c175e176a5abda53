"""`rumprof attach` gives the true shares of a static program that is already running."""

import json

import pytest

from support import programs, quiet
from support.attaching import attach, detach, need_perf
from support.modes import HZ
from support.pprof import CPU, WALL
from support.shares import Shares, count_running_samples, count_ticks

RUN_SECONDS = 5


def profile_running_program(sandbox, scenario):
    """The program repeats one short cycle, so the moments before rumprof came change no share."""
    target = sandbox.start(programs.build("truth.c", "-static"), scenario, RUN_SECONDS)
    rumprof = attach(sandbox, target.pid, "--hz", HZ)
    truth = json.loads(target.communicate()[0])
    return detach(sandbox, rumprof, None)[0], truth


@pytest.mark.parametrize("scenario", ["busy", "bursts"])
def test_the_shares_of_a_running_static_program(user_sandbox, record_property, scenario):
    need_perf(user_sandbox)
    # A sleep's CPU time is the kernel's, which perf does not show to an ordinary user.
    shares = {WALL: Shares(WALL), CPU: Shares(CPU, may_be_zero=["rest"])}
    while not all(each.is_decided() for each in shares.values()):
        profile, truth = quiet.run(profile_running_program, user_sandbox, scenario)
        assert truth["interrupted_calls"] == 0
        for kind, key, count in [(WALL, "wall_ns", count_ticks),
                                 (CPU, "cpu_ns", count_running_samples)]:
            shares[kind].add({name: times[key] for name, times in truth["functions"].items()},
                             {name: profile.total(kind, name) for name in truth["functions"]},
                             count(profile))
    for each in shares.values():
        record_property("shares", str(each))
        each.check()

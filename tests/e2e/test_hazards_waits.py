"""Sampling leaves a host's waits, errno and clocks alone."""

import pytest

from support import hosts, pprof
from support.hazards import build, has_note


def test_no_kind_of_wait_is_interrupted_shortened_or_restarted(host):
    run = host.same(build("waits.c"), "every_kind")
    assert run.profile.total(pprof.WALL, "wait_for_timeout") > 0
    assert not has_note(run, "io_uring")


def test_the_profile_warns_of_the_one_wait_that_can_be_interrupted(sandbox):
    command = build("waits.c"), "wait_in_io_uring"
    if "has io_uring: 0" in hosts.run(sandbox, hosts.BARE, *command).stdout:
        pytest.skip("this machine refuses io_uring")
    assert has_note(hosts.run(sandbox, hosts.PRELOADED, *command), "io_uring_enter")


def test_errno_never_changes(host):
    host.same(build("waits.c"), "watch_errno", sampled="watch_errno")


def test_clock_sees_every_short_spin(host):
    host.same(build("waits.c"), "time_short_spins")


def test_a_host_that_relies_on_eintr_never_misses_one(host):
    assert "missed 0\n" in host.same(build("waits.c"), "rely_on_eintr").stdout

"""Rare ways in which a host and the sampler can meet."""

import signal

import pytest

from support import hosts, programs
from support.hazards import INSIDE, on
from support.pprof import CPU, WALL
from support.sandbox import DOCKER, USER

WRAPPED = [(hosts.OUTSIDE, USER), (hosts.PRELOADED, USER)]


def run(host, case, **options):
    return hosts.run(host.sandbox, host.mode, programs.build("hazards/corners.c"), case, **options)


@pytest.mark.parametrize("case, status", [("raw_exit", 7), ("killed_by_seccomp", -signal.SIGSYS)])
def test_a_last_thread_that_bypasses_libc_keeps_its_status(host, case, status):
    host.bare(programs.build("hazards/corners.c"), case, status=status)
    assert run(host, case, status=status).profile.total(WALL, "usleep") > 0


def assert_sees_the_same(host, case, function):
    result = host.same(programs.build("hazards/corners.c"), case, sampled=function,
                       options=["--hz", "250"])
    assert result.profile.total(CPU, function) > 0.1e9


@on(*WRAPPED, (hosts.OUTSIDE, DOCKER))
@pytest.mark.parametrize("case, function", [
    ("guard_page_in_the_stack", "spin"), ("held_again_and_again", "spin"),
    ("suspended", "sigsuspend"), ("waits_with_masks", "waits_with_masks")])
def test_the_host_sees_what_it_would_alone(host, case, function):
    assert_sees_the_same(host, case, function)


@on((hosts.OUTSIDE, USER), *INSIDE)
def test_a_signal_that_the_host_ignores_ends_no_wait(host):
    assert_sees_the_same(host, "ignored_signals", "spin")


@on(*WRAPPED)
def test_a_thread_that_lingers_after_its_end_is_counted_once(host):
    profile = run(host, "slow_destructor").profile
    assert 0.3e9 < profile.total(CPU) < 0.4e9, profile.describe(CPU)


@on((hosts.UNWRAPPED, USER))
def test_the_host_is_not_blamed_for_the_signals_that_the_services_threads_block(host):
    profile = run(host, "busy_service").profile
    assert profile.notes == []


@on(*WRAPPED)
def test_a_brief_wake_among_many_still_threads_is_noticed(host):
    profile = run(host, "move_among_the_parked").profile
    assert profile.total(WALL, "wait_again") > 1.5e9

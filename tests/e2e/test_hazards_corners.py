"""Rare ways in which a host and the sampler can meet."""

import signal

import pytest

from support import hosts, programs
from support.pprof import CPU, WALL


def run(sandbox, mode, case, **options):
    return hosts.run(sandbox, mode, programs.build("hazards/corners.c"), case, **options)


@pytest.mark.parametrize("mode", hosts.MODES)
@pytest.mark.parametrize("case, status", [("raw_exit", 7), ("killed_by_seccomp", -signal.SIGSYS)])
def test_a_last_thread_that_bypasses_libc_keeps_its_status(either_sandbox, mode, case, status):
    result = run(either_sandbox, mode, case, status=status)
    assert mode == hosts.BARE or result.profile.total(WALL, "usleep") > 0


@pytest.mark.parametrize("case, mode, function", [
    ("guard_page_in_the_stack", hosts.PRELOADED, "spin"),
    ("held_again_and_again", hosts.PRELOADED, "spin"),
    ("suspended", hosts.PRELOADED, "sigsuspend"),
    ("waits_with_masks", hosts.PRELOADED, "waits_with_masks"),
    ("ignored_signals", hosts.PRELOADED, "spin"),
    ("ignored_signals", hosts.UNWRAPPED, "spin")])
def test_the_host_sees_what_it_would_alone(sandbox, case, mode, function):
    result = run(sandbox, mode, case, options=["--hz", "250"])
    assert result.stdout == run(sandbox, hosts.BARE, case).stdout
    assert result.profile.total(CPU, function) > 0.1e9


def test_a_thread_that_lingers_after_its_end_is_counted_once(sandbox):
    profile = run(sandbox, hosts.PRELOADED, "slow_destructor").profile
    assert 0.3e9 < profile.total(CPU) < 0.4e9, profile.describe(CPU)


def test_the_host_is_not_blamed_for_the_signals_that_the_services_threads_block(sandbox):
    profile = run(sandbox, hosts.UNWRAPPED, "busy_service").profile
    assert profile.notes == []


def test_a_brief_wake_among_many_still_threads_is_noticed(sandbox):
    profile = run(sandbox, hosts.PRELOADED, "move_among_the_parked").profile
    assert profile.total(WALL, "wait_again") > 1.5e9

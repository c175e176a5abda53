"""Sampling leaves a host's waits, errno and clocks alone."""

import pytest

from support import hosts, pprof
from support.hazards import (EVERY_HOST, INSIDE, OUTSIDE, PERF, assert_sampled_by_perf_alone, build,
                             has_note, on)
from support.sandbox import FILTERED


@on(*EVERY_HOST, *PERF)
def test_no_kind_of_wait_is_interrupted_shortened_or_restarted(host):
    run = host.same(build("waits.c"), "every_kind")
    assert run.profile.total(pprof.WALL, "wait_for_timeout") > 0
    assert not has_note(run, "io_uring")


def require_io_uring(host):
    if "has io_uring: 0" in host.bare(build("waits.c"), "wait_in_io_uring").stdout:
        pytest.skip("this machine refuses io_uring")


@on(*((mode, FILTERED) for mode in hosts.INSIDE))
def test_a_sampler_inside_leaves_a_thread_alone_once_it_was_seen_in_io_uring(host):
    require_io_uring(host)
    run = host.same(build("waits.c"), "work_between_io_uring_waits", "directly", sampled=None)
    assert run.profile.total(pprof.WALL, "times_out") > 0
    assert has_note(run, "io_uring"), run.profile.notes


@on(*INSIDE)
def test_a_parked_thread_loses_its_timer_to_io_uring_too(host):
    require_io_uring(host)
    host.same(build("waits.c"), "io_uring_in_a_crowd", "directly")


@on(*OUTSIDE)
@pytest.mark.parametrize("how", ["directly", "through_libc"])
def test_no_wait_in_io_uring_ends_early_once_the_thread_was_seen_there(host, how):
    require_io_uring(host)
    run = host.same(build("waits.c"), "work_between_io_uring_waits", how, sampled=None)
    assert run.profile.total(pprof.WALL, "times_out") > 0
    # Its price is the thread's timer.
    assert_sampled_by_perf_alone(host.sandbox, run, "work")
    assert host.sandbox.allows_perf or has_note(run, "io_uring"), run.profile.notes


def test_errno_never_changes(host):
    host.same(build("waits.c"), "watch_errno", sampled="watch_errno")


def test_clock_sees_every_short_spin(host):
    host.same(build("waits.c"), "time_short_spins")


@on(*EVERY_HOST, *PERF)
def test_a_host_that_relies_on_eintr_never_misses_one(host):
    assert "missed 0\n" in host.same(build("waits.c"), "rely_on_eintr").stdout

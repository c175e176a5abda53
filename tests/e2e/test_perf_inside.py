"""A sampler inside the host gives perf the threads that its timer fails, and harms no host."""

import pytest

from support import hosts, sdk
from support.hazards import (INSIDE, INSIDE_AS_ROOT, assert_sampled, build, has_note, on,
                             processes_in, require_user_namespaces)
from support.pprof import CPU
from support.sandbox import FILTERED, USER

UNWRAPPED = hosts.UNWRAPPED, USER


def untimed():
    return build("untimed.c", *sdk.HEADERS, *sdk.FROM_BUILD, "-lrumprof")


def run_with_perf(host, scenario, **options):
    if not host.sandbox.allows_perf:
        pytest.skip("this machine refuses perf")
    return host.profiled(untimed(), scenario, **options)


@on(*INSIDE, *INSIDE_AS_ROOT)
def test_a_child_has_none_of_its_parents_rings_and_gets_its_own(host):
    run = run_with_perf(host, "fork_with_a_ring")
    assert len(processes_in(run.profile, "work")) == 2, run.profile.describe(CPU)
    assert "perf" in run.profile.comment_values("source")


@on((hosts.PRELOADED, USER))
def test_perf_goes_on_after_a_pause_for_unshare(host):
    require_user_namespaces(host.sandbox)
    assert_sampled(run_with_perf(host, "unshare_with_a_ring"))


@on(*INSIDE)
def test_a_filter_that_comes_later_and_kills_for_perf_kills_nobody(host):
    run = run_with_perf(host, "forbid_perf_later")
    assert_sampled(run)
    assert run.profile.total(CPU, "[running: not sampled]") > 0 and has_note(run, "seccomp filter")


@on(*INSIDE)
def test_an_inherited_filter_that_kills_for_perf_kills_nobody(host):
    run = host.profiled(build("sandboxes.c"), "launch_without_debugging",
                        host.sandbox.copy(untimed()), "just_work")
    assert has_note(run, "block SIGURG") and has_note(run, "seccomp filter"), run.profile.notes


@on((hosts.UNWRAPPED, FILTERED))
def test_a_refusal_is_no_news_while_the_timer_serves(host):
    assert not has_note(host.same(build("limits.c"), "just_work"), "perf")


@on(UNWRAPPED)
def test_rings_take_an_eighth_of_the_memory_that_may_be_locked(host):
    run = run_with_perf(host, "crowd", launcher=["prlimit", f"--memlock={4 << 20}"])
    assert 0 < int(run.stdout.split()[0]) <= 512 << 10
    assert has_note(run, "ulimit -l"), run.profile.notes


@on(UNWRAPPED)
def test_a_sample_has_the_labels_of_its_own_moment(host):
    profile = run_with_perf(host, "change_labels", options=["--hz", "250"]).profile
    for job in "first", "second":
        assert set(sdk.under(profile, f"{job}_job").by_label(CPU, "job")) == {job}

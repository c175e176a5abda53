"""Hosts that a second thread, a signal or some more memory would break are left alone."""

import pytest

from support import hosts
from support.hazards import (INSIDE, OUTSIDE, PERF, assert_sampled, assert_sampled_by_perf_alone,
                             build, has_note, on, processes_in, require_user_namespaces)
from support.pprof import WALL
from support.sandbox import FILTERED, USER

# rumprof's threads, its signal witness and its observer.
OWN_TASKS = 8


@on(*OUTSIDE, *PERF)
@pytest.mark.parametrize("case", ["zygote", "sandbox", "locked", "handler"])
def test_a_fragile_program(host, case):
    host.same(build("fragile.c"), case)


def assert_lived_shut_in(host, run):
    """The price of the filter is the timer, and so the running stacks where perf is refused."""
    assert len(processes_in(run.profile, "rest_shut_in")) == 2, run.profile.describe()
    assert_sampled_by_perf_alone(host.sandbox, run, "work_shut_in")
    assert host.sandbox.allows_perf or has_note(run, "seccomp"), run.profile.notes


@on(*OUTSIDE)
@pytest.mark.parametrize("how", ["prctl", "syscall"])
def test_a_host_that_installs_a_filter_that_kills(host, how):
    assert_lived_shut_in(host, host.same(build("sandboxes.c"), "allow_little", how))


@on(*OUTSIDE)
def test_a_host_that_inherits_a_filter_that_kills(host):
    program = build("sandboxes.c")
    assert_lived_shut_in(host, host.same(program, "launch_without_profilers_calls", program,
                                         "go_on_with_a_child", sampled=None))


@on(*OUTSIDE)
def test_a_filter_around_rumprof_that_kills_for_perf_costs_no_stacks(host):
    program = build("sandboxes.c")
    run = host.profiled(program, "go_on_with_a_child",
                        launcher=[program, "launch_without_debugging"])
    assert len(processes_in(run.profile, "work_shut_in")) == 2, run.profile.describe()
    assert len(processes_in(run.profile, "rest_shut_in")) == 2, run.profile.describe()


def allocate_with_spare(host, spare_kib, **options):
    size = int(host.bare(build("limits.c"), "print_address_space").stdout.split()[0])
    host.same("prlimit", f"--as={size + spare_kib * 1024}", build("limits.c"),
              "allocate_a_mebibyte", **options)


@on(*OUTSIDE, *INSIDE)
def test_a_limit_on_addresses_with_4_mib_to_spare(host):
    allocate_with_spare(host, 4096)


@on(*INSIDE)
def test_a_sampler_inside_leaves_the_host_a_mebibyte_or_does_not_start(host):
    for spare_kib in range(3072, 6145, 512):
        allocate_with_spare(host, spare_kib, sampled=None)


@on(*INSIDE)  # root has no such limit
@pytest.mark.parametrize("scenario", ["lock_before_sampler", "lock_after_sampler"])
def test_a_sampler_inside_fits_under_mlockall_with_a_limit_of_8_mib(host, scenario):
    host.same("prlimit", f"--memlock={8 << 20}", build("limits.c"), scenario)


@on((hosts.OUTSIDE, USER), (hosts.OUTSIDE, FILTERED))  # root has no such limit
def test_forking_up_to_the_limit_loses_only_rumprofs_own_tasks(host):
    require_user_namespaces(host.sandbox)
    # The namespace has a count of its own, which the user's other processes do not move.
    launcher = ["unshare", "--map-current-user", "prlimit", "--nproc=81"]
    command = build("workers.c"), "fork_to_the_limit"
    bare, run = host.bare(*command, launcher=launcher), host.profiled(*command, launcher=launcher)
    alone, children = (int(each.stdout.split()[0]) for each in (bare, run))
    assert alone == 80 and children >= alone - OWN_TASKS
    assert_sampled(run)
    assert run.profile.total(WALL, "idle") > 0


@on(*OUTSIDE)
def test_200_idle_workers_have_no_thread_and_use_no_cpu(host):
    run = host.same(build("workers.c"), "keep_idle_workers", options=["--hz", "101"])
    assert len(processes_in(run.profile, "idle")) == 200, run.profile.describe()

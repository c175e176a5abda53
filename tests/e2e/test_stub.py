"""The stub under `rumprof run`: how it gives way to the SDK, and what it leaves of a host."""

import errno
import uuid

import pytest

from support import hosts, pprof, programs, sdk
from support.programs import BUILD
from support.sdk import CONTINUOUS, App, under

STATIC = [BUILD / "librumprof.a"]
MS = 10**6


def under_run(sandbox, program, *options, **environment):
    return App(sandbox, *hosts.rumprof_run(sandbox, hosts.OUTSIDE), *options,
               "-o", hosts.output_path(sandbox), "--", program, env=environment)


def profile_of(sandbox, app):
    app.exit()
    return pprof.read(hosts.output_path(sandbox))


def assert_counted_once(profile, function, cpu_ms):
    assert under(profile, function).samples, profile.functions()
    assert under(profile, function).total(pprof.CPU) < 1.7 * cpu_ms * MS


def test_a_static_sdk_takes_over_and_its_windows_join_the_run(sandbox):
    app = under_run(sandbox, sdk.script(*STATIC)).work("compute_a", 300)
    assert app.enable(record_cpu_time=sdk.ON).state == CONTINUOUS
    profile = profile_of(sandbox, app.do("view", "home", "Home").work("compute_b", 300))
    assert_counted_once(profile, "compute_a", 300)
    assert_counted_once(profile, "compute_b", 300)
    assert under(profile, "compute_b").label_values("rum.view_id") == {"home"}


@pytest.mark.parametrize("call", ["enable", "consent"])
def test_a_static_sdks_denial_ends_the_observation(sandbox, call):
    app = under_run(sandbox, sdk.script(*STATIC))
    assert app.call(call, sdk.DENIED) == (0 if call == "enable" else -errno.ESRCH)
    app.work("compute_b", 200).process.communicate()
    output = hosts.output_path(sandbox)
    assert not output.exists() or "compute_b" not in pprof.read(output).functions()


def test_an_sdk_that_is_loaded_later_takes_over(sandbox):
    run = hosts.run(sandbox, hosts.OUTSIDE, sdk.build("sdk/loader.c"), BUILD / "librumprof.so")
    for function in "before_dlclose", "after_dlclose":
        assert under(run.profile, function).label_values("loaded") == {"late"}
        assert_counted_once(run.profile, function, 100)


def test_the_preload_library_wins_over_the_stub(sandbox):
    app = under_run(sandbox, sdk.script(), LD_PRELOAD=sandbox.preload)
    assert (app.try_enable(), app.state) == (-errno.EALREADY, CONTINUOUS)
    assert_counted_once(profile_of(sandbox, app.work("compute_a", 300)), "compute_a", 300)


@pytest.mark.parametrize("case", ["probes", "plain_filter", "raw_action", "muted", "vfork_filter",
                                  "retaken", "raw_mask"])
def test_running_stacks_go_on(sandbox, case):
    run = hosts.run(sandbox, hosts.OUTSIDE, programs.build("stub.c"), case,
                    options=["--sampler", "timer"])
    assert "work_afterwards" in run.profile.functions()


@pytest.mark.parametrize("case", ["given_back", "raw_clone", "io_uring", "other_masks",
                                  "no_counter"])
def test_it_steps_aside(sandbox, case):
    hosts.run(sandbox, hosts.OUTSIDE, programs.build("stub.c"), case)


@pytest.mark.parametrize("mode", [hosts.OUTSIDE, hosts.PRELOADED])
@pytest.mark.parametrize("case", ["yielded", "raw_child_handler", "old_masks", "early_stack"])
def test_the_shared_wrappers_keep_the_hosts_masks(sandbox, mode, case):
    library = programs.build("early_stack.c", "-shared", "-fPIC", "-Wl,-z,now")
    flags = ["-Wl,--no-as-needed", library] * (case == "early_stack")
    hosts.run(sandbox, mode, programs.build("stub.c", *flags), case,
              *["inside"] * (mode == hosts.PRELOADED))


@pytest.mark.parametrize("case", ["undumpable", "few_descriptors", "few_addresses",
                                  "dead_observer"])
def test_a_listener_that_is_no_working_observer_costs_the_host_nothing(sandbox, case):
    address = f"{uuid.uuid4()}:{uuid.uuid4()}:12345:1000:{MS}"
    hosts.run(sandbox, hosts.BARE, programs.build("stub.c"), case, "alone",
              env={"LD_PRELOAD": BUILD / "librumprof-stub.so", "RUMPROF_OBSERVER_ADDRESS": address})


@pytest.mark.parametrize("no_new_privileges, capabilities, timers",
                         [(0, "a80425fb", 1), (1, "a80425fb", 0), (0, "3fffffffff", 0)])
def test_an_uncounted_filter_is_trusted_only_if_none_can_have_been_added(
        sandbox, no_new_privileges, capabilities, timers):
    """As in a container before Linux 5.9, where rumprof has counted one filter."""
    status = sandbox.folder / "status"
    status.write_text(f"Name:\tcat\nCapBnd:\t{capabilities:0>16}\n"
                      f"NoNewPrivs:\t{no_new_privileges}\nSeccomp:\t2\n")
    script = ('mount --bind "$0" /proc/$$/status && a=$RUMPROF_OBSERVER_ADDRESS && '
              'RUMPROF_OBSERVER_ADDRESS=${a%:*:*}:1:${a##*:} exec cat /proc/self/timers')
    run = hosts.run(sandbox, hosts.OUTSIDE, "unshare", "-rm", "sh", "-c", script, status)
    assert run.stdout.count("ClockID:") == timers

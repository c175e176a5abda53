"""A host that reads SIGURG from a signalfd is sampled with SIGWINCH, while that is harmless."""

import pytest

from support import hosts, pprof, programs
from support.hazards import OUTSIDE, build, has_note, on
from support.sandbox import USER

TIMER_ALONE = ["--sampler", "timer"]
# The setting makes no difference to the stub.
AS_USER = (hosts.OUTSIDE, USER)


@on(*OUTSIDE)
def test_it_has_running_stacks(host):
    run = host.same(build("own_sigurg.c"), "in_threads")
    assert not has_note(run, "SIGURG"), run.profile.notes


@on(AS_USER)
@pytest.mark.parametrize("scenario", [
    "in_a_child", "handles_winch", "reads_winch", "races_for_winch", "waits_with_a_mask",
    "gets_a_winch", "has_a_small_stack", "enters_a_sandbox", "gains_a_terminal",
    "on_a_terminal leaves", "on_a_terminal leaves_late", "opens_sigurg_again",
    "gets_a_winch_between_wakes", "reads_mask_in_a_wait", "blocks_all_in_a_handler",
    "blocks_winch_often"])
def test_sigwinch_is_used_only_while_the_host_has_no_use_for_it(host, scenario):
    host.same(build("own_sigurg.c"), *scenario.split(), options=TIMER_ALONE)


@on(AS_USER)
@pytest.mark.parametrize("scenario", ["works_in_masked_sections", "loses_its_timer"])
def test_time_without_a_timer_is_not_given_to_other_stacks(host, scenario):
    profile = host.profiled(build("own_sigurg.c"), scenario, options=TIMER_ALONE).profile
    assert 0 < profile.total(pprof.CPU, "work") < 0.7 * profile.total(pprof.CPU), (
        profile.describe(pprof.CPU))


@on(AS_USER)
def test_on_a_terminal_the_profile_names_the_cure(host):
    run = host.same(build("own_sigurg.c"), "on_a_terminal", "stays", sampled=None,
                    options=TIMER_ALONE)
    assert has_note(run, "setsid") and run.profile.total(pprof.CPU, "[running: not sampled]") > 0


def test_a_linked_sdk_sends_nothing_to_a_host_that_takes_sigurg_as_it_starts(user_sandbox):
    """The host aborts on a SIGURG too many. So low a rate keeps the first tick behind `main`."""
    hosts.run(user_sandbox, hosts.UNWRAPPED, programs.build("shapes.c"), "latch", 1.5,
              options=["--hz", 2])

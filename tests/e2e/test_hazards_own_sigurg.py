"""A host that reads SIGURG from a signalfd is sampled with SIGWINCH, while that is harmless."""

import pytest

from support import hosts, pprof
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
    "on_a_terminal leaves"])
def test_sigwinch_is_used_only_while_the_host_has_no_use_for_it(host, scenario):
    host.same(build("own_sigurg.c"), *scenario.split(), options=TIMER_ALONE)


@on(AS_USER)
def test_on_a_terminal_the_profile_names_the_cure(host):
    run = host.same(build("own_sigurg.c"), "on_a_terminal", "stays", sampled=None,
                    options=TIMER_ALONE)
    assert has_note(run, "setsid") and run.profile.total(pprof.CPU, "[running: not sampled]") > 0

"""A host sees its own signals, masks and actions, and its stacks do not overflow."""

import os
import signal

import pytest

from support import hosts, pprof
from support.hazards import EVERY_HOST, FASTEST, PERF, WATCHDOG, assert_sampled, build, has_note, on
from support.sandbox import DOCKER, FILTERED, Sandbox

URG, TERM = signal.SIGURG.value, signal.SIGTERM.value
STKFLT = 16
WITHOUT_PERF = hosts.UNWRAPPED, FILTERED


def environment(host):
    return {} if host.is_wrapped else {"WITHOUT_WRAPPERS": "1"}


def assert_perf_or_note(host, run, words):
    """For a thread that the timer fails."""
    if host.sandbox.allows_perf:
        assert "perf" in run.profile.comment_values("source"), run.profile.notes
    else:
        assert has_note(run, words) and run.profile.total(pprof.CPU) > 0


@pytest.fixture
def sandbox_without_perf():
    with Sandbox(setting=FILTERED) as box:
        yield box


def share_one_core_in_turns():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))


@on(*EVERY_HOST, *PERF, WITHOUT_PERF)
@pytest.mark.parametrize("scenario", ["handlers_before", "handlers_after"])
def test_handlers_see_exactly_the_hosts_own_signals(host, scenario):
    run = host.same(build("signals.c"), scenario, sampled=None, env=environment(host))
    assert "SIGURG 15 SIGPROF 6 strangers 0\n" in run.stdout
    if host.is_wrapped or scenario == "handlers_before":
        assert_sampled(run)
    else:
        assert_perf_or_note(host, run, "replaced the SIGURG handler")


def test_sampling_outlasts_a_reset_of_every_signal(host):
    host.same(build("signals.c"), "reset_all")


@pytest.mark.root
@pytest.mark.parametrize("scenario", ["reset_all", "reset_briefly"])
def test_sampling_outlasts_a_reset_that_comes_before_the_samplers_first_turn(sandbox, scenario):
    assert_sampled(hosts.run(sandbox, hosts.UNWRAPPED, build("signals.c"), scenario,
                             options=FASTEST, preexec_fn=share_one_core_in_turns))


def test_taking_back_an_ignored_signal_cuts_no_wait_short(sandbox):
    run = hosts.run(sandbox, hosts.UNWRAPPED, build("signals.c"), "ignore_then_rest",
                    options=["--hz", "250"])
    assert run.profile.total(pprof.WALL, "ignore_then_rest") > 0


@on(*EVERY_HOST, WITHOUT_PERF)
@pytest.mark.parametrize("how", ["sigwait", "signalfd", "ppoll"])
@pytest.mark.parametrize("scenario", ["block_all", "block_all_in_worker"])
def test_a_host_that_blocks_everything_gets_its_sigterm_and_nothing_else(host, scenario, how):
    run = host.same(build("signals.c"), scenario, how, sampled=None, env=environment(host))
    assert run.stdout.count(f"at first 0\nafter SIGTERM {TERM}\n") == 2
    if host.is_wrapped:
        assert_sampled(run)
    else:
        assert_perf_or_note(host, run, "block SIGURG")


@on(*EVERY_HOST, WITHOUT_PERF)
@pytest.mark.parametrize("how", ["sigwait", "ppoll", "pselect", "epoll_pwait"])
def test_a_wait_that_opens_every_signal_is_not_taken_for_the_threads_mask(host, how):
    host.same(build("signals.c"), "wait_in_open_worker", how)
    run = host.same(build("signals.c"), "wait_in_blocked_worker", how, sampled=None)
    if host.is_wrapped:
        assert_sampled(run)
    else:
        assert_perf_or_note(host, run, "block SIGURG")


def work_briefly(sandbox, scenario, how, wait_us, turns, **options):
    return hosts.run(sandbox, hosts.UNWRAPPED, build("signals.c"), f"work_briefly_{scenario}", how,
                     wait_us, turns, options=FASTEST, timeout=WATCHDOG, **options)


def test_brief_work_between_masked_waits_is_sampled(sandbox_without_perf):
    run = work_briefly(sandbox_without_perf, "open", "ppoll", 1000, 300000)
    assert_sampled(run, "work_between_waits")


@pytest.mark.parametrize("how", ["sigwait", "ppoll"])
@pytest.mark.parametrize("wait_us, turns", [(1000, 300000), (100, 20000)])
def test_brief_work_between_masked_waits_is_left_alone_if_it_blocks(
        sandbox_without_perf, how, wait_us, turns):
    run = work_briefly(sandbox_without_perf, "blocked", how, wait_us, turns)
    # Which of the two depends on whether a look fell in a burst.
    assert has_note(run, "block SIGURG") or has_note(run, "seen only in waits")


@pytest.mark.root
def test_a_thread_that_is_seen_only_in_masked_waits_is_left_alone_with_a_note():
    with Sandbox(setting=DOCKER) as sandbox:
        run = work_briefly(sandbox, "blocked", "ppoll", 1000, 300000,
                           preexec_fn=share_one_core_in_turns)
    assert has_note(run, "seen only in waits") and run.profile.total(pprof.CPU) > 0


@pytest.mark.parametrize("how", ["sigwait", "signalfd", "unblocking"])
def test_a_blocked_sigurg_waits_for_the_host_and_arrives_once(host, how):
    run = host.same(build("signals.c"), "hold_sigurg", how, env=environment(host))
    assert run.stdout.count(f"handled 0 pending 1\nfirst {URG}\nsecond 0\n") == 2


def read_masks(run):
    lines = (line.partition(":") for line in run.stdout.splitlines()[:-1])
    return {title: set(map(int, signals.split())) for title, _, signals in lines}


def test_masks_read_back_as_they_were_set(host):
    command = build("signals.c"), "read_back_masks"
    expected, run = read_masks(host.bare(*command)), host.profiled(*command)
    assert expected["after exec"] == {URG}
    if host.is_wrapped:
        # A known limit: SIGSTKFLT, which Linux never sends, stands in for a blocked SIGURG.
        expected[f"only {STKFLT}"] = {URG}
        expected[f"all but {STKFLT}"].remove(URG)
        expected[f"all but {URG}"].remove(STKFLT)
    assert read_masks(run) == expected
    assert_sampled(run)


def test_actions_read_back_as_they_were_set(host):
    # Only a wrapper can hide the sampler's handler from a host that has set none.
    host.same(build("signals.c"), "read_back_actions",
              "with_first" if host.is_wrapped else "without_first")


@on(*EVERY_HOST, *PERF)
@pytest.mark.parametrize("scenario", ["nearly_full", "tiny_alternate_stack"])
def test_a_small_stack_does_not_overflow(host, scenario):
    host.same(build("stacks.c"), scenario)


@pytest.mark.parametrize("order", ["stack_first", "handler_first"])
def test_a_handler_on_a_small_alternate_stack_does_not_overflow(host, order):
    host.same(build("stacks.c"), "handler_on_small_stack", order)


@on(*EVERY_HOST, *PERF)
def test_fibres_may_unmap_their_stacks(host):
    host.same(build("stacks.c"), "switch_fibres", sampled="run_fibre")

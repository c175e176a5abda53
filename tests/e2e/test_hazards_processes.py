"""A host forks, executes and ends as it would alone, and its windows are kept once each."""

import pytest

from support import hosts, modes, pprof
from support.hazards import (ONE_WINDOW_EACH, Host, assert_each_window_came_once, assert_sampled,
                             build)

MS = 1_000_000


def test_children_live_and_are_sampled_where_fork_wipes_no_pages(sandbox):
    """As under gVisor, and before Linux 4.14."""
    run = Host(sandbox, hosts.PRELOADED).profiled(
        modes.build("confine.c"), "MADV_WIPEONFORK", build("processes.c"), "fork_often", 20)
    assert_sampled(run, "work_in_child")


def test_posix_spawn_and_vfork(host):
    run = host.same(build("processes.c"), "spawn_often", options=ONE_WINDOW_EACH)
    assert_each_window_came_once(run.profile)


@pytest.mark.parametrize("scenario, status", [("main_exits_first", 0), ("main_exits_alone", 0),
                                              ("exit_from_thread", 7)])
def test_an_ending_keeps_status_output_and_window(host, scenario, status):
    run = host.same(build("processes.c"), scenario, status=status)
    assert run.stdout.startswith("buffered\n") and run.stdout.endswith("from atexit\n")


def test_exit_without_cleanup_flushes_nothing_and_keeps_the_window(host):
    # Without the wrapper, it may lose the last 250 ms, as a fatal signal may.
    run = host.same(build("processes.c"), "exit_at_once", 0 if host.is_wrapped else 500, status=7)
    assert run.stdout == ""


def test_sigkill_loses_at_most_250_ms(host):
    run = host.profiled(build("processes.c"), "die_by_sigkill", options=["--hz", "101"])
    deaths = [line.split() for line in run.stdout.splitlines()[:-1]]
    assert len(deaths) == run.profile.totals["recovered_windows"] == 6
    for process, death_ns, starved_ns in deaths:
        profile = run.profile.with_label("process_id", process)
        assert profile.total(pprof.WALL, "die_by_sigkill") > 0
        kept_until_ns = max(profile.label_values("end_timestamp_ns"))
        assert int(death_ns) - kept_until_ns <= 250 * MS + int(starved_ns)

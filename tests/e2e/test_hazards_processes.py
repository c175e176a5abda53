"""A host forks, executes and ends as it would alone, and its windows are kept once each."""

import pytest

from support import hosts, modes, pprof
from support.hazards import (EVERY_HOST, ONE_WINDOW_EACH, OUTSIDE, PERF,
                             assert_each_window_came_once, assert_sampled, build, on, processes_in)
from support.intake import Intake
from support.sandbox import USER
from support.service import serve_once

MS = 1_000_000


@on((hosts.OUTSIDE, USER), (hosts.PRELOADED, USER))
def test_children_live_and_are_sampled_where_fork_wipes_no_pages(host):
    """As under gVisor, and before Linux 4.14."""
    run = host.profiled(build("processes.c"), "fork_often", 20,
                        launcher=[modes.build("confine.c"), "MADV_WIPEONFORK"])
    assert_sampled(run, "work_in_child")


@on(*EVERY_HOST, *PERF)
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


@on(*OUTSIDE)
def test_children_keep_their_own_settings(host):
    script = """DD_PROFILING_ENABLED=false "$0" just_work & echo $!; wait
        RUMPROF_SERVICE=cart "$0" just_work & echo $!; wait
        RUMPROF_SPOOL=elsewhere "$0" just_work & echo $!; wait"""
    run = host.profiled("sh", "-c", script, build("limits.c"))
    _, renamed, moved = filter(str.isdigit, run.stdout.split())
    assert processes_in(run.profile, "work") == {renamed} and "service:cart" in run.profile.tags
    with Intake() as intake:
        host.sandbox.spool = host.sandbox.folder / "elsewhere"
        assert serve_once(host.sandbox, intake.url).returncode == 0
    (upload,) = intake.accepted
    assert upload.profile.comment_values("process") == [f"{moved} limits"]
    assert upload.profile.total(pprof.CPU, "work") > 0


def test_sigkill_loses_at_most_250_ms(host):
    run = host.profiled(build("processes.c"), "die_by_sigkill", options=["--hz", "101"])
    deaths = [line.split() for line in run.stdout.splitlines()[:-1]]
    # An observer outside survives them, and seals their windows itself.
    assert len(deaths) == 6 and run.profile.totals["recovered_windows"] == 6 * host.is_inside
    for process, death_ns, starved_ns in deaths:
        profile = run.profile.with_label("process_id", process)
        assert profile.total(pprof.WALL, "die_by_sigkill") > 0
        kept_until_ns = max(profile.label_values("end_timestamp_ns"))
        assert int(death_ns) - kept_until_ns <= 250 * MS + int(starved_ns)

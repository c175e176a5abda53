"""Hosts that fork, execute and wait so often that a rare fault must show."""

import pathlib
import re

import pytest

from support.hazards import ONE_WINDOW_EACH, assert_each_window_came_once, assert_sampled, build


def processes_in(profile, function):
    return profile.where(lambda sample: function in sample.stack).label_values("process_id")


def test_2000_executions_of_itself(host):
    host.bare(build("processes.c"), "execute_again", 20)
    run = host.profiled(build("processes.c"), "execute_again", host.scaled(2000),
                        options=ONE_WINDOW_EACH)
    assert run.stdout == "finished\n"
    assert_sampled(run)
    assert_each_window_came_once(run.profile)


def test_2000_forks(host):
    host.bare(build("processes.c"), "fork_often", 20)
    run = host.profiled(build("processes.c"), "fork_often", host.scaled(2000),
                        options=ONE_WINDOW_EACH)
    assert run.stdout == "finished\n"
    assert_each_window_came_once(run.profile)
    parent, child = processes_in(run.profile, "work"), processes_in(run.profile, "work_in_child")
    assert len(parent) == len(child) == 1 and parent != child


def test_fork_with_4_gib_resident_costs_about_the_same(host):
    mebibytes = host.scaled(4096)
    available = re.search(r"MemAvailable: +(\d+) kB", pathlib.Path("/proc/meminfo").read_text())
    if int(available[1]) < 1536 * mebibytes:
        pytest.skip(f"needs more free memory: {mebibytes * 3 // 2} MiB")
    command = build("processes.c"), "fork_when_large", mebibytes
    bare, run = host.bare(*command), host.profiled(*command)
    assert_sampled(run)
    assert int(run.stdout.split()[0]) < 4 * int(bare.stdout.split()[0])


def test_no_eintr_in_a_million_short_waits(host):
    host.bare(build("waits.c"), "short_waits", 10_000)
    run = host.profiled(build("waits.c"), "short_waits", host.scaled(1_000_000))
    assert run.stdout == "finished\n"
    assert_sampled(run, "wait_often")

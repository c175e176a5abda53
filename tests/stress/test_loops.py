"""Hosts that fork, execute and wait so often that a rare fault must show."""

import pathlib
import re

import pytest

from support import hosts
from support.hazards import (ONE_WINDOW_EACH, OUTSIDE, assert_each_window_came_once,
                             assert_sampled, build, on, processes_in)
from support.pprof import CPU

DEFAULT_RATE = ["--hz", "101"]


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


@on(*OUTSIDE)
def test_the_time_of_1000_brief_processes_is_on_named_functions(host):
    run = host.profiled(build("workers.c"), "run_brief_jobs", host.scaled(1000),
                        options=DEFAULT_RATE)
    assert run.profile.total(CPU) >= host.scaled(1000) * 15e6
    assert run.profile.share(CPU, "work_briefly") > 0.7, run.profile.describe(CPU)


@on(*OUTSIDE)
def test_the_time_of_64_busy_threads_with_deep_stacks_is_on_named_functions(host):
    run = host.profiled(build("workers.c"), "crowd_deep_down", options=DEFAULT_RATE)
    assert run.profile.share(CPU, "work_deep_down") > 0.9, run.profile.describe(CPU)


def test_a_command_that_ends_before_rumprof_has_named_it_is_counted_once(sandbox):
    for _ in range(200):
        assert hosts.run(sandbox, hosts.OUTSIDE, "true").profile.totals["windows"] == 1

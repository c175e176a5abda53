"""A host needs nothing of its observer: it runs on when that is killed, stopped or switched off."""

import os
import signal
import subprocess

import pytest

from support import hosts, steps
from support.hazards import INSIDE, OUTSIDE, SHORT_WINDOWS, assert_sampled, on
from support.intake import Intake
from support.pprof import CPU
from support.sandbox import TIMEOUT, wait_until
from support.service import in_namespaces, serve_once
from support.steps import Steps

RATE = "profiling_continuous_sample_rate"


def has_running_stack(intake, function):
    return any(request.profile.total(CPU, function) for request in intake.accepted)


@on(*OUTSIDE)
def test_a_host_outlives_its_observer_and_the_window_is_recovered(host):
    app = Steps(host, "--hz", "250")
    assert app.take("work_early") > 0
    app.await_checkpoint()
    os.kill(app.observer(), signal.SIGKILL)
    wait_until(lambda: app.take("work_and_rest") == 0, TIMEOUT)
    app.take("work_in_child")
    app.take("reap_every_child")
    run = app.finish()
    assert_sampled(run, "work_early")
    assert run.profile.totals["recovered_windows"] == 1


@on(*OUTSIDE)
def test_a_host_never_waits_for_a_stopped_observer_and_is_sampled_again_afterwards(host):
    with Intake() as intake:
        app = Steps(host, "--hz", "250", "--endpoint", intake.url, *SHORT_WINDOWS)
        app.repeat("work_early", until=lambda: has_running_stack(intake, "work_early"))
        observer = app.observer()
        os.kill(observer, signal.SIGSTOP)
        try:
            # For longer than the stub goes on sampling unheard.
            for _ in range(9):
                app.take("work_and_rest")
            app.take("reap_every_child")
        finally:
            os.kill(observer, signal.SIGCONT)
        app.repeat("work_late", until=lambda: has_running_stack(intake, "work_late"))
        app.finish()


@on(*OUTSIDE, *INSIDE)
def test_a_host_that_starts_under_the_kill_switch_gets_no_timer_and_no_signal(host):
    host.sandbox.write_defaults("steps", {"is_profiling_enabled": False})
    app = Steps(host)
    for step in "forbid_sigurg", "work_early", "start_c11_thread", "work_in_child", "work_late":
        assert app.take(step) == 0
    assert not app.finish().profile


@on(*INSIDE)
def test_a_sampler_inside_that_is_switched_off_sends_no_signal(host):
    app = Steps(host)
    app.take("start_c11_thread")
    wait_until(lambda: app.take("work_early") == 2)
    host.sandbox.write_defaults("steps", {"is_profiling_enabled": False})
    wait_until(lambda: app.take("work_early") == 0)
    for step in "forbid_sigurg", "start_c11_thread", "work_in_child", "work_late":
        assert app.take(step) == 0
    functions = app.finish().profile.functions()
    assert "work_early" in functions and "work_late" not in functions


@pytest.mark.parametrize("has_c11_thread", [False, True], ids=["main", "thrd_create"])
def test_a_sample_rate_that_is_raised_from_0_needs_no_restart(host, has_c11_thread):
    host.sandbox.write_defaults("steps", {RATE: 0})
    with Intake() as intake:
        app = Steps(host, "--endpoint", intake.url, *SHORT_WINDOWS)
        app.take("work_early")
        if has_c11_thread:
            app.take("start_c11_thread")
        host.sandbox.write_defaults("steps", {RATE: 100})
        if has_c11_thread:
            wait_until(lambda: has_running_stack(intake, "work_until_killed"), TIMEOUT)
        else:
            app.repeat("work_late", until=lambda: has_running_stack(intake, "work_late"))
        assert "work_early" not in app.finish().profile.functions()


def test_a_thread_from_thrd_create_has_running_stacks(host):
    with Intake() as intake:
        app = Steps(host, "--endpoint", intake.url, *SHORT_WINDOWS)
        app.take("start_c11_thread")
        wait_until(lambda: has_running_stack(intake, "work_until_killed"), TIMEOUT)
        app.finish()


@on(*OUTSIDE)
def test_process_1_under_exec_finds_no_child_that_it_did_not_make(host):
    box = host.sandbox
    app = Steps(host, process=box.start(
        *in_namespaces(box, "--pid", "--fork", "--mount-proc", "--kill-child"),
        *hosts.rumprof_run(box, host.mode), "--exec", "--spool", box.spool, *steps.command(),
        stdin=subprocess.PIPE))
    assert app.pid == 1
    app.take("work_early")
    # The kernel kills the observer as process 1 ends.
    app.await_checkpoint()
    app.take("reap_every_child")
    app.finish()
    with Intake() as intake:
        assert serve_once(box, intake.url).returncode == 0
    assert has_running_stack(intake, "work_early")

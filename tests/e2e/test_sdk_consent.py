"""What may leave the device, and when: consent, conditions and the in-process service."""

import errno
import json

import pytest

from support import pprof, service
from support.intake import Intake
from support.pprof import CPU
from support.sandbox import wait_until
from support.sdk import (CONTINUOUS, DENIED, DISABLED, GRANTED, IDLE, LAUNCH, NOT_PICKED, ON,
                         PATIENCE_MS, PENDING, PICKED, TOKEN, App, deliver, holding, recordings)


@pytest.fixture
def intake():
    with Intake() as server:
        yield server


def try_to_upload(app, intake):
    """Gives an in-process service every chance."""
    app.do("service_start", intake.url).flush()
    assert app.call("service_stop", PATIENCE_MS) in (0, -errno.ECANCELED)


def upload(app, intake):
    app.do("service_start", intake.url).flush().do("service_stop", PATIENCE_MS)


@pytest.mark.parametrize("session", [PICKED, NOT_PICKED])
def test_an_app_that_lives_200_ms_is_delivered_by_its_next_launch(sandbox, intake, session):
    first = App(sandbox).session(PICKED).enable().do("service_start", intake.url)
    first.work("wait_a", 200).exit()
    assert intake.requests == []
    second = App(sandbox).session(session).enable(continuous_sample_rate=50)
    assert second.state == (CONTINUOUS if session == PICKED else IDLE)
    second.do("service_start", intake.url)
    (delivered,) = wait_until(lambda: intake.accepted)
    assert "wait_a" in delivered.profile.functions() and "recovered" not in delivered.tags
    assert delivered.event["session.id"] == PICKED


def test_an_sdk_with_its_own_uploader_gets_the_profile_and_its_event(sandbox):
    app = App(sandbox).session(PICKED).enable().do("service_start", None).work()
    app.do("disable").do("service_stop", PATIENCE_MS)
    event = json.loads((sandbox.folder / "event.json").read_text())
    assert event["session.id"] == PICKED and recordings(sandbox) == []
    assert "compute_a" in pprof.read(sandbox.folder / event["attachments"][0]).functions()


def test_the_services_work_is_not_charged_to_the_apps_functions(sandbox, intake):
    app = App(sandbox).enable(record_cpu_time=ON, window_seconds=0.1)
    app.do("service_start", intake.url).work("wait_a", 1000)
    app.do("disable").do("service_stop", PATIENCE_MS)
    profiles = [request.profile for request in intake.accepted]
    assert any("wait_a" in profile.functions() for profile in profiles)
    own_ns = sum(profile.totals["profiler_cpu_ns"] for profile in profiles)
    assert sum(profile.total(CPU, "wait_a") for profile in profiles) < own_ns / 10
    for profile in profiles:
        assert profile.label_values("thread id") <= {app.process.pid}, profile.describe(CPU)


@pytest.mark.parametrize("consent", [PENDING, DENIED])
def test_without_consent_no_request_is_made_across_a_crash_and_a_restart(sandbox, intake, consent):
    for _ in range(2):
        app = App(sandbox).session(PICKED).enable(consent, app_launch_sample_rate=100)
        try_to_upload(app.work().do("launch_finished", "vital").work(), intake)
        assert bool(recordings(sandbox)) == (consent == PENDING)
        app.work().crash()
        service.serve_once(sandbox, intake.url, env=TOKEN)
        assert intake.requests == []

    app = App(sandbox).session(PICKED).enable(GRANTED).work("compute_b")
    upload(app, intake)
    assert holding(intake.accepted, "compute_b") and not holding(intake.accepted, "compute_a")


def test_granting_releases_what_was_pending(sandbox, intake):
    app = App(sandbox).session(PICKED).enable(PENDING).do("service_start", intake.url)
    app.work("compute_a").flush().work("compute_b")
    assert app.status["consent"] == PENDING and intake.requests == []
    app.do("consent", GRANTED)
    wait_until(lambda: holding(intake.accepted, "compute_b"))
    wait_until(lambda: holding(intake.accepted, "compute_a"))


def test_pending_data_dies_with_its_process_and_not_before(sandbox):
    live = App(sandbox).enable(PENDING).work("compute_a").flush()
    of_the_live = set(recordings(sandbox))
    dead = App(sandbox).enable(PENDING).work("compute_b").flush()
    of_the_dead = set(recordings(sandbox)) - of_the_live
    assert of_the_live and of_the_dead
    dead.crash()
    assert deliver(sandbox) == []
    assert set(recordings(sandbox)) == of_the_live
    live.do("consent", GRANTED).exit()
    uploads = deliver(sandbox)
    assert holding(uploads, "compute_a") and not holding(uploads, "compute_b")


def test_denying_deletes_all_that_is_unsent_and_stops_sampling(sandbox, intake):
    app = App(sandbox).enable(app_launch_sample_rate=100).work().flush()
    service.serve_once(sandbox, None)
    app.work().flush().do("consent", PENDING).work().flush()
    assert {path.parent.name for path in recordings(sandbox)} == {"outbox", "windows", "pending"}
    app.do("consent", DENIED).flush()
    assert (app.state, app.timer_count, recordings(sandbox)) == (IDLE, 0, [])
    app.do("consent", GRANTED).work("compute_b")
    upload(app, intake)
    assert holding(intake.accepted, "compute_b") and not holding(intake.accepted, "compute_a")


@pytest.mark.parametrize("consent, next_state", [(GRANTED, LAUNCH), (DENIED, DISABLED)])
def test_denying_clears_the_launch_opt_in(sandbox, consent, next_state):
    App(sandbox).enable(app_launch_sample_rate=100).do("consent", consent).exit()
    assert App(sandbox).state == next_state


def test_nothing_is_retried_once_consent_is_withdrawn(sandbox):
    with Intake(then=503) as intake:
        app = App(sandbox).enable().do("service_start", intake.url).work().flush()
        wait_until(lambda: intake.requests)
        app.do("consent", DENIED).flush()
        intake.then = 202
        assert app.call("service_stop", PATIENCE_MS) in (0, -errno.ECANCELED)
        assert intake.accepted == [] and recordings(sandbox) == []


@pytest.mark.parametrize("blocker", [1, 2, 4], ids=["background", "low power", "low battery"])
def test_a_condition_pauses_sampling_and_uploads(sandbox, intake, blocker):
    app = App(sandbox).enable().work("compute_a").do("conditions", blocker).flush()
    assert (app.state, app.timer_count) == (IDLE, 0)
    app.do("service_start", intake.url).work("compute_b")
    assert app.call("service_flush", PATIENCE_MS) == -errno.ECANCELED and intake.requests == []
    assert app.do("conditions", 0).state == CONTINUOUS
    wait_until(lambda: holding(intake.accepted, "compute_a"))
    app.work("wait_a", 200).do("disable").do("service_stop", PATIENCE_MS)
    assert holding(intake.accepted, "wait_a") and not holding(intake.accepted, "compute_b")

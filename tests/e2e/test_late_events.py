"""A RUM event reaches every unsent profile that it overlaps, and is never lost in silence."""

import fcntl
import time

import pytest

from support.intake import Intake
from support.sandbox import wait_until
from support.sdk import (ALSO_PICKED, DENIED, GRANTED, NOT_PICKED, PENDING, PICKED, TOKEN, App,
                         deliver, holding, rum_events)
from support.service import files, serve_once, status

BACKGROUND, LOW_POWER, LOW_BATTERY = 1, 2, 4


def hang_across_windows(app, between=lambda: None):
    """Three windows overlap it, and one before and one after do not."""
    app.work("compute_a").flush().work("compute_a", 30)
    start_ns = time.time_ns()
    app.work("wait_a").flush().work("wait_a").flush()
    between()
    app.work("wait_a")
    for call, name in ("hang", "frozen"), ("long_task", "slow"):
        app.do(call, name, start_ns, time.time_ns() - start_ns)
    return app.work("wait_a", 30).flush().work("compute_b")


def listed(uploads):
    return [upload.event["error.id"] + upload.event["long_task.id"] for upload in uploads]


LISTED = [[], *[["frozen", "slow"]] * 3, []]


def lost(sandbox):
    return status(sandbox)["losses"]["hosts"]["rum_events_dropped"]


@pytest.mark.parametrize("earlier", ["windows", "entries", "pending"])
def test_every_unsent_profile_that_overlaps_a_hang_lists_it(sandbox, earlier):
    other = App(sandbox).session(ALSO_PICKED).enable()
    app = App(sandbox).session(PICKED).enable(PENDING if earlier == "pending" else GRANTED)
    app.do("offset", -3600 * 10**9)
    hang_across_windows(app, lambda: earlier == "entries" and serve_once(sandbox, None))
    keys = {entry.stem[20:] for entry in files(sandbox, "outbox/*")}
    assert len(keys) == (3 if earlier == "entries" else 0)
    app.do("consent", GRANTED).exit()
    other.exit()
    *uploads, others = deliver(sandbox)
    assert (listed([others]), listed(uploads[:5])) == ([[]], LISTED)
    assert keys <= {upload.key for upload in uploads}
    assert [upload.tags["profile_seq"] for upload in uploads] == [
        str(number) for number in range(5 + (earlier == "pending"))]
    assert rum_events(uploads[1]) == rum_events(uploads[2]) == rum_events(uploads[3])
    assert len({comment for upload in uploads for comment in upload.profile.comments
                if comment.startswith("#rum_event=")}) == 2
    assert sum("#rum_event=" in str(upload.profile.comments) for upload in uploads) == 3
    assert files(sandbox, "late-events/*") == []


def test_a_retry_lists_a_hang_whose_own_window_is_still_open(sandbox):
    app = App(sandbox).session(PICKED).enable()
    start_ns = time.time_ns()
    app.work("wait_a").flush()
    with Intake(then=403) as intake:
        serve_once(sandbox, intake.url, env=TOKEN)
    app.do("hang", "frozen", start_ns, time.time_ns() - start_ns)
    wait_until(lambda: files(sandbox, "late-events/*.window"))
    with Intake() as by_hand:
        sandbox.rumprof("send", "--endpoint", by_hand.url, "spool/outbox", env=TOKEN)
    (upload,) = deliver(sandbox)
    assert listed([intake.requests[0], upload, *by_hand.accepted]) == [[], ["frozen"], ["frozen"]]
    assert upload.key == intake.requests[0].key
    assert upload.profile.samples == intake.requests[0].profile.samples
    app.do("consent", DENIED).flush()
    assert files(sandbox, "late-events/*") == []


def test_a_hang_that_is_reported_ahead_is_in_the_later_windows(sandbox):
    app = App(sandbox).session(PICKED).enable().do("hang", "frozen", time.time_ns(), 10**12)
    app.work().flush().work().session(ALSO_PICKED).work().exit()
    assert (listed(deliver(sandbox)), lost(sandbox)) == ([["frozen"], ["frozen"], []], 0)


def report_every_kind(app):
    app.do("hang", "frozen", time.time_ns(), 5).do("long_task", "slow", time.time_ns(), 5)
    return app.do("begin", "pay", None).do("end", "pay").do("launch_finished", "shown")


@pytest.mark.parametrize("blocker, ending", [
    (BACKGROUND, "session"), (LOW_POWER, "session"), (LOW_BATTERY, "exit"), (BACKGROUND, "kill"),
    (BACKGROUND, "resume")])
def test_events_under_a_blocker_are_sent_once_under_their_session(sandbox, blocker, ending):
    app = App(sandbox).session(PICKED).enable().work("compute_a").do("conditions", blocker).flush()
    report_every_kind(app)
    if ending == "session":
        app.session(ALSO_PICKED)
    if ending in ("session", "resume"):
        app.do("conditions", 0).work("compute_b")
    app.flush().crash() if ending == "kill" else app.exit()
    uploads = deliver(sandbox)
    (upload,) = [upload for upload in uploads if rum_events(upload)]
    assert [upload] == holding(uploads, "compute_b" if ending == "resume" else "compute_a")
    assert upload.event["session.id"] == PICKED and lost(sandbox) == 0
    assert list(rum_events(upload)) == ["pay", "shown", "frozen", "slow"]
    assert all("duration_ns" in event for event in rum_events(upload).values())


@pytest.mark.parametrize("next_session", [ALSO_PICKED, NOT_PICKED, "none, but an exit"])
def test_events_of_a_session_without_a_window_are_counted(sandbox, next_session):
    app = App(sandbox).do("conditions", BACKGROUND).session(PICKED)
    report_every_kind(app.enable(continuous_sample_rate=50))
    if next_session in (ALSO_PICKED, NOT_PICKED):
        assert app.session(next_session).flush().status["events_lost"] == 4
        app.do("conditions", 0).work()
    app.exit()
    assert not any(rum_events(upload) for upload in deliver(sandbox)) and lost(sandbox) == 4


def test_events_of_a_session_that_is_not_picked_are_no_loss(sandbox):
    app = App(sandbox).session(NOT_PICKED).enable(continuous_sample_rate=50)
    report_every_kind(app.do("conditions", BACKGROUND)).session(PICKED).do("conditions", 0)
    app.work().exit()
    assert (listed(deliver(sandbox)), lost(sandbox)) == ([[]], 0)


def test_a_hang_that_is_reported_days_later_is_listed(sandbox):
    app = App(sandbox).session(PICKED).enable()
    hang_across_windows(app)
    hang_across_windows(app).do("conditions", BACKGROUND).flush()
    app.do("hang", "last", time.time_ns(), 5).exit()
    for file in files(sandbox, "late-events/*"):
        file.rename(file.with_name(f"{int(file.name[:19]) + 3 * 86400 * 10**9}{file.name[19:]}"))
    assert listed(deliver(sandbox)) == [*LISTED[:4], *LISTED[:4], ["last"]]


def blocked_app_with_a_hang(sandbox):
    app = App(sandbox).do("conditions", BACKGROUND).session(PICKED)
    return app.enable(continuous_sample_rate=50).do("hang", "frozen", time.time_ns(), 5).flush()


def test_a_loss_under_a_blocker_outlives_a_kill(sandbox):
    blocked_app_with_a_hang(sandbox).session(ALSO_PICKED).flush().flush().crash()
    assert lost(sandbox) == 1


def test_an_exit_does_not_wait_for_ever_for_a_locked_ledger(sandbox):
    app = blocked_app_with_a_hang(sandbox)
    with open(sandbox.spool / "ledger", "a") as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)
        app.exit()
    assert lost(sandbox) == 0

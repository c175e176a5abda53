"""The service under the consent and the conditions that an app has left in its spool."""

import contextlib
import fcntl
import time
import uuid

import pytest

from support import outbox
from support.intake import STALL, Intake
from support.sandbox import wait_until
from support.service import files, record, serve_once, spool_losses, start_service, status

REASONS = {"pending": "consent is pending", "denied": "consent is denied", "paused": "background"}


@contextlib.contextmanager
def blocked(sandbox, how):
    """Consent is granted, and the pause is over, at the end."""
    with open(sandbox.spool / "paused", "w+") as pause:
        if how == "paused":
            fcntl.lockf(pause, fcntl.LOCK_SH)
        else:
            (sandbox.spool / "consent").write_text(f"{how}\n")
        yield
    (sandbox.spool / "consent").write_text("granted\n")


def unsent(sandbox):
    return files(sandbox, "windows/*") + files(sandbox, "outbox/*")


@pytest.mark.parametrize("how", REASONS)
def test_once_sends_nothing_and_says_why(sandbox, how):
    record(sandbox, "sleep", "0.05").wait()
    outbox.add_entry(sandbox)
    before = unsent(sandbox)
    with Intake() as intake, blocked(sandbox, how):
        assert REASONS[how] in status(sandbox)["app"]["blocks_uploads"]
        assert REASONS[how] in sandbox.rumprof("status", "--spool", sandbox.spool).stdout
        result = serve_once(sandbox, intake.url, timeout=20)
    assert REASONS[how] in result.stderr and not intake.requests and not spool_losses(sandbox)
    assert (result.returncode, unsent(sandbox)) == ((0, []) if how == "denied" else (1, before))


@pytest.mark.parametrize("how", REASONS)
def test_run_writes_its_file_sends_nothing_and_says_why(sandbox, how):
    outbox.add_entry(sandbox)
    with Intake() as intake, blocked(sandbox, how):
        profile, result = sandbox.profile("sleep", "0.35", options=[
            "--window", "0.1", "--spool", sandbox.spool, "--endpoint", intake.url])
    assert REASONS[how] in result.stderr and not intake.requests
    assert sum(profile.by_label("wall-time", "thread name").values()) > 0.3e9
    assert bool(unsent(sandbox)) == (how != "denied")


@pytest.mark.parametrize("how", REASONS)
def test_an_upload_is_abandoned_and_the_service_goes_on_later(sandbox, how):
    first = outbox.add_entry(sandbox)
    with Intake(STALL) as intake:
        start_service(sandbox, intake.url, "--upload-timeout", 300)
        wait_until(lambda: intake.requests)
        connection = intake.requests[0].connection.connection
        with blocked(sandbox, how):
            connection.settimeout(20)
            assert connection.recv(1) == b""
            record(sandbox, "sleep", "0.6", env={"RUMPROF_WINDOW": 0.1}).wait()
            wait_until(lambda: how != "denied" or not unsent(sandbox))
            time.sleep(0.3)
            assert len(intake.requests) == 1
        wait_until(lambda: not unsent(sandbox))
    if how == "denied":
        assert not intake.accepted
    else:
        assert len(intake.accepted) >= 3 and intake.accepted[0].key == first


def test_only_a_dead_processs_pending_windows_are_swept(sandbox):
    serve_once(sandbox, None)
    outbox.add_entry(sandbox)
    (sandbox.spool / "app.plist").touch()
    pending = sandbox.spool / "pending"
    pending.mkdir(mode=0o700)
    live, dead = uuid.uuid4(), uuid.uuid4()
    for runtime in live, dead:
        (pending / f"{runtime}.lock").touch()
        (pending / f"{time.time_ns():019}-{runtime}-0.window").write_bytes(b"RPWINDOW")
    with Intake() as intake, open(pending / f"{live}.lock") as hold:
        fcntl.lockf(hold, fcntl.LOCK_SH)
        assert serve_once(sandbox, intake.url).returncode == 0
    assert [str(live) in path.name for path in pending.iterdir()] == [True, True]
    assert status(sandbox)["contents"]["pending_windows"]["count"] == 1
    assert len(intake.requests) == 1 and not spool_losses(sandbox)

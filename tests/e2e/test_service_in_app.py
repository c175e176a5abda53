"""The service inside an app that links both static libraries."""

import errno
import json
import subprocess

import pytest

from support import outbox, pprof, programs
from support.certificates import self_signed_tls
from support.intake import RESET, STALL, Intake, Repeating
from support.sandbox import wait_until

PACKAGES = "libcurl libprotobuf-c zlib libzstd liblzma libdw libelf jansson"


@pytest.fixture(scope="module")
def app():
    libraries = subprocess.check_output(["pkg-config", "--libs", *PACKAGES.split()], text=True)
    return programs.build("uploading_app.c", programs.BUILD / "librumprof.a",
                          programs.BUILD / "librumprof-service.a", *libraries.split(),
                          "-lmbedcrypto", "-liberty", "-lm")


def start(sandbox, app, steps, intake=None, **env):
    env |= {"RUMPROF_SPOOL": sandbox.spool, "RUMPROF_ENDPOINT": intake and intake.url}
    return sandbox.start(app, *steps.split(), env=env, stdin=subprocess.PIPE)


def finish(process):
    output, log = process.communicate(timeout=20)
    assert process.returncode == 0, log
    return [int(line) for line in output.split()], log


def test_the_next_launch_sends_a_short_lifes_profile_unasked(sandbox, app):
    with Intake() as intake:
        finish(start(sandbox, app, "enable start live", intake))
        second = start(sandbox, app, "start wait", intake)
        wait_until(lambda: intake.accepted)
        finish(second)
    assert set(intake.accepted[0].profile.by_label("wall-time", "thread name")) == {"uploading_app"}


def test_the_callback_gets_a_profile_until_it_takes_it(sandbox, app):
    finish(start(sandbox, app, "enable view live"))
    with Intake() as intake:
        results, log = finish(start(sandbox, app, "+take_later start flush stop", intake))
    assert results == [0, 0, 0] and not intake.requests and not outbox.waiting(sandbox)
    first, second = (json.loads(line.removeprefix("offer ")) for line in log.splitlines()
                     if line.startswith("offer "))
    key, event, rum_events = first
    assert first == second and len(key) == 64
    assert (event["view.id"], event["view.name"], event["error.id"]) == (["V"], ["Home"], ["H"])
    assert rum_events == [{"id": "H", "type": "error", "start_ns": 5, "duration_ns": 6}]
    profile = pprof.read(sandbox.folder / event["attachments"][0])
    assert profile.by_label("wall-time", "rum.view_id")["V"] > 10**8


@pytest.mark.parametrize("consent, kept, stopped", [("pending", 1, -errno.ECANCELED),
                                                    ("denied", 0, 0)])
def test_the_callback_needs_consent_and_flush_says_so(sandbox, app, consent, kept, stopped):
    outbox.add_entry(sandbox)
    (sandbox.spool / "consent").write_text(f"{consent}\n")
    results, log = finish(start(sandbox, app, "+take_later start flush stop"))
    assert results == [0, -errno.ECANCELED, stopped] and len(outbox.waiting(sandbox)) == kept
    assert "offer" not in log and f"consent is {consent}" in log


def test_exit_does_not_wait_for_the_callback(sandbox, app):
    outbox.add_entry(sandbox)
    process = start(sandbox, app, "+never_return start wait")
    assert {process.stdout.readline() for _ in range(2)} == {"0\n", "wall.pprof\n"}
    finish(process)
    assert len(outbox.waiting(sandbox)) == 1


def test_options_reach_the_upload(sandbox, app):
    outbox.add_entry(sandbox)
    (sandbox.folder / "token").write_text("pub123\n")
    with Intake(STALL) as intake:
        steps = "+short_timeout +token_file start flush stop"
        assert finish(start(sandbox, app, steps, intake))[0] == [0, 0, 0]
        wait_until(lambda: intake.accepted)
    assert intake.accepted[0].headers["DD-API-KEY"] == "pub123"


@pytest.mark.parametrize("steps, cause", [("+take_later +endpoint", "not both"),
                                          ("+take_later +pyroscope", "datadog or rum"),
                                          ("+negative_timeout", "upload_timeout_seconds"),
                                          ("+tiny_spool", "spool_size")])
def test_a_bad_option_is_named(sandbox, app, steps, cause):
    with Intake() as intake:
        results, log = finish(start(sandbox, app, f"{steps} start flush", intake))
    assert results == [-errno.EINVAL] * 2 and cause in log


@pytest.mark.parametrize("answer", [STALL, RESET, Repeating(b"HTTP/1.1 202 OK\r\n", b"A: b\r\n",
                                                            0.01)], ids=["stall", "reset", "slow"])
def test_exit_during_a_bad_tls_upload_is_clean_and_loses_nothing(sandbox, app, answer):
    tls = self_signed_tls(sandbox)
    outbox.add_entry(sandbox)
    with Intake(then=answer, tls=tls) as intake:
        process = start(sandbox, app, "enable start wait", intake, RUMPROF_CA_FILE="ca.pem")
        wait_until(lambda: len(intake.requests) >= (3 if answer == RESET else 1))
        assert finish(process)[0] == [0]
    assert len(outbox.waiting(sandbox)) == 1

"""The service fetches signed flags, and stores only what is sound and new."""

import email.utils
import pathlib
import plistlib
import re
import signal
import subprocess
import time

import pytest

from support import programs
from support.certificates import self_signed_tls
from support.intake import RESET, STALL, Intake, Repeating
from support.remote import (CPU_TIME, ENABLED, HZ, SIGNATURE_START, FlagServer, answer, keygen,
                            sign, sign_with_openssl)
from support.sandbox import wait_until
from support.service import files, record, serve_once, start_service, status

OFTEN = ["--flags-interval", "0.1"]


@pytest.fixture
def server(sandbox):
    keygen(sandbox)
    with FlagServer(sign(sandbox, {"version": 5, ENABLED: False})) as serving:
        yield serving


def stored(sandbox):
    return b"".join(path.read_bytes() for path in files(sandbox, "remote.plist"))


def await_stored(sandbox, server):
    wait_until(lambda: stored(sandbox) == server.document)


def await_requests(server, count):
    wanted = len(server.requests) + count
    wait_until(lambda: len(server.requests) >= wanted)


def remote(sandbox):
    return status(sandbox)["remote_flags"]


def await_failure(sandbox, reason):
    wait_until(lambda: (now := remote(sandbox))["failures_in_a_row"]
               and now["last_error"]["reason"] == reason)


def text(sandbox):
    return " ".join(sandbox.rumprof("status", "--spool", sandbox.spool).stdout.split())


def fetch(sandbox, server, *options, **run_options):
    return serve_once(sandbox, None, *server.options, *options, **run_options)


def test_status_shows_the_flags_in_force_and_names_the_kill_switch(sandbox, server):
    rule = {"match": {"env": "prod", "app_version": "2.*"}, HZ: 7}
    server.document = sign(sandbox, {"version": 5, CPU_TIME: False, "rules": [rule]})
    assert fetch(sandbox, server).returncode == 0
    report = status(sandbox, "--spool", sandbox.spool, "--env", "prod", "--app-version", "2.1",
                    env={"RUMPROF_CPU_TIME": "true"})
    flags = report["settings"]["flags"]
    assert flags[CPU_TIME] == {"value": False, "source": "remote", "kill_switch": True}
    assert (flags[HZ]["value"], status(sandbox)["settings"]["flags"][HZ]["value"]) == (7, 101)
    assert [report["remote_flags"][key] for key in ["version", "url", "interval_seconds",
            "last_error", "overdue"]] == [5, server.url, 60, None, False]
    assert "in force version 5" in text(sandbox)
    assert "kill switch in remote.plist (the remote layer)" in text(sandbox)
    state = sandbox.spool / "remote.json"
    state.write_text(re.sub(r'(last_success_epoch_ns": )\d+', r"\g<1>1000", state.read_text()))
    assert "overdue" in text(sandbox)


def test_a_bad_document_changes_nothing_and_shows_in_status(sandbox, server):
    assert fetch(sandbox, server).returncode == 0
    good, newer = server.document, sign(sandbox, {"version": 6, ENABLED: True})
    body = newer.split(SIGNATURE_START)[0]
    keygen(sandbox, "other")
    for served, reason, words in [
            (answer(b""), "unsigned", "is empty"),
            (answer(body), "unsigned", "it is unsigned"),
            (answer(b"<!DOCTYPE html><html>Sign in</html>"), "unsigned", "some other page"),
            (answer(newer[:-20]), "unsigned", "damaged signature"),
            (answer(newer + b"<dict/>"), "unsigned", "does not end in a signature"),
            (answer(newer.replace(b"ture-1", b"ture-2")), "unsigned", "does not know"),
            (answer(newer.replace(b">6<", b">7<")), "altered", "was altered"),
            (answer(newer.replace(b"\n", b"\r\n")), "altered", "line endings"),
            (answer(sign(sandbox, {"version": 6}, "other.key")), "altered", "flags.pub"),
            (answer(sign(sandbox, {"version": 4})), "stale", "4, is not above the 5"),
            (answer(sign(sandbox, {"version": 5})), "stale", "5, is not above the 5"),
            (answer(sign_with_openssl(sandbox, plistlib.dumps({}))), "invalid", "version must"),
            (answer(sign_with_openssl(sandbox, body[:-20] + b"\n")), "invalid", "cut short"),
            (answer(sign_with_openssl(sandbox, body + b" " * (256 << 10))), "oversized", "256 KiB"),
            (Repeating(b"HTTP/1.1 200 OK\r\n\r\n", bytes(65536)), "oversized", "256 KiB"),
            (answer(newer, Content_Length=9999), "unreachable", "broke off"),
            (answer(newer, 404), "unreachable", "HTTP 404"),
            (answer(b"", 302, Location=server.url), "unreachable", "give the final URL"),
            (304, "unreachable", "HTTP 304"),
            (RESET, "unreachable", "cannot fetch")]:
        server.then = served
        result = fetch(sandbox, server)
        assert result.returncode == 1 and words in result.stderr
        assert remote(sandbox)["last_error"]["reason"] == reason and words in text(sandbox)
        assert stored(sandbox) == good
    assert remote(sandbox)["failures_in_a_row"] == 20
    server.then = answer(newer)
    assert fetch(sandbox, server).returncode == 0
    assert (remote(sandbox)["version"], remote(sandbox)["failures_in_a_row"]) == (6, 0)


def test_a_document_sets_flags_and_nothing_else(sandbox, server):
    with Intake() as intake, Intake() as elsewhere:
        server.document = sign_with_openssl(sandbox, plistlib.dumps({
            "version": 1, HZ: 7, "endpoint": elsewhere.url, "flags-url": elsewhere.url,
            "spool": str(sandbox.folder / "moved"), "consent": "denied", "profiling_later": 1}))
        assert fetch(sandbox, server).returncode == 0
        record(sandbox, "sleep", "0.05").wait()
        assert serve_once(sandbox, intake.url, *server.options).returncode == 0
    assert len(intake.accepted) == 1 and elsewhere.requests == []
    assert not (sandbox.folder / "moved").exists()
    assert status(sandbox)["settings"]["flags"][HZ]["value"] == 7


def test_an_unchanged_document_is_not_sent_again_yet_repairs_the_spool(sandbox, server):
    start_service(sandbox, None, *server.options, *OFTEN)
    await_requests(server, 3)
    assert [request.answer for request in server.requests[1:3]] == [304, 304]
    (sandbox.spool / "remote.plist").write_bytes(server.document.replace(b">5<", b">99<"))
    await_stored(sandbox, server)
    (sandbox.spool / "remote.plist").unlink()
    await_stored(sandbox, server)


def test_an_etag_that_two_documents_share_hides_neither(sandbox, server):
    now = email.utils.formatdate(usegmt=True)
    server.headers = {"ETag": '"same"', "Date": now, "Last_Modified": now}
    start_service(sandbox, None, *server.options, *OFTEN)
    await_requests(server, 3)
    assert not any(request.headers["If-None-Match"] for request in server.requests)
    server.headers = {"ETag": '"same"'}
    wait_until(lambda: server.requests[-1].answer == 304)
    server.document = sign(sandbox, {"version": 6})
    await_stored(sandbox, server)


def test_services_that_share_a_spool_never_go_back(sandbox, server):
    documents = [sign(sandbox, {"version": version}) for version in range(1, 9)]
    server.answers = [answer(document) for document in reversed(documents)]
    services = [start_service(sandbox, None, "--once", *server.options) for _ in documents]
    said = "".join(service.communicate()[1] for service in services)
    # One that found the lock taken for too long has stored nothing, and says so.
    taken = [int(version) for version in re.findall(r"version (\d) is in force", said)]
    assert stored(sandbox) == documents[max(taken) - 1]
    assert max(taken) == 8 or "cannot lock" in said


def test_keys_rotate_without_a_restart_and_a_removed_key_binds_no_more(sandbox, server):
    keys = sandbox.folder / "flags.pub"
    old, new = keys.read_text(), keygen(sandbox, "new")
    start_service(sandbox, None, *server.options, *OFTEN)
    server.document = highest = sign(sandbox, {"version": 2**53 - 1})
    await_stored(sandbox, server)
    server.document = sign(sandbox, {"version": 6}, "new.key")
    await_failure(sandbox, "altered")
    (sandbox.folder / "next.pub").write_text(new + old)
    (sandbox.folder / "next.pub").replace(keys)
    await_failure(sandbox, "stale")
    assert stored(sandbox) == highest
    keys.write_text(new)
    await_stored(sandbox, server)
    keys.unlink()
    server.document = sign(sandbox, {"version": 7}, "new.key")
    await_stored(sandbox, server)
    await_failure(sandbox, "key_file")


def test_nothing_is_fetched_without_consent_and_no_purge_takes_the_document(sandbox, server):
    record(sandbox, "true").wait()
    fetch(sandbox, server)
    assert files(sandbox, "outbox/*") and stored(sandbox) == server.document
    kept, server.document = server.document, sign(sandbox, {"version": 6})
    for consent in "pending", "denied":
        (sandbox.spool / "consent").write_text(f"{consent}\n")
        fetch(sandbox, server, "--spool-size", "64K")
        assert (len(server.requests), stored(sandbox)) == (1, kept)
        assert "nothing is fetched" in text(sandbox)
    assert files(sandbox, "outbox/*") == []
    service = start_service(sandbox, None, *server.options, "--flags-interval", "3600")
    next(line for line in service.stderr if "consent is denied" in line)
    (sandbox.spool / "consent").write_text("granted\n")
    await_stored(sandbox, server)


def test_https_is_verified_and_no_upload_secret_goes_along(sandbox):
    keygen(sandbox)
    secrets = {"DD_API_KEY": "secret", "RUMPROF_BASIC_AUTH": "a:secret",
               "RUMPROF_HEADERS": "X-Scope: secret"}
    record(sandbox, "sleep", "0.05").wait()
    with FlagServer(sign(sandbox, {}), tls=self_signed_tls(sandbox)) as server, Intake() as intake:
        assert "--ca-file" in fetch(sandbox, server).stderr and server.requests == []
        assert serve_once(sandbox, intake.url, *server.options, "--ca-file", "ca.pem",
                          "--flags-url", f"{server.url}?token=hidden", env=secrets).returncode == 0
    assert {"DD-API-KEY", "Authorization", "X-Scope"} <= set(intake.requests[0].headers)
    assert set(server.requests[0].headers) == {"Host", "User-Agent", "Accept", "Cache-Control"}
    assert server.requests[0].path.endswith("hidden") and "hidden" not in text(sandbox)


def test_a_stalled_server_holds_up_neither_uploads_nor_the_end(sandbox, server):
    server.document = sign(sandbox, {"version": 5})
    assert fetch(sandbox, server).returncode == 0
    server.then = STALL
    with Intake() as intake:
        service = start_service(sandbox, intake.url, *server.options)
        wait_until(lambda: server.requests[-1].answer == STALL)
        record(sandbox, "sleep", "60", env={"RUMPROF_WINDOW": "0.1"})
        wait_until(lambda: intake.accepted)
        service.terminate()
        assert service.wait(20) == 0
    # Had either waited for the fetch, it would have ended in a time-out.
    assert remote(sandbox)["last_error"] is None


def test_a_fetch_has_a_time_limit(sandbox, server):
    server.then = Repeating(b"HTTP/1.1 200 OK\r\n\r\n", b" ", pause_s=0.2)
    assert "broke off: Timeout" in fetch(sandbox, server).stderr


def test_a_service_sleeps_between_fetches_until_sighup(sandbox, server):
    service = start_service(sandbox, None, *server.options)
    wait_until(lambda: stored(sandbox) and remote(sandbox)["last_success"])

    def sleeps():
        (task,) = (text for path in pathlib.Path(f"/proc/{service.pid}/task").glob("*/status")
                   if "rumprof-flags" in (text := path.read_text()))
        return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", task, re.M)[1])

    def rests():
        before = sleeps()
        time.sleep(2)
        return sleeps() == before

    wait_until(rests)
    server.document = sign(sandbox, {"version": 6})
    service.send_signal(signal.SIGHUP)
    await_stored(sandbox, server)


@pytest.mark.parametrize("ending", ["stop", "exit"])
def test_an_app_fetches_in_process_and_may_end_during_a_fetch(sandbox, server, ending):
    host = programs.build("service_host.c", programs.BUILD / "librumprof-service.so",
                          f"-Wl,-rpath,{programs.BUILD}")
    app = sandbox.start(host, ending, 20000, stdin=subprocess.PIPE,
                        env={"FLAGS_URL": server.url, "RUMPROF_SPOOL": sandbox.spool})
    await_stored(sandbox, server)
    server.then = STALL
    wait_until(lambda: server.requests[-1].answer == STALL)
    assert app.communicate(timeout=20)[0] == "0\n" and app.returncode == 0
    assert (remote(sandbox)["interval_seconds"], remote(sandbox)["last_error"]) == (0.1, None)


def test_run_fetches_with_no_destination_and_no_spool(sandbox, server):
    script = 'until cat "$RUMPROF_SPOOL/remote.plist"; do sleep 0.1; done'
    result = sandbox.rumprof("run", *server.options, "sh", "-c", script)
    assert result.stdout.encode() == server.document
    refused = sandbox.rumprof("run", "--exec", *server.options, "true")
    assert refused.returncode == 125 and "--flags-url cannot go with --exec" in refused.stderr


def test_wrong_options_are_named(sandbox, server):
    for options, cause in [(server.options[:2], "needs the public key"),
                           (server.options[2:], "needs --flags-url"),
                           ([*server.options, "--flags-interval", "0"], "from 0.1 to 86400"),
                           ([*server.options, "--flags-url", "signed.plist"], "begin with https")]:
        result = serve_once(sandbox, None, *options)
        assert result.returncode == 2 and cause in result.stderr

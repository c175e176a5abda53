"""Flags that are configured but unread are unknown: no kill switch fails open."""

import errno
import json
import plistlib
import threading
import time

import pytest

from support import outbox, sdk
from support.intake import RESET, STALL, Intake
from support.remote import (CPU_TIME, ENABLED, HZ, ROLLOUT, FlagServer, answer, keygen, sign,
                            sign_with_openssl)
from support.sandbox import Sandbox, wait_until
from support.sdk import CONTINUOUS, IDLE, PENDING, App
from support.service import files, record, serve_once, spool_losses, start_service, status

RATE = "profiling_continuous_sample_rate"
DISCARDED = "discarded_by_flags"


@pytest.fixture
def server(sandbox):
    keygen(sandbox)
    with FlagServer(sign(sandbox, {"version": 5, ENABLED: False})) as serving:
        yield serving


@pytest.fixture
def intake():
    with Intake() as listening:
        yield listening


def text(sandbox):
    return " ".join(sandbox.rumprof("status", "--spool", sandbox.spool).stdout.split())


def run(sandbox, intake, server):
    return sandbox.rumprof("run", "--spool", sandbox.spool, "--endpoint", intake.url,
                           *server.options, "sleep", "0.05")


@pytest.mark.parametrize("is_enabled", [False, True])
def test_a_run_is_held_through_every_failure_and_then_judged(sandbox, server, intake, is_enabled):
    server.document = sign(sandbox, {"version": 5, ENABLED: is_enabled})
    server.then = 503
    said = run(sandbox, intake, server).stderr
    assert intake.requests == [] and "held until the remote flags are known" in said
    for failure in 404, RESET, answer(server.document.replace(b">5<", b">6<")):
        server.then = failure
        assert serve_once(sandbox, intake.url, *server.options).returncode == 1
    assert intake.requests == [] and len(outbox.waiting(sandbox)) == 1
    assert status(sandbox)["remote_flags"]["state"] == "unknown"
    assert "unknown no document has been verified yet" in text(sandbox)

    server.then = server.serve
    assert serve_once(sandbox, intake.url, *server.options).returncode == 0
    assert len(intake.requests) == is_enabled and outbox.waiting(sandbox) == []
    assert spool_losses(sandbox) == ({} if is_enabled else {DISCARDED: 1})
    assert status(sandbox)["remote_flags"]["state"] == "read"


def test_a_short_run_waits_for_a_slow_server_and_then_uploads(sandbox, server, intake):
    server.document = sign(sandbox, {"version": 5})
    uploads_before = []

    def serve_after_the_export(request):
        wait_until(lambda: files(sandbox, "outbox/*.entry") or intake.requests)
        uploads_before.extend(intake.requests)
        return server.serve(request)

    server.then = serve_after_the_export
    assert "uploaded 1 profile" in run(sandbox, intake, server).stderr and not uploads_before


def test_a_service_tries_again_soon_and_releases_by_itself(sandbox, server, intake):
    outbox.add_entry(sandbox)
    server.document, server.answers = sign(sandbox, {"version": 5}), [503]
    start_service(sandbox, intake.url, *server.options, "--flags-interval", "3600")
    wait_until(lambda: intake.requests)
    assert len(server.requests) == 2 and server.requests[1].received < intake.requests[0].received


def test_a_url_holds_the_spools_other_services_until_it_is_taken_away(sandbox, server, intake):
    outbox.add_entry(sandbox)
    server.then = STALL
    fetcher = start_service(sandbox, None, *server.options)
    wait_until(lambda: server.requests)
    assert serve_once(sandbox, intake.url).returncode == 1 and intake.requests == []
    fetcher.terminate()
    fetcher.wait(20)
    assert serve_once(sandbox, intake.url).returncode == 0 and len(intake.requests) == 1


def fetching_app(sandbox, server):
    return App(sandbox, env={"RUMPROF_FLAGS_URL": server.url, "RUMPROF_FLAGS_KEY": "flags.pub"})


@pytest.mark.parametrize("is_enabled, ending", [(False, "flush"), (True, "flush"), (True, "stop")])
def test_what_awaited_consent_also_awaits_the_flags(sandbox, server, is_enabled, ending):
    server.document = sign(sandbox, {"version": 5, ENABLED: is_enabled})
    app = fetching_app(sandbox, server).enable(PENDING).flush().do("service_start", None).work()
    app.do("consent", sdk.GRANTED).flush().do(f"service_{ending}", sdk.PATIENCE_MS)
    assert (sandbox.folder / "event.json").exists() == is_enabled
    assert (DISCARDED in spool_losses(sandbox)) != is_enabled


def test_an_apps_first_second_does_not_outrun_a_healthy_server(sandbox, server, intake):
    may_answer = threading.Event()
    server.then = lambda request: may_answer.wait(20) and server.serve(request)
    app = fetching_app(sandbox, server).enable().do("service_start", intake.url).work().flush()
    assert app.call("service_flush", 200) == -errno.ETIMEDOUT
    may_answer.set()
    wait_until(lambda: app.state == IDLE)
    app.flush().do("service_stop", sdk.PATIENCE_MS)
    assert intake.requests == [] and spool_losses(sandbox)[DISCARDED] >= 2


def add_entry(sandbox, *tags):
    return outbox.add_entry(sandbox, tags=["service:shop", *tags],
                            sampling={"overridden_flags": 0, "session_rate": 100})


def test_a_wrong_value_neither_deletes_a_profile_nor_holds_up_the_others(sandbox, server, intake):
    rules = [{"match": {"env": "off"}, ENABLED: False}]
    server.document = sign_with_openssl(
        sandbox, plistlib.dumps({"version": 5, "rules": rules, RATE: "1OO"}))
    waits, _, *sent = [add_entry(sandbox, tag) for tag in (
        "env:on", "env:off", "operation:launch", "profiling_flags_version:4")]
    result = serve_once(sandbox, intake.url, *server.options)
    assert result.returncode == 1 and f"since {RATE} there is wrong" in result.stderr
    assert [request.key for request in intake.requests] == sent
    assert "held until" not in text(sandbox)
    server.document = sign(sandbox, {"version": 6, RATE: 100})
    server.then = lambda request: time.sleep(0.2) or server.serve(request)  # slower than a pass
    assert serve_once(sandbox, intake.url, *server.options).returncode == 0
    assert intake.requests[-1].key == waits and spool_losses(sandbox) == {DISCARDED: 1}


@pytest.mark.parametrize("is_enabled", [True, False])
def test_only_a_kill_switch_deletes_what_outranks_a_rate(sandbox, server, intake, is_enabled):
    outbox.add_entry(sandbox, tags=["service:older", "profiling_cohort:cpu"])
    App(sandbox, env={"RUMPROF_SERVICE": "ordinary"}).enable().work().exit()
    App(sandbox, env={"RUMPROF_SERVICE": "opted"}).enable().do("flag", RATE, "100").work().exit()
    sandbox.write_defaults("set", {RATE: 100})
    App(sandbox, env={"RUMPROF_SERVICE": "set"}).enable().work().exit()
    server.document = sign(sandbox, {ENABLED: is_enabled, RATE: 0})
    assert serve_once(sandbox, intake.url, *server.options).returncode == 0
    assert {each.tags["service"] for each in intake.requests} == (
        {"older", "opted", "set"} if is_enabled else set())


def test_held_sessions_are_those_that_the_app_picks_under_the_document(sandbox, server):
    sessions = [f"abcdef01-0000-4000-8000-{number:012x}" for number in range(1, 41)]

    def upload_all():
        app = App(sandbox).session(sessions[0], 33.3).enable(continuous_sample_rate=100)
        for session in sessions:
            app.session(session, 33.3).flush()
        app.exit()
        with Intake() as intake:
            assert serve_once(sandbox, intake.url, *server.options, env=sdk.TOKEN).returncode == 0
        return {upload.event["session.id"] for upload in intake.requests}

    server.document = sign(sandbox, {RATE: 50})
    held = upload_all()
    assert held and spool_losses(sandbox)[DISCARDED] and held == upload_all()


def test_each_held_profile_is_judged_by_its_own_rules(sandbox, server, intake):
    rules = {"off": {ENABLED: False}, "none": {RATE: 0}, "wall": {CPU_TIME: False},
             "control": {ROLLOUT: 0}, "launch": {"profiling_app_launch_sample_rate": 0}}
    server.document = sign(sandbox, {"rules": [{"match": {"env": env}} | flags
                                               for env, flags in rules.items()]})
    cpu = "profiling_cohort:cpu"
    kept = [["env:other", cpu], ["env:wall"], ["env:control"], ["env:launch"],
            ["env:none", "operation:custom"], ["env:off", "profiling_flags_version:1"]]
    gone = [["env:off"], ["env:none"], ["env:wall", cpu], ["env:control", cpu],
            ["env:launch", "operation:launch"]]
    keys = [add_entry(sandbox, *tags) for tags in gone + kept]
    assert serve_once(sandbox, intake.url, *server.options).returncode == 0
    assert [request.key for request in intake.requests] == keys[len(gone):]
    assert spool_losses(sandbox) == {DISCARDED: len(gone)}


def test_a_rate_picks_the_held_installs_that_it_would_have_picked(sandbox, server, intake):
    ids = [f"web-{number}" for number in range(6)]
    for name in ids:
        record(sandbox, "true", env={"RUMPROF_SERVICE": name, "RUMPROF_INSTALL_ID": name}).wait()
    server.document = sign(sandbox, {RATE: 50})
    assert serve_once(sandbox, intake.url, *server.options).returncode == 0
    answers = sandbox.rumprof("flags", "rollout", "--spool", sandbox.spool, "--json", *ids).stdout
    picked = {each["id"] for each in json.loads(answers)["ids"] if each["continuous"]["in"]}
    assert {each.tags["service"] for each in intake.accepted} == picked and set() < picked < {*ids}


def restart(sandbox, **options):
    """The status of a new process."""
    app = App(sandbox, env={"RUMPROF_SERVICE": "shop"}).enable(**options)
    found = app.status
    app.exit()
    return found


def settings(sandbox):
    return status(sandbox, "--spool", sandbox.spool, "--service", "shop")["settings"]


def cut_short(path):
    path.write_bytes(path.read_bytes().partition(b"</dict>")[0])


def misspell(path):
    path.write_bytes(path.read_bytes().replace(b"<false/>", b"<string>flase</string>")
                     .replace(b"<true/>", b"<string>ture</string>"))


def link_to_nothing(path):
    path.unlink()
    path.symlink_to("gone")


DAMAGES = [cut_short, lambda path: path.write_bytes(b""), misspell, link_to_nothing]


@pytest.mark.parametrize("damage", DAMAGES, ids=["cut", "empty", "misspelt", "dangling"])
@pytest.mark.parametrize("seen", [False, True, None])
def test_a_restart_takes_a_damaged_plists_last_good_values_or_stays_off(sandbox, damage, seen):
    path = sandbox.write_defaults("shop", {ENABLED: bool(seen), HZ: 50})
    if seen is not None:
        restart(sandbox)
    damage(path)
    for _ in range(2):
        found = restart(sandbox)
        assert found["state"] == (CONTINUOUS if seen else IDLE)
        assert ("no last good values" in found["reason"]) == (seen is None)
        assert seen is None or found["sampling_hz"] == 50
    said = settings(sandbox)
    assert said["defaults_state"] == ("unknown" if seen is None else "last_good")
    assert said["flags"][ENABLED]["value"] == bool(seen) and "repair" in said["defaults_fix"]


def test_a_change_while_it_ran_is_the_last_good_one_and_a_deletion_forgets_it(sandbox):
    path = sandbox.write_defaults("shop", {ENABLED: True})
    app = App(sandbox, env={"RUMPROF_SERVICE": "shop"}).enable()
    sandbox.write_defaults("shop", {ENABLED: False})
    wait_until(lambda: app.state == IDLE)
    app.crash()
    cut_short(path)
    assert restart(sandbox)["reason"] == f"{ENABLED} is false in the defaults plist"
    path.unlink()
    assert restart(sandbox)["state"] == CONTINUOUS
    assert settings(sandbox)["defaults_state"] == "absent"
    path.write_bytes(b"")
    assert "no last good values" in restart(sandbox)["reason"]


@pytest.mark.parametrize("flag, effect", [(CPU_TIME, {"cohort": "wall"}), (RATE, {"state": IDLE}),
                                          (ROLLOUT, {"cohort": "control"})])
def test_a_wrong_switch_or_percentage_stays_off_though_the_file_is_then_cut(sandbox, flag, effect):
    path = sandbox.write_defaults("shop", {flag: "0,5"})
    assert effect.items() <= restart(sandbox, record_cpu_time=sdk.ON).items()
    cut_short(path)
    assert effect.items() <= restart(sandbox, record_cpu_time=sdk.ON).items()


@pytest.mark.parametrize("closed", ["file", "folder"])
def test_a_plist_that_may_no_longer_be_read_still_holds(closed):
    with Sandbox(ordinary_user=True) as sandbox:
        path = sandbox.write_defaults("true", {ENABLED: False})
        record(sandbox, "true").wait()
        (path if closed == "file" else path.parent).chmod(0)
        record(sandbox, "true").wait()
        path.parent.chmod(0o700)
        assert sandbox.spool.exists() and not sdk.recordings(sandbox)


@pytest.mark.parametrize("damage", DAMAGES[:3], ids=["cut", "empty", "misspelt"])
def test_a_damaged_document_still_holds_and_heals_but_never_backwards(sandbox, server, damage):
    serve_once(sandbox, None, *server.options)
    path, newest = sandbox.spool / "remote.plist", server.document
    for served, code in (sign(sandbox, {"version": 4, ENABLED: True}), 1), (newest, 0):
        damage(path)
        found = restart(sandbox)
        assert (found["profiling_killed_by"], found["flags_version"]) == ("remote", 5)
        assert status(sandbox)["remote_flags"]["state"] == "last_good"
        server.document = served
        assert serve_once(sandbox, None, *server.options).returncode == code
        assert path.read_bytes() == newest


def test_one_with_no_copy_stops_profiling_and_uploads_until_a_fetch(sandbox, server, intake):
    outbox.add_entry(sandbox)
    serve_once(sandbox, None)
    (sandbox.spool / "remote.plist").write_bytes(plistlib.dumps({"version": 5})[:-20])
    assert restart(sandbox)["state"] == IDLE
    assert serve_once(sandbox, intake.url).returncode == 1 and intake.requests == []
    assert "unknown remote.plist is damaged and has no good copy" in text(sandbox)
    server.document = sign(sandbox, {"version": 5})
    assert serve_once(sandbox, intake.url, *server.options).returncode == 0
    assert len(intake.requests) == 1 and restart(sandbox)["state"] == CONTINUOUS

"""Datadog's quota service is asked once for each RUM session, and only a refusal stops uploads."""

import json
import time
import urllib.parse

from support import remote, sdk
from support.intake import ENDLESS, RESET, STALL, Intake
from support.outbox import add_entry, assert_no_trace, drain, waiting
from support.sandbox import wait_until
from support.service import record, serve_once, spool_losses, start_service

SESSIONS = [f"abcdef02-0000-4000-8000-{number:012x}" for number in range(12)]


def decision(status=200, **attributes):
    return remote.answer(json.dumps({"data": {"attributes": attributes}}).encode(), status)


ADMITTED = decision(admitted=True, reason="quota_ok")
REFUSED = decision(429, admitted=False, reason="quota_exceeded")


class QuotaService(Intake):
    def __init__(self, *answers, then=ADMITTED):
        super().__init__(*answers, then=then)
        self.url = f"{self.base}/quota?via=proxy"
        self.options = ["--quota-url", self.url]

    @property
    def sessions(self):
        return [urllib.parse.parse_qs(request.path)["session_id"][0] for request in self.requests]


def add_entries(sandbox, sessions):
    for session in sessions:
        add_entry(sandbox, **{"session_id": session} if session else {})


def sessions_at(intake):
    return [request.event.get("session.id") for request in intake.accepted]


def test_each_session_is_asked_about_once_and_a_refused_one_is_counted(sandbox):
    kept, refused = SESSIONS[:2]
    env = sdk.TOKEN | {"RUMPROF_HEADERS": "X-Proxy=secret", "RUMPROF_BASIC_AUTH": "me:secret"}
    with Intake() as intake, QuotaService(ADMITTED, REFUSED) as quota:
        for is_first in True, False:
            add_entries(sandbox, [kept, refused, None, kept, refused])
            said = drain(sandbox, intake.url, *quota.options, env=env)
            assert said.count("refused a RUM session") == is_first
    assert quota.sessions == [kept, refused] and sessions_at(intake) == [kept, None, kept] * 2
    assert quota.requests[0].path == f"/quota?via=proxy&session_id={kept}"
    headers = quota.requests[0].headers
    assert set(headers) == {"Host", "User-Agent", "Accept", "DD-CLIENT-TOKEN"}
    assert (headers["DD-CLIENT-TOKEN"], headers["Accept"]) == ("token", "application/vnd.api+json")
    assert spool_losses(sandbox) == {"dropped_by_quota_service": 4} and not waiting(sandbox)
    assert "4  dropped because Datadog's quota" in sandbox.rumprof(
        "status", "--spool", sandbox.spool).stdout
    assert_no_trace(refused, sandbox, said)


def test_only_a_clear_refusal_stops_a_session(sandbox):
    admitting = [RESET, 429, ENDLESS, remote.answer(b'{"data": {"attr'), decision(admitted="no"),
                 decision(admitted=False, reason="backend_unavailable"),
                 decision(admitted=False, reason="backend_client_not_initialized"),
                 decision(429, admitted=True, reason="quota_exceeded")]
    refusing = [decision(admitted=False), decision(admitted=False, reason="a new one")]
    sessions = SESSIONS[:len(admitting + refusing)]
    add_entries(sandbox, sessions)
    (sandbox.spool / "sessions.json").write_text('{"version": 1, "admi')
    with Intake() as intake, QuotaService(*admitting, *refusing) as quota:
        drain(sandbox, intake.url, *quota.options, env=sdk.TOKEN)
    assert quota.sessions == sessions and sessions_at(intake) == sessions[:len(admitting)]


def test_todays_refusal_spares_the_backlog_of_an_outage(sandbox):
    old, live = SESSIONS[:2]
    add_entry(sandbox, session_id=old, start_ns=time.time_ns() - 5 * 3600 * 10**9)
    add_entries(sandbox, [live])
    with Intake() as intake, QuotaService(then=REFUSED) as quota:
        drain(sandbox, intake.url, *quota.options, env=sdk.TOKEN)
    assert quota.sessions == [live] and sessions_at(intake) == [old]


def test_the_oldest_answers_make_room(sandbox):
    add_entries(sandbox, SESSIONS[:1])
    path, old = sandbox.spool / "sessions.json", [f"{number:016x}" for number in range(1000)]
    path.write_text(json.dumps({"version": 1, "admitted": dict.fromkeys(old, False)}))
    with Intake() as intake, QuotaService() as quota:
        drain(sandbox, intake.url, *quota.options, env=sdk.TOKEN)
    assert list(json.loads(path.read_text())["admitted"])[:-1] == old[1:] and intake.accepted


def test_a_silent_service_holds_up_one_session_and_no_restart(sandbox):
    add_entries(sandbox, SESSIONS[:1])
    with Intake() as intake, QuotaService(then=STALL) as quota:
        killed = start_service(sandbox, intake.url, *quota.options, env=sdk.TOKEN)
        wait_until(lambda: quota.requests)
        killed.kill()
        killed.wait()
        add_entries(sandbox, SESSIONS[:4])
        drain(sandbox, intake.url, *quota.options, env=sdk.TOKEN)
    assert quota.sessions == SESSIONS[:2] and set(sessions_at(intake)) == set(SESSIONS[:4])


def test_nothing_is_asked_without_consent_or_of_an_endpoint(sandbox):
    add_entries(sandbox, SESSIONS[:1])
    with Intake() as intake, QuotaService(then=REFUSED) as quota:
        (sandbox.spool / "consent").write_text("pending\n")
        serve_once(sandbox, intake.url, *quota.options, env=sdk.TOKEN)
        (sandbox.spool / "consent").write_text("granted\n")
        drain(sandbox, intake.url, env=sdk.TOKEN)
    assert not quota.requests and len(intake.requests) == 1
    assert not (sandbox.spool / "sessions.json").exists()


def test_a_run_asks_too(sandbox):
    with Intake() as intake, QuotaService(then=REFUSED) as quota:
        result = sandbox.rumprof("run", "--spool", sandbox.spool, "--endpoint", intake.url,
                                 "--session-id", sdk.PICKED.upper(), "--", "true",
                                 env=sdk.TOKEN | {"RUMPROF_QUOTA_URL": quota.url})
    assert result.returncode == 0 and "refused a RUM session" in result.stderr
    assert quota.sessions == [sdk.PICKED] and not intake.requests


def test_nothing_is_asked_while_a_kill_switch_holds_or_may_hold(sandbox):
    remote.keygen(sandbox)
    document = remote.sign(sandbox, {"version": 1, remote.ENABLED: False})
    record(sandbox, "true", env={"RUMPROF_SESSION_ID": sdk.PICKED}).wait()
    with Intake() as intake, QuotaService() as quota, remote.FlagServer(document) as flags:
        for flags.then, left in (503, 1), (flags.serve, 0):
            serve_once(sandbox, intake.url, *quota.options, *flags.options, env=sdk.TOKEN)
            assert len(sdk.recordings(sandbox)) == left
    assert not quota.requests and not intake.requests


def test_an_app_asks_its_own_service_and_does_not_wait_for_it_to_stop(sandbox):
    with Intake() as intake, QuotaService(then=STALL) as own, QuotaService() as users:
        app = sdk.App(sandbox, env={"RUMPROF_QUOTA_URL": users.url}).enable()
        app.do("service_start", intake.url, f"quota_url={own.url}")
        app.session(sdk.PICKED).work().flush()
        app.call("service_flush", 0)
        wait_until(lambda: own.requests)
        app.call("service_stop", 0)
        app.do("service_start", intake.url).session(sdk.ALSO_PICKED).work().flush()
        app.do("service_stop", sdk.PATIENCE_MS).exit()
    assert own.sessions == [sdk.PICKED] and not users.requests
    assert set(sessions_at(intake)) >= {sdk.PICKED, sdk.ALSO_PICKED}

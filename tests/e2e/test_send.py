"""rumprof send, to an intake that reads requests with Python's own parsers."""

import gzip
import json
import re
import subprocess
import time
import urllib.parse

import pytest

from support import pprof
from support.certificates import self_signed_tls
from support.fixtures import (NAMES, expected_totals, inflated, read_request, saved_request,
                              write_fixtures)
from support.intake import Intake, dead_endpoint
from support.local_intake import LocalIntake, multipart
from support.outbox import add_entry, drain, make_profile, waiting

SECOND = 10**9
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
APPLICATION = "0a991d00-0000-4000-8000-000000000000"


@pytest.fixture
def folder(sandbox):
    return write_fixtures(sandbox)


def send(sandbox, intake, *arguments, status=0, **options):
    result = sandbox.rumprof("send", "--endpoint", intake.url, "--retry-delay", "0.01", *arguments,
                             **options)
    assert result.returncode == status, result.stderr
    return result


def sent(sandbox, *arguments, **options):
    with Intake() as intake:
        send(sandbox, intake, *arguments, **options)
    return [inflated(request) for request in intake.requests]


def query(request):
    return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(request.path).query))


def totals(profile):
    return {kind: profile.total(kind) for kind in profile.types}


def as_text(request):
    """All that an upload says, with its times counted from its start and its ids numbered."""
    profile = request.profile
    text = json.dumps([request.event, request.parts.get("rum-mobile-events.json", b"").decode(),
                       profile.comments, profile.start_ns, [s.labels for s in profile.samples]])
    text = text.replace(request.event["start"], "START").replace(request.event["end"], "END")
    text = re.sub(r"\d{19}", lambda time: str(int(time[0]) - request.start_ns), text)
    text = re.sub(r'(?<="timeStamp": )\d+', lambda ms: str(int(ms[0]) - request.start_ns // 10**6),
                  text)
    ids = list(dict.fromkeys(UUID.findall(text)))
    return UUID.sub(lambda found: f"id{ids.index(found[0])}", text), set(ids) - {APPLICATION}


def test_saved_requests_go_out_byte_for_byte(sandbox, folder):
    with Intake() as intake:
        result = send(sandbox, intake, "fixtures")
    for name, request in zip(NAMES, intake.requests, strict=True):
        saved = read_request(folder / name / "request.http")
        assert request.body == saved.body
        assert set(request.headers) - {"Accept"} == set(saved.headers)
        for header in set(saved.headers) - {"Host", "DD-REQUEST-ID"}:
            assert request.headers[header] == saved.headers[header]
    assert result.stdout.splitlines()[2].split() == [
        "accepted", "datadog", "fixtures/zero-cpu/request.http:", "HTTP", "202"]
    assert "accepted 7 of 7 uploads" in result.stderr


@pytest.mark.parametrize("protocol, part", [("datadog", "profile.pprof"), ("rum", "wall.pprof")])
def test_every_fixture_in_either_datadog_protocol(sandbox, folder, protocol, part):
    for name, request in zip(NAMES, sent(sandbox, folder, "--protocol", protocol), strict=True):
        saved = inflated(read_request(folder / name / "request.http"))
        assert totals(request.profile) == expected_totals(folder / name)["total"]
        assert {"event", *request.event["attachments"]} == set(request.parts)
        assert ("profile.pprof" if name == "ios-newer" else part) in request.parts
        assert ("runtime" in request.event) == (protocol == "rum")
        assert (request.start_ns, request.end_ns) == (saved.start_ns, saved.end_ns)
        for key in "family", "application.id", "session.id", "view.id", "vital.id":
            assert request.event.get(key) == saved.event.get(key)


def test_a_protocol_is_known_by_its_event_and_not_by_the_names_of_its_parts(sandbox, folder):
    ios = inflated(read_request(folder / "ios" / "request.http"))
    node = {"family": "node", "info": {"runtime": {"engine": "nodejs"}}}
    intake = LocalIntake(sandbox)
    for protocol, part, event in [("rum", "profile.pprof", ios.event),
                                  ("datadog", "wall.pprof", node)]:
        event = event | {"attachments": [part, "rum-mobile-events.json"]}
        body = multipart(("event", json.dumps(event).encode()), (part, ios.parts["wall.pprof"]),
                         ("rum-mobile-events.json", ios.parts["rum-mobile-events.json"]))
        assert intake.post(body)[0] == 202 and intake.uploads[-1]["protocol"] == protocol
        (sandbox.folder / "saved").write_bytes(saved_request(body))
        for options in [], ["--protocol", protocol]:
            request, = sent(sandbox, "saved", *options)
            assert request.body == body
            assert ("DD-REQUEST-ID" in request.headers) == (protocol == "rum")


def test_every_fixture_to_pyroscope_and_back(sandbox, folder):
    began_ns = time.time_ns()
    requests = sent(sandbox, folder, "--protocol", "pyroscope", "--fresh")
    assert [totals(pprof.parse(request.body)) for request in requests] == [
        {kind.removesuffix("-time"): total} for name in NAMES
        for kind, total in expected_totals(folder / name)["total"].items() if total]
    for request in requests:
        assert re.match("shop{.*env=fixture", query(request)["name"])
        assert began_ns - 60 * SECOND < int(query(request)["from"]) < time.time_ns()
    (sandbox.folder / "saved").write_bytes(saved_request(
        requests[-1].body, line=f"POST {requests[-1].path} HTTP/1.1"))
    back, = sent(sandbox, "saved")
    assert (back.tags["service"], back.tags["env"]) == ("shop", "fixture")
    assert back.start_ns == int(query(requests[-1])["from"])


def test_repeats_differ_only_in_times_and_ids(sandbox, folder):
    began_ns = time.time_ns()
    requests = sent(sandbox, folder, "--repeat", "3")
    seen = set()
    for name, request in zip(NAMES * 3, requests, strict=True):
        saved = inflated(read_request(folder / name / "request.http"))
        (text, ids), (saved_text, saved_ids) = as_text(request), as_text(saved)
        assert text == saved_text and ids and not ids & (seen | saved_ids)
        assert request.end_ns - request.start_ns == saved.end_ns - saved.start_ns
        assert request.event.get("application.id") == saved.event.get("application.id")
        assert request.profile.mappings == saved.profile.mappings
        assert request.headers["Content-Encoding"] == saved.headers["Content-Encoding"]
        assert request.key not in seen and (request.key == saved.key) == name.startswith("ios")
        seen |= ids | {request.key} - {None}
    assert all(one.end_ns <= next.start_ns for one, next in zip(requests, requests[1:]))
    assert began_ns - SECOND < requests[-1].end_ns <= time.time_ns()


def test_repeats_can_be_exact_copies(sandbox, folder):
    first, second = sent(sandbox, folder / "launch", "--repeat", "2", "--fresh=false")
    assert (first.key, first.body) == (second.key, second.body)


def test_a_real_series_stays_one(sandbox):
    sandbox.rumprof("run", "--cpu-time", "--spool", "spool", "--window", "0.1", "--application-id",
                    APPLICATION, "--session-id", APPLICATION[::-1][:8] + APPLICATION[8:], "--",
                    "sleep", "0.5")
    count = len(waiting(sandbox))
    plain, fresh = sent(sandbox, "spool/outbox"), sent(sandbox, "spool", "--repeat", "2")
    assert count > 0 and len(fresh) == 2 * count
    for turn in fresh[:count], fresh[count:]:
        assert [as_text(request)[0] for request in turn] == [as_text(x)[0] for x in plain]
        assert len({new.start_ns - old.start_ns for new, old in zip(turn, plain)}) == 1
        assert len({(x.tags["runtime-id"], x.event["session.id"]) for x in turn}) == 1
    with Intake() as intake:
        drain(sandbox, intake.url)
    by_service = {request.key: request.parts for request in intake.accepted}
    assert [by_service[request.key] for request in plain] == [request.parts for request in plain]


def test_files_of_other_years_are_all_brought_up_to_now(sandbox, folder):
    (sandbox.folder / "old").write_bytes(make_profile(start_ns=10**18))
    (sandbox.folder / "ahead").write_bytes(make_profile(start_ns=4 * 10**18))
    requests = sent(sandbox, "ahead", folder / "launch", "old", "--fresh")
    assert [x.tags["service"] for x in requests] == ["unnamed", "shop", "unnamed"]
    assert [(x.start_ns - requests[0].start_ns) // SECOND for x in requests] == [0, 2, 5]
    assert requests[-1].end_ns <= time.time_ns()


def test_a_pprof_of_ours_brings_its_event(sandbox, folder):
    with Intake() as intake:
        said = send(sandbox, intake, folder / "recovered" / "profile.pprof", "--env", "x").stderr
    assert intake.requests[0].parts == read_request(folder / "recovered" / "request.http").parts
    assert "--env is for pprof files without tags" in said


def test_any_other_pprof_gets_the_tags_of_the_options(sandbox):
    plain = gzip.decompress(make_profile(stacks=3, start_ns=10**18))
    zstd = subprocess.run(["zstd", "-c"], input=plain, capture_output=True, check=True).stdout
    requests = sent(sandbox, "-", "--service", "api", "--tag", "team:a", "--repeat", "2",
                    input=zstd, text=False, env={"DD_ENV": "test"})
    assert len({request.key for request in requests}) == 2
    for request in requests:
        assert request.tags.items() > {"service": "api", "team": "a", "env": "test"}.items()
        assert request.parts["profile.pprof"][:2] == b"\x1f\x8b"
        assert request.profile.total(pprof.WALL) == 6
        assert (request.start_ns, request.end_ns) == (request.profile.start_ns,
                                                      request.profile.end_ns)


def test_another_clients_parts_and_nested_ids_are_refreshed(sandbox):
    session = "ABCDEF01-2345-4678-89AB-CDEF01234567"
    event = {"start": "2001-09-09T03:46:40.5+02:00", "end": "2001-09-09T03:46:41.5+02:00",
             "application": {"id": APPLICATION}, "session": {"id": session}, "family": "node"}
    profile = make_profile(start_ns=10**18 + SECOND // 2)
    (sandbox.folder / "saved").write_bytes(saved_request(multipart(
        ("wall.pprof", profile), ("space.pprof", profile), ("metrics.json", b"[1,  2]"),
        ("event", json.dumps(event).encode()))))
    request, = sent(sandbox, "saved", "--fresh")
    start_ns = pprof.parse(request.parts["wall.pprof"]).start_ns
    assert pprof.parse(request.parts["space.pprof"]).start_ns == start_ns > 1.7e18
    assert request.event["start"] == time.strftime("%Y-%m-%dT%H:%M:%S.5+02:00",
                                                   time.gmtime(start_ns // SECOND + 7200))
    new = request.event["session"]["id"]
    assert new != session and new.isupper() and new[-12:] == session[-12:]
    assert request.event["application"]["id"] == APPLICATION
    assert request.parts["metrics.json"] == b"[1,  2]"


@pytest.mark.parametrize("options", [[], ["--fresh"], ["--protocol", "rum"],
                                     ["--protocol", "pyroscope"]], ids=" ".join)
def test_a_saved_credential_is_never_sent(sandbox, options):
    headers = dict.fromkeys(["DD-API-KEY", "Authorization", "Proxy-Authorization", "Cookie",
                             "X-Scope-OrgID", "X-Anything", "Host"], "saved-secret")
    (sandbox.folder / "saved").write_bytes(saved_request(
        multipart(("event", b"{}"), ("profile.pprof", make_profile())),
        headers | {"User-Agent": "a\rX-Smuggled: 1"},
        "POST http://me:saved-secret@intake.test/x?dd-api-key=saved-secret HTTP/1.1"))
    with Intake() as intake:
        result = send(sandbox, intake, "saved", *options, env={"RUMPROF_HEADERS": "X-Mine=yes"})
    assert len(intake.requests) == (2 if "pyroscope" in options else 1)
    for request in intake.requests:
        assert "secret" not in f"{request.path}{request.headers}{request.body}{result}"
        assert (request.headers["X-Mine"], request.headers["X-Smuggled"]) == ("yes", None)


def test_keys_and_certificates_follow_the_services_rules(sandbox, folder):
    (sandbox.folder / "token").write_text("my-token\n")
    with Intake(tls=self_signed_tls(sandbox)) as intake:
        assert "--ca-file" in send(sandbox, intake, folder, status=1).stderr
        assert not intake.requests
        send(sandbox, intake, folder, "--ca-file", "ca.pem", "--client-token-file", "token")
    assert [x.headers.get_all("DD-API-KEY") for x in intake.requests] == [["my-token"]] * 7
    assert all("runtime" in inflated(request).event for request in intake.requests)


def test_a_passing_fault_is_retried_and_a_refusal_is_reported(sandbox, folder):
    with Intake(503, 202, 400, 500, 500, 500, 403) as intake:
        result = send(sandbox, intake, "fixtures", status=1)
    assert [(line.split()[0], line[-3:]) for line in result.stdout.splitlines()] == [
        ("accepted", "202"), ("refused", "400"), ("refused", "500"), ("refused", "403")]
    assert "accepted 1 of 7 uploads; 3 not tried" in result.stderr and "DD_API_KEY" in result.stderr
    first, again = intake.requests[:2]
    assert again.key == first.key and query(again) == {"ddtags": "retry_count:1,retry_after:503"}


def test_nobody_listens(sandbox, folder):
    with dead_endpoint() as url:
        result = sandbox.rumprof("send", folder, "--endpoint", url, "--retry-delay", "0.01")
    assert result.returncode == 1 and result.stdout.startswith("failed")
    assert "intake is running" in result.stderr and "6 not tried" in result.stderr


def test_without_a_destination_nothing_is_sent(sandbox, folder):
    result = sandbox.run("strace", "-f", "-o", "calls", "-e", "trace=network", sandbox.cli, "send",
                         folder)
    assert result.returncode == 2 and "no destination, so nothing was sent" in result.stderr
    assert "connect(" not in (sandbox.folder / "calls").read_text()


def test_nothing_is_sent_unless_all_is_sound_and_allowed(sandbox, folder):
    (sandbox.folder / "cut").write_bytes(make_profile()[:-4])
    (sandbox.folder / "bad").write_bytes(saved_request(multipart(
        ("event", b"{"), ("profile.pprof", make_profile()))))
    add_entry(sandbox, make_profile())
    (sandbox.spool / "consent").write_text("pending\n")
    with Intake() as intake:
        said = send(sandbox, intake, folder, "cut", "bad", "spool", status=1).stderr
        for count in "0", "-1", "2x", "1e3":
            assert "--repeat" in send(sandbox, intake, folder, f"--repeat={count}", status=2).stderr
    assert not intake.requests and "nothing was sent" in said
    assert "cut short" in said and "bad: its event is not JSON" in said and "is pending" in said


@pytest.mark.parametrize("protocol", ["datadog", "rum", "pyroscope"])
def test_fresh_copies_still_validate_and_can_be_saved_and_sent_again(sandbox, folder, protocol):
    intake = LocalIntake(sandbox)
    options = ["--protocol", protocol, "--endpoint",
               intake.ingest if protocol == "pyroscope" else intake.endpoint]
    assert sandbox.rumprof("send", folder, "--repeat", "2", *options).returncode == 0
    assert {upload["protocol"] for upload in intake.uploads} == {protocol}
    (sandbox.folder / "saved").mkdir()
    for number in intake.ids():
        (sandbox.folder / "saved" / f"{number}.http").write_bytes(
            intake.fetch(f"uploads/{number}/request.http"))
    checked = sandbox.rumprof("validate", "saved")
    # Pyroscope gets the CPU time of five fixtures separately.
    count = 2 * (len(NAMES) + (5 if protocol == "pyroscope" else 0))
    assert f"{count} files, 0 errors, 0 warnings" in checked.stdout, checked.stdout
    assert sandbox.rumprof("send", "saved", "--fresh", *options).returncode == 0
    wall_ns = sum(expected_totals(folder / name)["total"][pprof.WALL] for name in NAMES)
    assert intake.merged().total(pprof.WALL) == 4 * wall_ns

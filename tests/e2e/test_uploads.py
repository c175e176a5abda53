"""From `rumprof run` to an intake that works, fails, stalls or is dead."""

import email.utils
import time

import pytest

from support import pprof, programs
from support.intake import ENDLESS, RESET, STALL, Intake, dead_endpoint
from support.sandbox import wait_until
from support.service import serve_once

APPLICATION = "0b6c1c1e-7d0a-4f6e-9a53-3f1d2c4b5a69"
SESSION = "c5b3c4ab-fa4a-4de9-8199-a522131ec48a"
RUM = ["--application-id", APPLICATION, "--session-id", SESSION]
SECRET = "0123456789abcdef0123456789abcdef"


def arguments(sandbox, endpoint, *options):
    return ["run", "--spool", sandbox.spool, *["--endpoint", endpoint] * bool(endpoint), *options,
            "--"]


def run(sandbox, endpoint, *options, command=("sleep", "0.05"), **more):
    result = sandbox.rumprof(*arguments(sandbox, endpoint, *options), *command, **more)
    assert result.returncode == 0, result.stderr
    return result


def files(sandbox, folder):
    return sorted((sandbox.spool / folder).glob("*"))


def assert_unbroken(requests):
    assert [int(r.tags["profile_seq"]) for r in requests] == list(range(len(requests)))
    for before, after in zip(requests, requests[1:]):
        assert after.start_ns == before.end_ns
        assert after.profile.start_ns == before.profile.end_ns


@pytest.mark.parametrize("protocol", ["datadog", "rum"])
def test_every_window_arrives_after_a_503(sandbox, protocol):
    with Intake(503) as intake:
        run(sandbox, intake.url, "--window", "1", "--protocol", protocol, *RUM, "--service", "shop",
            "--env", "test", "--app-version", "1.2", "--tag", "team:ui", command=("sleep", "2.5"))
    assert len(intake.accepted) == 3 and len(intake.requests) == 4
    assert_unbroken(intake.accepted)
    for request in intake.accepted:
        assert request.event["session.id"] == SESSION
        assert request.event["application.id"] == APPLICATION
        assert request.profile.label_values("rum.session_id") == {SESSION}
        wanted = {"service": "shop", "env": "test", "version": "1.2", "team": "ui"}
        assert wanted.items() <= request.tags.items()
        assert sorted(request.event["attachments"] + ["event"]) == sorted(request.parts)
    failed, repeated = intake.requests[:2]
    assert (failed.key, failed.parts) == (repeated.key, repeated.parts)
    assert len({request.key for request in intake.accepted}) == 3
    assert repeated.path.endswith("?ddtags=retry_count:1,retry_after:503") == (protocol == "rum")
    assert files(sandbox, "windows") == files(sandbox, "outbox") == files(sandbox, "runs") == []


@pytest.mark.parametrize("fault", [500, 408, 429, RESET, ENDLESS])
def test_a_brief_fault_at_exit_is_ridden_out(sandbox, fault):
    with Intake(fault) as intake:
        result = run(sandbox, intake.url)
    assert len(intake.accepted) == 1 and "cannot upload" not in result.stderr


def time_after_command(sandbox, endpoint, **more):
    process = sandbox.start(sandbox.cli, *arguments(sandbox, endpoint), "sh", "-c",
                            "sleep 0.05; echo ended", **more)
    assert process.stdout.readline() == "ended\n"
    ended = time.monotonic()
    errors = process.communicate(timeout=30)[1]
    assert process.returncode == 0
    return time.monotonic() - ended, errors


def assert_next_run_delivers_backlog(sandbox):
    waiting = {entry.stem.split("-")[1] for entry in files(sandbox, "outbox")}
    with Intake() as intake:
        run(sandbox, intake.url)
    assert waiting and waiting < {request.key for request in intake.accepted}
    assert len({id(request.connection) for request in intake.requests}) == 1
    assert files(sandbox, "outbox") == []


def test_a_dead_intake_costs_under_3_s_and_no_data(sandbox):
    with dead_endpoint() as url:
        delay, errors = time_after_command(sandbox, url)
    assert delay < 3 and f"cannot upload to {url}" in errors
    assert_next_run_delivers_backlog(sandbox)


def test_a_stalling_intake_costs_under_3_s_and_no_data(sandbox):
    with Intake(then=STALL) as intake:
        delay, errors = time_after_command(sandbox, intake.url)
    assert delay < 3 and "no answer in time" in errors and len(intake.requests) == 1
    assert_next_run_delivers_backlog(sandbox)


def test_a_stuck_name_lookup_costs_under_3_s(sandbox):
    resolver = programs.build("stuck_resolver.c", "-shared", "-fPIC")
    delay, errors = time_after_command(sandbox, "http://intake.invalid/",
                                       env={"LD_PRELOAD": resolver})
    assert delay < 3 and "stuck on intake.invalid" in errors and files(sandbox, "outbox")


def test_exports_go_on_behind_a_stalled_upload(sandbox):
    with Intake(then=STALL) as intake:
        sandbox.start(sandbox.cli, *arguments(sandbox, intake.url, "--window", "0.1"), "sleep", 30)
        wait_until(lambda: len(files(sandbox, "outbox")) >= 8)
        assert len(intake.requests) == 1


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_is_honoured(sandbox, form):
    def refuse(_):
        date = email.utils.formatdate(time.time() + 3.5, usegmt=True)
        return 429, {"Retry-After": "2" if form == "seconds" else date}

    with Intake(refuse) as intake:
        sandbox.start(sandbox.cli, *arguments(sandbox, intake.url, "--window", "0.2"), "sleep", 30)
        wait_until(lambda: intake.accepted)
    assert intake.requests[1].received - intake.requests[0].received >= 2


def test_an_entry_that_always_fails_does_not_block_the_rest(sandbox):
    run(sandbox, None, "--window", "0.1", command=("sleep", "0.25"))
    with Intake(500, 500) as intake:
        run(sandbox, intake.url)
    first, second, third = (request.key for request in intake.requests[:3])
    assert first == second != third and first in {request.key for request in intake.accepted}


@pytest.mark.parametrize("answer, advice", [(403, "DD_API_KEY"),
                                            ((307, {"Location": "/moved"}), "redirects")])
def test_data_waits_for_what_the_user_can_correct(sandbox, answer, advice):
    with Intake(then=answer) as intake:
        endpoint = intake.url.replace("//", f"//me:{SECRET}@") + f"?token={SECRET}"
        result = run(sandbox, endpoint, env={"DD_API_KEY": SECRET})
    assert advice in result.stderr and SECRET not in result.stderr
    assert 1 <= len(intake.requests) <= 6 and "/moved" not in [r.path for r in intake.requests]
    assert intake.requests[0].headers["DD-API-KEY"] == SECRET
    assert not any(SECRET.encode() in file.read_bytes() for file in files(sandbox, "outbox"))
    assert_next_run_delivers_backlog(sandbox)


def test_a_wrong_key_is_reported_while_the_command_runs(sandbox):
    with Intake(then=401) as intake:
        process = sandbox.start(sandbox.cli, *arguments(sandbox, intake.url, "--window", "0.1"),
                                "sleep", 30)
        assert "HTTP 401" in process.stderr.readline() and process.poll() is None


@pytest.mark.parametrize("status", [400, 413])
def test_a_refused_entry_is_kept_aside(sandbox, status):
    with Intake(then=status) as intake:
        result = run(sandbox, intake.url)
    (kept,) = files(sandbox, "aside")
    assert len(intake.requests) == 1 and str(kept) in result.stderr


def test_an_agent_is_found_by_datadogs_variables_and_gets_no_key(sandbox):
    with Intake() as tcp, Intake(unix_socket=sandbox.folder / "apm.socket") as unix:
        for variables in [{"DD_TRACE_AGENT_URL": unix.url}, {"DD_TRACE_AGENT_URL": tcp.base + "/"},
                          {"DD_AGENT_HOST": "127.0.0.1", "DD_TRACE_AGENT_PORT": tcp.port}]:
            run(sandbox, None, env=variables | {"DD_API_KEY": SECRET})
    assert (len(unix.accepted), len(tcp.accepted)) == (1, 2)
    for request in unix.requests + tcp.requests:
        assert request.path == "/profiling/v1/input" and "DD-API-KEY" not in request.headers
        assert list(request.parts) == ["event", "profile.pprof"]


def test_a_thousand_children_make_one_upload(sandbox):
    loop = "i=0; while [ $i -lt 1000 ]; do /bin/true; i=$((i + 1)); done"
    with Intake() as intake:
        run(sandbox, intake.url, "-o", "all.pprof", command=("sh", "-c", loop))
    assert 1 <= len(intake.requests) <= 2  # the shell may leave by _exit, and count as recovered
    uploaded = [request.profile for request in intake.accepted]
    assert len(set().union(*(profile.label_values("process_id") for profile in uploaded))) >= 1000
    saved = pprof.read(sandbox.folder / "all.pprof")
    assert sum(profile.total(pprof.WALL) for profile in uploaded) == saved.total(pprof.WALL)
    assert [file for file in files(sandbox, "windows") if file.stat().st_size] == []


def test_two_runs_on_one_spool_each_keep_their_own_windows(sandbox):
    with Intake() as intake:
        runs = {name: sandbox.start(sandbox.cli, *arguments(
            sandbox, intake.url, "--window", "0.1", "--service", name, "-o", name), "sleep", "1.05")
            for name in ["one", "two"]}
        assert [process.wait(30) for process in runs.values()] == [0, 0]
        assert serve_once(sandbox, intake.url).returncode == 0
    # A run that ends abandons the upload that it is in, which then comes again with the same key.
    by_key = {request.key: request for request in intake.accepted}
    assert len(intake.requests) <= len(by_key) + len(runs)
    for name in runs:
        own = [request for request in by_key.values() if request.tags["service"] == name]
        assert_unbroken(own)
        saved = pprof.read(sandbox.folder / name)
        assert saved.total(pprof.WALL) == sum(r.profile.total(pprof.WALL) for r in own) > 1e9

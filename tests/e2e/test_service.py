"""`rumprof service`, on windows that other processes leave."""

import os
import pathlib
import re
import signal
import time

import pytest

from support.intake import STALL, Intake, dead_endpoint
from support.sandbox import wait_until
from support.service import (files, in_namespaces, record, serve_once, spool_losses, start_service,
                             status)

SHORT = {"RUMPROF_WINDOW": 0.1}


def stop(process):
    process.terminate()
    errors = process.communicate(timeout=30)[1]
    assert process.returncode == 0, errors
    return errors


def test_two_services_deliver_the_windows_of_many_hosts_once(sandbox):
    with Intake() as intake:
        services = [start_service(sandbox, intake.url) for _ in range(2)]
        for host in [record(sandbox, "sleep", 0.6, env=SHORT) for _ in range(4)]:
            host.wait()
        wait_until(lambda: not files(sandbox, "windows/*") and not files(sandbox, "outbox/*"))
        assert status(sandbox)["spool"]["service_running"]
        for service in services:
            stop(service)
    report = status(sandbox)
    assert not report["spool"]["service_running"]
    sent = [(request.tags["runtime-id"], int(request.tags["profile_seq"]))
            for request in intake.requests]
    assert len(sent) == len(set(sent)) and len({host for host, _ in sent}) == 4
    assert all(number == 0 or (host, number - 1) in sent for host, number in sent)
    assert report["counters"]["windows_exported"] == sum(
        request.profile.totals["windows"] for request in intake.requests)


def test_once_succeeds_only_if_nothing_is_left_and_a_backlog_keeps_its_version(sandbox):
    record(sandbox, "true", env={"DD_VERSION": "1.0"}).wait()
    with dead_endpoint() as url:
        result = serve_once(sandbox, url)
    assert result.returncode == 1 and "still holds 1 profile and 0 windows" in result.stderr
    record(sandbox, "true", env={"DD_VERSION": "2.0"}).wait()
    with Intake() as intake:
        assert serve_once(sandbox, intake.url, env={"DD_VERSION": "3.0"}).returncode == 0
    assert [request.tags["version"] for request in intake.accepted] == ["1.0", "2.0"]


@pytest.mark.parametrize("options, exit_status", [([], 0), (["--once"], 1)])
def test_sigterm_stops_it_during_a_stalled_upload(sandbox, options, exit_status):
    record(sandbox, "sleep", 0.15, env=SHORT).wait()
    with Intake(then=STALL) as intake:
        service = start_service(sandbox, intake.url, *options)
        wait_until(lambda: intake.requests)
        service.terminate()
        assert service.wait(timeout=15) == exit_status
    assert files(sandbox, f"outbox/*-{intake.requests[0].key}.entry")


def test_sighup_makes_it_try_at_once(sandbox):
    record(sandbox, "true").wait()
    with Intake() as intake:
        service = start_service(sandbox, intake.url)
        assert "serving" in service.stderr.readline()
        service.send_signal(signal.SIGHUP)
        wait_until(lambda: intake.accepted)
        assert service.poll() is None


def test_a_killed_host_is_recovered(sandbox):
    with Intake() as intake:
        start_service(sandbox, intake.url)
        host = record(sandbox, "sleep", 60, env={"RUMPROF_WINDOW": 2})
        (window,) = wait_until(lambda: files(sandbox, "windows/*.open"))
        # Everything up to a checkpoint is kept. test_hazards_processes.py bounds their distance.
        wait_until(lambda: window.stat().st_size)
        alive_ns, size = time.time_ns(), window.stat().st_size
        wait_until(lambda: window.stat().st_size > size)
        host.kill()
        (request,) = wait_until(lambda: intake.accepted)
    assert request.tags["recovered"] == "true" and request.end_ns >= alive_ns - 250_000_000
    wait_until(lambda: status(sandbox)["counters"]["windows_recovered"] == 1)


@pytest.mark.root
def test_two_users_without_a_home_deliver_their_own_windows_with_their_own_keys(sandbox):
    cli = sandbox.copy_products("products") / "rumprof"
    sandbox.folder.chmod(0o755)
    sandbox.tmp.chmod(0o1777)
    users = {"shop": 60001, "mail": 60002}

    def start(name, *words, **variables):
        return sandbox.start(cli, *words, env={"HOME": None, "DD_SERVICE": name, **variables},
                             user=users[name], group=users[name], extra_groups=[])

    with Intake() as intake:
        services = [start(name, "service", "--endpoint", intake.url, DD_API_KEY=name * 8)
                    for name in users]
        hosts = {name: start(name, "run", "--exec", "--window", 0.1, "python3", "-c",
                             "import time; time.sleep(0.3)") for name in users}
        assert [host.wait() for host in hosts.values()] == [0, 0]
        wait_until(lambda: not list(sandbox.tmp.glob("*/windows/*"))
                   and not list(sandbox.tmp.glob("*/outbox/*")))
        logs = "".join(map(stop, services))
    assert {(request.tags["service"], request.headers["DD-API-KEY"],
             request.profile.comment_values("process")[0]) for request in intake.requests} == {
        (name, name * 8, f"{hosts[name].pid} python3") for name in users}
    kept = b"".join(path.read_bytes() for path in sandbox.tmp.rglob("*") if path.is_file())
    assert not any(name * 8 in logs or name.encode() * 8 in kept for name in users)


def test_strange_files_are_named_once_counted_and_stop_nothing(sandbox):
    record(sandbox, "true").wait()
    window = files(sandbox, "windows/*")[0].read_bytes()
    assert serve_once(sandbox, None).returncode == 1
    entry = files(sandbox, "outbox/*")[0].read_bytes()
    strange = []
    for place, sound in ("windows/{}.window", window), ("outbox/{}.entry", entry):
        for name, contents in {"cut": sound[:30], "empty": b"", "foreign": b"Dear diary,\n",
                               "flipped": sound[:20] + bytes([sound[20] ^ 4]) + sound[21:],
                               "newer": sound[:8] + b"\2" + sound[9:]}.items():
            strange.append(sandbox.spool / place.format(name))
            strange[-1].write_bytes(contents)
    with Intake() as intake:
        results = [serve_once(sandbox, intake.url) for _ in range(2)]
    assert [result.returncode for result in results] == [0, 0] and len(intake.requests) == 1
    for path in strange:
        assert sum(path.name in line for result in results
                   for line in result.stderr.splitlines()) == 1
        assert (sandbox.spool / "aside" / path.name).exists()
    assert spool_losses(sandbox) == {"set_aside_damaged": 6, "set_aside_foreign": 2,
                                     "set_aside_newer_version": 2}


@pytest.mark.parametrize("spoil", [lambda path: path.write_bytes(b"junk" * 3000), os.mkfifo,
                                   os.mkdir], ids=["junk", "fifo", "folder"])
def test_the_spools_own_records_may_be_spoilt_too(sandbox, spoil):
    record(sandbox, "true").wait()
    (sandbox.spool / "ledger").unlink()
    for name in "ledger", "notes.json", "uploads.json":
        spoil(sandbox.spool / name)
    assert record(sandbox, "true").wait(timeout=20) == 0
    assert status(sandbox)["contents"]["sealed_windows"]["count"] == 2
    with Intake() as intake:
        assert serve_once(sandbox, intake.url).returncode == 0
    report = status(sandbox)
    assert report["counters"]["windows_exported"] == 2
    assert report["counters"]["ledger_resets"] == (spoil not in (os.mkfifo, os.mkdir))
    assert report["losses"]["spool"]["set_aside_foreign"] == 3 * (spoil in (os.mkfifo, os.mkdir))
    assert report["uploads"]["uploaded"] == len(intake.accepted) > 0


def test_a_full_disk_loses_nothing(sandbox):
    script = """set -e; mkdir disk; mount -t tmpfs -o size=512k disk disk
        export RUMPROF_SPOOL=disk/spool
        "$1" run --exec --app-version stored true; "$1" service --once 2>/dev/null || true
        "$1" run --exec --app-version sealed true
        until [ -e disk/spool/windows/*.window ]; do sleep 0.01; done
        cat /dev/zero >disk/ballast 2>/dev/null || true
        "$1" service --once --endpoint "$2" || echo "full: $?"
        rm disk/ballast
        "$1" service --once --endpoint "$3"
    """
    with Intake() as intake, dead_endpoint() as url:
        result = sandbox.run(*in_namespaces(sandbox), "sh", "-c", script, "sh", sandbox.cli, url,
                             intake.url)
    assert (result.returncode, result.stdout) == (0, "full: 1\n"), result.stderr
    assert "No space left on device" in result.stderr
    assert [request.tags["version"] for request in intake.accepted] == ["stored", "sealed"]


@pytest.mark.parametrize("folder", [".", "outbox"])
def test_a_spool_that_others_can_write_to_is_refused(sandbox, folder):
    record(sandbox, "true").wait()
    (sandbox.spool / folder).chmod(0o770)
    with Intake() as intake:
        results = serve_once(sandbox, intake.url), sandbox.rumprof("status", "--spool", "spool")
    for result in results:
        assert result.returncode == 1 and "give it mode 700" in result.stderr
    assert not intake.requests and len(files(sandbox, "windows/*")) == 1


@pytest.mark.parametrize("folder", ["windows", "outbox"])
def test_once_does_not_take_an_unreadable_folder_for_an_empty_one(user_sandbox, folder):
    record(user_sandbox, "true").wait()
    (user_sandbox.spool / folder).chmod(0o300)
    result = serve_once(user_sandbox, None)
    (user_sandbox.spool / folder).chmod(0o700)
    assert result.returncode == 1 and f"{folder}: Permission denied" in result.stderr


def test_without_a_name_it_lists_the_spools(sandbox):
    sandbox.rumprof("run", "--exec", "--service", "shop", "true")
    result = sandbox.rumprof("service")
    assert result.returncode == 2
    assert f"--spool {sandbox.home}/.local/state/rumprof/shop\n" in result.stderr


def test_lines_for_the_journal_start_with_their_priority(sandbox):
    with (sandbox.folder / "log").open("w+") as log:
        stream = os.fstat(log.fileno())
        variables = {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        serve_once(sandbox, None, env=variables, stderr=log)
        log.seek(0)
        assert [line[:10] for line in log] == ["<4>serving", "<6>windows"]
    assert serve_once(sandbox, None, env=variables).stderr.startswith("rumprof: serving")


def test_an_idle_service_sleeps(sandbox):
    service = start_service(sandbox, None)
    assert "serving" in service.stderr.readline()
    wait_until(lambda: files(sandbox, "ledger") and files(sandbox, "ledger")[0].stat().st_size)

    def sleeps():
        return sum(int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", task.read_text(), re.M)[1])
                   for task in pathlib.Path(f"/proc/{service.pid}/task").glob("*/status"))

    def wakes_at_most_once_a_second():
        before = sleeps()
        time.sleep(3)
        return sleeps() - before <= 3

    wait_until(wakes_at_most_once_a_second)
    assert service.poll() is None

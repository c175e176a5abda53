"""What must survive a careless --spool, a stray file and a disk that misbehaves."""

import os
import subprocess

import pytest

from support.intake import Intake
from support.sandbox import wait_until
from support.service import files, in_namespaces, record, serve_once, start_service, status


@pytest.mark.parametrize("name", ["ledger", "notes.json", "windows/main.c", "outbox/letter.txt"])
def test_a_folder_of_the_users_is_not_made_a_spool(sandbox, name):
    path = sandbox.spool / name
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    result = sandbox.rumprof("run", "--spool", sandbox.spool, "true")
    assert result.returncode == 125 and f"destroy its '{name.partition('/')[0]}'" in result.stderr
    assert path.read_text() == "mine"


def test_a_large_stray_file_goes_before_any_profile(sandbox):
    for version in "123":
        record(sandbox, "true", env={"DD_VERSION": version}).wait()
    (sandbox.spool / "aside" / "core.1235").write_bytes(bytes(2 << 20))
    with Intake() as intake:
        serve_once(sandbox, intake.url, "--spool-size", "1M")
    assert len(intake.accepted) == 3 and not files(sandbox, "aside/*")


def test_run_says_when_the_quota_took_a_part_of_its_profile(sandbox):
    threads = ("import threading, time\n"
               "[threading.Thread(target=time.sleep, args=[1]).start() for _ in range(900)]")
    profile, result = sandbox.profile(
        "/usr/bin/python3", "-c", threads,
        options=["--spool", sandbox.spool, "--spool-size", "64K", "--window", "0.1"])
    assert "may lack windows" in result.stderr and any("may lack" in n for n in profile.notes)


def test_hosts_leave_a_service_room_to_drain_a_small_disk(sandbox):
    script = """set -e; mkdir disk; mount -t tmpfs -o size=256k disk disk
        export RUMPROF_SPOOL=disk/spool
        for i in $(seq 80); do "$1" run --exec --app-version "$i" true; done
        "$1" service --once --endpoint "$2" || "$1" service --once --endpoint "$2"
    """
    with Intake() as intake:
        result = sandbox.run(*in_namespaces(sandbox), "sh", "-c", script, "sh", sandbox.cli,
                             intake.url)
    assert result.returncode == 0 and 40 < len(intake.accepted) < 80, result.stderr


@pytest.mark.root
def test_an_entry_that_cannot_be_removed_is_sent_once(sandbox):
    record(sandbox, "true").wait()
    serve_once(sandbox, None)
    script = 'mount --bind "$1" "$1"; shift; exec "$@"'  # a mount point cannot be unlinked
    with Intake() as intake:
        sandbox.start("unshare", "--mount", "sh", "-ec", script, "sh", *files(sandbox, "outbox/*"),
                      sandbox.cli, "service", "--spool", sandbox.spool, "--endpoint", intake.url,
                      "--retry-delay", "0.01", stderr=subprocess.DEVNULL)
        wait_until(lambda: status(sandbox)["uploads"]["failures_in_a_row"] >= 4)
    assert len(intake.requests) == 1


def test_a_pipe_in_place_of_the_upload_state_hangs_nothing(sandbox):
    with Intake() as intake:
        start_service(sandbox, intake.url)
        wait_until(lambda: files(sandbox, "ledger"))
        (sandbox.spool / "uploads.json").unlink(missing_ok=True)
        os.mkfifo(sandbox.spool / "uploads.json")
        assert sandbox.rumprof("status", "--spool", sandbox.spool).stdout
        for count in 1, 2:
            record(sandbox, "sleep", 0.15, env={"RUMPROF_WINDOW": 0.1}).wait()
            wait_until(lambda: len({r.tags["runtime-id"] for r in intake.accepted}) == count)


@pytest.mark.root
def test_with_the_sampler_inside_a_child_that_cannot_reach_the_spool_is_counted(sandbox):
    script = ("import os, time; time.sleep(0.1); os.setuid(65534); child = os.fork(); "
              "time.sleep(0.1); child and os.wait()")
    profile, result = sandbox.profile("/usr/bin/python3", "-c", script,
                                      options=["--observer", "inside"])
    assert profile.totals["loss.windows_not_written"] == 1
    assert "windows_not_written 1" in result.stderr

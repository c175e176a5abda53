"""`rumprof status --check`, the metrics, and the service's file of them."""

import os
import re
import signal
import time

import pytest

from support import programs, remote
from support.intake import RESET, Intake
from support.outbox import add_entry
from support.sandbox import NOBODY, wait_until
from support.service import (files, in_namespaces, metrics, parse_metrics, record, serve_once,
                             start_service, status)
from support.windows import MS, SECOND, Window

QUICK = ["--retry-delay", 0.001]


def check(sandbox, *options, launcher=(), env=None):
    """Its lines. The exit status must agree with them."""
    result = sandbox.run(*launcher, sandbox.cli, "status", "--check", "--spool", sandbox.spool,
                         *options, env=env)
    assert (result.returncode, result.stderr) == (bool(result.stdout), "")
    return result.stdout.splitlines()


def failing(sandbox, *options, **more):
    return [line.partition(":")[0] for line in check(sandbox, *options, **more)]


def serve(sandbox, endpoint, *options):
    service = start_service(sandbox, endpoint, *options, umask=0o022)
    assert any("serving" in line for line in service.stderr)
    return service


def later(seconds):
    return {"LD_PRELOAD": programs.build("compat/clock.c", "-shared", "-fPIC"),
            "CLOCK_SHIFT_SECONDS": seconds}


def test_an_outage_fails_it_until_the_intake_is_back(sandbox):
    with Intake(503, 503, 503, 503) as intake:
        service = serve(sandbox, intake.url, *QUICK)
        assert check(sandbox) == []
        record(sandbox, "sleep", 0.2, env={"RUMPROF_WINDOW": 0.1}).wait()
        wait_until(lambda: check(sandbox) or intake.accepted)
        assert intake.accepted and check(sandbox) == [], "a brief fault needs nobody"
        intake.then = RESET
        record(sandbox, "sleep", 0.2, env={"RUMPROF_WINDOW": 0.1}).wait()
        (line,) = wait_until(lambda: check(sandbox))
        assert line.startswith(f"uploads: cannot upload to {intake.url}")
        assert metrics(sandbox)["check_failing", "uploads"] == 1
        intake.then = 202
        service.send_signal(signal.SIGHUP)
        wait_until(lambda: not files(sandbox, "outbox/*") and check(sandbox) == [])
        service.terminate()
        service.wait()
    assert failing(sandbox) == ["service"]


def test_a_wrong_key_fails_it_at_once_and_until_the_file_is_right(sandbox):
    key = sandbox.folder / "key"
    key.write_text("wrong" * 6)
    add_entry(sandbox)
    with Intake(then=lambda each: 202 if "right" in each.headers["DD-API-KEY"] else 403) as intake:
        service = serve(sandbox, intake.url, "--api-key-file", key, "--retry-delay", 300)
        (line,) = wait_until(lambda: check(sandbox))
        assert re.fullmatch(r"uploads: .*403.*check DD_API_KEY.* \(1 in a row\)", line)
        assert "wrongwrong" not in line
        key.write_text("right" * 6)
        service.send_signal(signal.SIGHUP)
        wait_until(lambda: check(sandbox) == [])
        assert len(intake.accepted) == 1


def test_only_work_that_waits_calls_for_a_service_and_only_old_work_is_a_backlog(sandbox):
    serve_once(sandbox, None)
    assert check(sandbox) == []
    add_entry(sandbox, start_ns=time.time_ns() - 601 * SECOND)
    assert failing(sandbox) == ["service"]
    add_entry(sandbox, start_ns=time.time_ns() - 3600 * SECOND)
    assert check(sandbox)[1].startswith("backlog: 2 waiting, the oldest 60 min old")
    (sandbox.spool / "consent").write_text("pending\n")
    assert check(sandbox) == [], "the app wants them to wait"


def test_a_loss_fails_it_for_the_interval_whoever_counted_it(sandbox):
    for _ in range(18):
        record(sandbox, "true", env={"RUMPROF_SPOOL_SIZE": "64K"}).wait()
    add_entry(sandbox)
    with Intake(400) as intake:
        assert serve_once(sandbox, intake.url, "--spool-size", "1M").returncode == 0
    lines = check(sandbox)
    assert [line.split()[:2] for line in lines] == [
        ["losses:", "dropped_over_size"], ["losses:", "set_aside_refused"]]
    assert "rose to 1 at" in lines[1] and len(check(sandbox)) == 2, "a check forgets nothing"
    assert check(sandbox, env=later(1000)) == check(sandbox, env=later(-86400)) == []
    assert failing(sandbox, "--interval", "1h", env=later(1000)) == ["losses"] * 2


@pytest.mark.parametrize("number, lines", [(4, []), (8, ["losses"])],
                         ids=["stacks_incomplete", "windows_not_written"])
def test_a_hosts_loss_fails_it_only_if_data_is_missing(sandbox, number, lines):
    serve_once(sandbox, None)
    window = Window(SECOND)
    window.thread(7, "main")
    window.add("loss", number, 3)
    window.save(sandbox.spool / "windows")
    assert sum(count for key, count in metrics(sandbox).items() if "losses" in key[0]) == 0
    with Intake() as intake:
        serve_once(sandbox, intake.url, "--spool-age", "3650d")
    assert sum(count for key, count in metrics(sandbox).items() if "losses" in key[0]) == 3
    assert failing(sandbox) == lines


def test_flags_that_are_refused_unreachable_stale_or_damaged(sandbox):
    remote.keygen(sandbox)
    document = remote.sign(sandbox, {"version": 7})
    with remote.FlagServer(document) as server:
        def fetch():
            serve_once(sandbox, None, *server.options)
            return check(sandbox)

        server.answers = [503]
        assert fetch() == [], "a first fetch may fail"
        assert fetch() == [] and metrics(sandbox)["flags_version", ] == 7
        server.answers = [503] * 3
        assert [len(fetch()) for _ in range(4)] == [0, 0, 1, 0]
        server.document = document.replace(b">7<", b">8<")
        assert "was altered" in fetch()[0]
        server.document = document
        assert fetch() == []
        assert check(sandbox, env=later(100))[0].startswith("flags: stale")
        (sandbox.spool / "remote.plist").write_text("<plist")
        assert check(sandbox)[0].startswith("flags: remote.plist is damaged")
        assert fetch() == []
    (sandbox.spool / "remote.plist").unlink()
    serve(sandbox, None)
    assert check(sandbox, env=later(100)) == [], "this service wants no flags"
    (sandbox.folder / "shop.plist").write_text("<plist")
    assert "shop.plist is faulty" in check(sandbox, "--defaults", "shop.plist")[0]


def test_a_user_who_can_only_read_gets_the_same_answer(sandbox):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    add_entry(sandbox)
    with Intake(then=403) as intake:
        serve(sandbox, intake.url, "--retry-delay", 300)
        expected = wait_until(lambda: check(sandbox))
    sandbox.folder.chmod(0o755)
    sandbox.cli = sandbox.copy(sandbox.cli)
    nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    reader = [*nobody, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    assert check(sandbox, launcher=reader) == expected
    assert check(sandbox, launcher=nobody)[0].startswith("spool: cannot read the spool")


def test_a_full_disk_and_a_damaged_ledger(user_sandbox):
    sandbox = user_sandbox
    sandbox.run("mkdir", "spool")
    result = sandbox.run(*in_namespaces(sandbox), "sh", "-c", """
        mount -t tmpfs -o size=1m,mode=700 none spool && "$0" service --once --spool spool &&
        "$0" status --check --spool spool && echo sound && head -c 950k /dev/zero >spool/.filler &&
        "$0" status --check --spool spool""", sandbox.cli)
    assert result.stdout.startswith("sound\nspool: its disk is full"), result.stderr
    serve_once(sandbox, None)
    (sandbox.spool / "ledger").write_text("x" * 8192)
    assert failing(sandbox) == ["spool"]
    assert not [key for key in metrics(sandbox) if key[0].endswith("_total")], "no false zero"


def test_without_a_name_it_covers_every_spool(sandbox):
    for name in "mail", "shop":
        sandbox.run("true", env={"LD_PRELOAD": sandbox.preload, "RUMPROF_SERVICE": name})
    paths = [str(sandbox.home / ".local/state/rumprof" / name) for name in ("mail", "shop")]
    result = sandbox.rumprof("status", "--check")
    assert result.returncode == 1 and paths == re.findall(
        rf"^({sandbox.home}.*): service: ", result.stdout, re.M)
    assert paths == re.findall(rf'^rumprof_flags_version{{spool="({sandbox.home}.*)"',
                               sandbox.rumprof("status", "--prometheus").stdout, re.M)


@pytest.mark.parametrize("options, words", [
    (["--check", "--json"], "only one"), (["--interval", "1h"], "goes with"),
    (["--check", "--interval", "5"], "its unit")])
def test_wrong_usage(sandbox, options, words):
    result = sandbox.rumprof("status", *options)
    assert (result.returncode, result.stdout) == (2, "") and words in result.stderr


def test_the_cost_adds_up_by_cohort_in_the_services_file(sandbox):
    file = sandbox.folder / "shop.prom"
    with Intake() as intake:
        service = serve(sandbox, intake.url, "--metrics-file", file, "--spool-age", "3650d")
        wait_until(file.exists)
        assert parse_metrics(file.read_text())["service_running", ] == 1
        with file.open() as first:
            for sequence, cohort in enumerate(["cpu", "control", "cpu"]):
                window = Window(60 * SECOND, sequence, cpu_time=cohort == "cpu")
                window.add("tag", f"profiling_cohort:{cohort}")
                window.thread(7, "main")
                path = window.save(sandbox.tmp, profiler_cpu_ns=5 * MS,
                                   observer_cpu_ns=(sequence + 1) * 100 * MS)
                path.rename(sandbox.spool / "windows" / path.name)
            wait_until(lambda: len(intake.accepted) == 3)
            service.send_signal(signal.SIGHUP)
            wait_until(lambda: parse_metrics(file.read_text())["profiled_seconds_total", "cpu"])
            assert parse_metrics(first.read())["uploads_total", ] == 0, "replaced, not rewritten"
        service.terminate()
        assert service.wait() == 0
    kept, printed = parse_metrics(file.read_text()), metrics(sandbox)
    del kept["status_timestamp_seconds", ], printed["status_timestamp_seconds", ]
    assert kept == printed and (kept["uploads_total", ], kept["service_running", ]) == (3, 0)
    assert {cohort: [kept[f"{name}_seconds_total", cohort]
                     for name in ("profiled", "profiler_cpu", "observer_cpu")]
            for cohort in ("wall", "control", "cpu")} == {
        "wall": [0, 0, 0], "control": [60, 0.005, 0.2], "cpu": [120, 0.01, 0.4]}
    assert status(sandbox)["cost"]["cpu"]["observer_cpu_ns"] == 400 * MS
    assert "410 ms in 120 s, or 0.34% of a core" in sandbox.rumprof(
        "status", "--spool", sandbox.spool).stdout
    assert file.stat().st_mode & 0o444 == 0o444 and not list(sandbox.folder.glob("*.tmp"))


@pytest.mark.parametrize("name, cause", [("none/a.prom", "No such"), ("tmp", "not a regular")])
def test_a_metrics_file_that_cannot_be_written_stops_no_upload(sandbox, name, cause):
    add_entry(sandbox)
    with Intake() as intake:
        result = serve_once(sandbox, intake.url, env={"RUMPROF_METRICS_FILE": name})
    assert result.returncode == 1 and len(intake.accepted) == 1
    assert re.search(f"RUMPROF_METRICS_FILE: .*{name}.*{cause}", result.stderr)

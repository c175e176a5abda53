"""`rumprof status`, for people and for programs."""

import errno
import json

import pytest

from support import programs
from support.intake import Intake
from support.sandbox import wait_until
from support.service import files, in_namespaces, record, serve_once, spool_losses, status

# Members may be added. None of these may go, or change its meaning, within format 1.
MEMBERS = {
    "": "format rumprof_version time problems spool contents app uploads counted_since losses "
        "counters notes settings machine remote_flags running_hosts cost",
    "cost": "wall control cpu",
    "cost.cpu": "profiled_ns profiler_cpu_ns observer_cpu_ns",
    "running_hosts": "count sources",
    "running_hosts.sources": "timer perf",
    "remote_flags": "version stored url interval_seconds last_success last_error "
                    "failures_in_a_row overdue state fix",
    "spool": "path service_running service_expected disk_full bytes max_bytes max_age_seconds",
    "contents": "open_windows sealed_windows outbox aside pending_windows",
    "app": "consent paused blocks_uploads",
    "contents.outbox": "count bytes oldest oldest_age_seconds",
    "uploads": "destination protocol uploaded last_success last_error failures_in_a_row "
               "failing next_attempt",
    "losses": "spool hosts last_counted windows_not_read",
    "losses.spool": "dropped_over_size dropped_over_age set_aside_damaged set_aside_foreign "
                    "set_aside_newer_version set_aside_refused discarded_by_flags "
                    "dropped_by_quota_service",
    "counters": "aside_files_removed ledger_resets windows_exported windows_recovered "
                "profiles_with_unopened_modules",
    "settings": "service defaults_file defaults_state defaults_fix tags flags",
    "settings.flags.profiling_sampling_hz": "value source kill_switch",
    "machine": "system release architecture tick_hz features",
    "machine.features.cpu_timers": "works cause effect",
}
# A distribution's own settings may refuse these.
BY_POLICY = {"perf", "attach"}


def text(sandbox):
    result = sandbox.rumprof("status", "--spool", sandbox.spool)
    assert (result.returncode, result.stderr) == (0, "")
    return " ".join(result.stdout.split())


def test_the_json_keeps_its_members_and_reading_changes_nothing(sandbox):
    record(sandbox, "true").wait()
    before = {path: path.stat().st_mtime_ns for path in files(sandbox, "**/*")}
    report = status(sandbox)
    assert before == {path: path.stat().st_mtime_ns for path in files(sandbox, "**/*")}
    for path, names in MEMBERS.items():
        found = report
        for key in filter(None, path.split(".")):
            found = found[key]
        assert set(found) == set(names.split())
    assert (report["format"], report["problems"]) == (1, [])
    assert (report["spool"]["max_bytes"], report["spool"]["max_age_seconds"]) == (
        512 << 20, 30 * 86400)
    assert report["contents"]["sealed_windows"]["count"] == 1
    assert report["contents"]["sealed_windows"]["oldest_age_seconds"] in range(60)
    features = report["machine"]["features"]
    assert all(features[name]["works"] for name in features.keys() - BY_POLICY)
    assert features["perf"]["works"] == sandbox.allows_perf


def test_it_finds_spools_by_name_and_creates_none(sandbox):
    sandbox.rumprof("run", "--exec", "--service", "shop", "true")
    sandbox.rumprof("run", "--exec", "--service", "mail", "true", env={"HOME": None})
    paths = [status(sandbox, "--service", name)["spool"]["path"] for name in ["shop", "mail"]]
    listed = [spool["path"] for spool in status(sandbox, "--json")["spools"]]
    assert [path for path in listed if path.startswith(str(sandbox.folder))] == paths
    for options, cause in (["--service", "none"], "no spool"), (["--spool", "none"], "not a spool"):
        result = sandbox.rumprof("status", *options)
        assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr
    assert not list(sandbox.folder.rglob("*none"))


def test_it_names_the_kill_switch_of_the_spools_service(sandbox):
    record(sandbox, "true", env={"DD_SERVICE": "shop"}).wait()
    serve_once(sandbox, None)
    plist = sandbox.write_defaults("shop", {"profiling_record_cpu_time": False,
                                            "profiling_sampling_hz": "often"})
    report = status(sandbox, env={"RUMPROF_CPU_TIME": 1, "RUMPROF_WINDOW": 0.1})
    flags = report["settings"]["flags"]
    assert flags["profiling_record_cpu_time"] == {"value": False, "source": "defaults",
                                                  "kill_switch": True}
    assert flags["profiling_window_seconds"] == {"value": 0.1, "source": "environment",
                                                 "kill_switch": False}
    assert len(report["problems"]) == 1 and "profiling_sampling_hz" in report["problems"][0]
    assert f"profiling_record_cpu_time false, by the kill switch in {plist}" in text(sandbox)


def test_a_wrong_key_shows_with_its_fix_until_the_right_one_delivers(sandbox):
    record(sandbox, "true").wait()
    key = sandbox.folder / "key"
    with Intake(then=403) as intake:
        key.write_text("wrong" * 6)
        assert serve_once(sandbox, intake.url, "--api-key-file", key).returncode == 1
        uploads = status(sandbox)["uploads"]
        assert "403" in uploads["last_error"]["message"] and uploads["next_attempt"]
        assert (uploads["last_success"], uploads["uploaded"]) == (None, 0)
        assert f"fix {uploads['last_error']['fix']}" in text(sandbox)
        assert "wrongwrong" not in text(sandbox) and "profiles to upload 1 in" in text(sandbox)
        key.write_bytes(b"\xef\xbb\xbf" + b"right" * 6 + b"\r\n")
        record(sandbox, "true").wait()
        intake.answers, intake.then = [400], 202
        assert serve_once(sandbox, intake.url, "--api-key-file", key).returncode == 0
    assert [request.headers["DD-API-KEY"] for request in intake.accepted] == ["right" * 6]
    uploads = status(sandbox)["uploads"]
    assert (uploads["uploaded"], uploads["failures_in_a_row"], uploads["next_attempt"]) == (
        1, 0, None)
    assert uploads["last_success"] and spool_losses(sandbox) == {"set_aside_refused": 1}


def test_a_module_that_the_service_cannot_open(sandbox):
    program = sandbox.folder / "gone\x1b[2J"
    sandbox.copy(programs.build("spin.c")).rename(program)
    record(sandbox, program, 100).wait()
    program.unlink()
    with Intake() as intake:
        serve_once(sandbox, intake.url)
    assert "spin" not in intake.accepted[0].profile.functions()
    report = status(sandbox)
    assert report["counters"]["profiles_with_unopened_modules"] == 1
    assert any(note["text"].startswith(f"{program} was gone") for note in report["notes"])
    assert "gone\\x1b[2J was gone" in text(sandbox)


def test_a_hosts_losses_and_notes_show_before_and_after_the_export(user_sandbox):
    sandbox = user_sandbox
    sandbox.run("prlimit", "--sigpending=0", sandbox.cli, "run", "--exec", "--spool", "spool",
                "--sampler", "timer", programs.build("spin.c"), 400)
    wait_until(lambda: files(sandbox, "windows/*.window"))
    for _ in "before", "after":
        report = status(sandbox)
        assert report["losses"]["hosts"]["threads_without_timer"] == 1
        assert any("ulimit -i" in note["text"] for note in report["notes"])
        assert "1 in hosts: threads_without_timer" in text(sandbox)
        serve_once(sandbox, None)


def test_the_machine_is_probed(user_sandbox):
    def broken(*command):
        result = user_sandbox.run(*command, user_sandbox.cli, "status", "--json")
        features = json.loads(result.stdout)["machine"]["features"]
        return [name for name, feature in features.items()
                if not feature["works"] and name not in BY_POLICY]

    assert broken("prlimit", "--sigpending=0") == ["cpu_timers"]
    assert "blocked_stacks" in broken(*in_namespaces(user_sandbox), "sh", "-c",
                                      'mount -t tmpfs none /proc && exec "$@"', "sh")


@pytest.mark.parametrize("error, paranoid, words", [
    (0, 2, "filter kills"), (errno.EPERM, 3, "--cap-add PERFMON"), (errno.ENOSYS, 2, "seccomp"),
    (errno.EACCES, 3, "perf_event_paranoid=2"), (errno.ENOSYS, None, "CONFIG_PERF_EVENTS")])
def test_what_refuses_perf_is_named_with_its_cure(user_sandbox, error, paranoid, words):
    script = "mount -t tmpfs none /proc/sys/kernel && "
    if paranoid:
        script += f"echo {paranoid} >/proc/sys/kernel/perf_event_paranoid && "
    result = user_sandbox.run(*in_namespaces(user_sandbox), "sh", "-c", script + 'exec "$@"', "sh",
                              programs.build("perf_answer.c"), error, user_sandbox.cli, "status",
                              "--json")
    assert words in json.loads(result.stdout)["machine"]["features"]["perf"]["cause"]


def test_running_hosts_are_counted_with_their_source(sandbox):
    host = record(sandbox, programs.build("spin.c"), 60_000)
    wait_until(lambda: files(sandbox, "windows/*.open")
               and status(sandbox)["running_hosts"]["sources"]["timer"])
    assert "processes 1 with stacks from the timer 1 with stacks from perf 0" in text(sandbox)
    host.kill()
    host.wait()
    assert status(sandbox)["running_hosts"]["count"] == 0


def test_a_host_that_started_under_the_kill_switch_is_said_to_need_a_restart(sandbox):
    plist = sandbox.write_defaults("shop", {"is_profiling_enabled": False})
    host = sandbox.start(sandbox.cli, "run", "--exec", "--spool", sandbox.spool, "--service=shop",
                         "--sampler", "timer", "sh", "-c", "echo started; while :; do :; done")
    assert host.stdout.readline() == "started\n"
    plist.unlink()
    wait_until(lambda: files(sandbox, "windows/*.open") and "restart" in text(sandbox).lower())

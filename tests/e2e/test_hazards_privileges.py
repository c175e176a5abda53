"""The observer keeps the windows of a host that gives up rights, and lends it none of its own."""

import os
import plistlib
import subprocess

import pytest

from support import hosts
from support.hazards import (OUTSIDE, SHORT_WINDOWS, assert_sampled, build, has_note, on,
                             processes_in)
from support.intake import Intake
from support.pprof import CPU, WALL
from support.sandbox import DOCKER, NOBODY, ROOT, TIMEOUT, wait_until
from support.service import in_namespaces

AS_ROOT = [(hosts.OUTSIDE, ROOT), (hosts.OUTSIDE, DOCKER)]
AS_NOBODY = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]
RARE_HZ = 37


@on(*AS_ROOT)
def test_workers_that_drop_root_upload_their_windows_as_they_close(host):
    def busy_windows(worker):
        return sum(request.profile.comment_values("process") == [f"{worker} workers"]
                   and request.profile.total(CPU, "serve") > 0 for request in intake.accepted)

    with Intake() as intake:
        process = hosts.start(host.sandbox, host.mode, build("workers.c"), "drop_root_around_forks",
                              options=["--endpoint", intake.url, *SHORT_WINDOWS],
                              stdin=subprocess.PIPE)
        workers = process.stdout.readline().split()
        wait_until(lambda: min(map(busy_windows, workers)) >= 3, TIMEOUT)
        run = hosts.finish(host.sandbox, process)
    assert run.profile.totals["loss.windows_not_written"] == 0
    waits = run.profile.where(lambda sample: "serve" in sample.stack and "work" not in sample.stack)
    if host.sandbox.setting == ROOT:
        assert waits.label_values("process_id") == set(workers), run.profile.describe()
    else:
        # The price of a host that may not be read.
        assert run.profile.total(WALL, "[blocked: stack unreadable]") > 0
        assert has_note(run, "SYS_PTRACE") and has_note(run, "--observer inside")
        assert "SYS_PTRACE" in run.stderr


@on(*OUTSIDE)
@pytest.mark.parametrize("scenario, options", [
    ("change_root", []), ("hide_temporary_folder", []), ("go_on_with_a_child", ["--pid", "--fork"]),
    ("go_on_with_a_child", ["--pid", "--fork", "--mount-proc"]),
], ids=["chroot", "private tmp", "pid namespace", "pid namespace and proc"])
def test_a_host_that_sees_other_files_or_ids_has_all_of_its_stacks(host, scenario, options):
    run = host.same(*in_namespaces(host.sandbox, *options), build("sandboxes.c"), scenario,
                    sampled="work_shut_in", options=SHORT_WINDOWS)
    assert run.profile.totals["loss.windows_not_written"] == 0
    for function in "work_shut_in", "rest_shut_in":
        processes = processes_in(run.profile, function)
        assert len(processes) == 2, run.profile.describe()
        assert not options or processes == {"1", "2"}


@pytest.fixture
def folders(host):
    """One folder that only root may enter, and one of the ordinary user's, with a link to it."""
    box = host.sandbox
    box.folder.chmod(0o755)
    box.cli = box.copy_products("products") / "rumprof"
    closed, own = box.folder / "closed", box.folder / "own"
    closed.mkdir(0o700)
    own.mkdir(0o700)
    (own / "link").symlink_to(closed)
    os.chown(own, NOBODY, NOBODY)
    return closed, own


def run_child(host, *options, **variables):
    """A root run, whose command becomes an ordinary user's program with settings of its own."""
    settings = [f"RUMPROF_{name.upper()}={value}" for name, value in variables.items()]
    run = hosts.run(host.sandbox, host.mode, *AS_NOBODY, "env", *settings,
                    host.sandbox.copy(build("surroundings.c")), "let_windows_pass",
                    options=options)
    assert run.stdout == "finished\n"


@on(*AS_ROOT)
def test_a_child_gets_only_a_spool_that_it_could_write_itself(host, folders):
    closed, own = folders
    for spool in closed, closed / "spool", own / "link" / "spool":
        run_child(host, spool=spool)
        assert not list(closed.iterdir())
    run_child(host, spool=own / "spool")
    assert list(own.glob("spool/windows/*"))
    assert {path.stat().st_uid for path in own.glob("spool/**/*")} == {NOBODY}


@on(*AS_ROOT)
def test_a_child_gets_only_a_plist_that_it_could_read_itself(host, folders):
    closed, own = folders

    def is_read(plist):
        with Intake() as intake:
            # With the run's spool, and with one of its own.
            run_child(host, "--endpoint", intake.url, defaults=plist)
            run_child(host, defaults=plist, spool=own / "spool")
            served = host.sandbox.run(*AS_NOBODY, host.sandbox.cli, "service", "--once", "--spool",
                                      own / "spool", "--endpoint", intake.url)
        assert served.returncode == 0, served.stderr
        return any(request.profile.period == 10**9 // RARE_HZ for request in intake.accepted)

    for folder in closed, own:
        (folder / "flags.plist").write_bytes(plistlib.dumps({"profiling_sampling_hz": RARE_HZ}))
    assert is_read(own / "flags.plist")
    assert not is_read(closed / "flags.plist") and not is_read(own / "link" / "flags.plist")


@on(*OUTSIDE)
def test_a_host_that_scribbles_over_its_shared_memory_harms_no_other(host):
    run = host.profiled(build("steps.c"), "work_beside_a_scribbler")
    pid, cpu_ns = run.stdout.split()[:2]
    assert run.profile.totals["recovered_windows"] == 0, "the observer died"
    run.profile = run.profile.with_label("process_id", pid)
    assert_sampled(run, "work_early")
    assert_sampled(run, "work_late")
    assert "scribble" not in run.profile.functions()
    assert run.profile.total(CPU) == pytest.approx(int(cpu_ns), abs=5e6)

"""`rumprof attach` profiles running processes, changes nothing in them, and says why it cannot."""

import contextlib
import os
import pathlib
import pty
import re
import signal
import subprocess

import pytest

from support import programs
from support.attaching import (OUTPUT, attach, children_of, detach, has_ended, need_perf,
                               need_to_read_siblings, observer_of, state)
from support.intake import Intake
from support.pprof import CPU, WALL
from support.sandbox import DOCKER, FILTERED, NOBODY, Sandbox, wait_until
from support.service import files, in_namespaces


def family():
    return programs.build("family.c", "-static")


def start(sandbox, *command, **options):
    target = sandbox.start(*command or [family()], stdin=subprocess.PIPE, **options)
    assert target.stdout.readline() == "ready\n"
    return target


def work(target):
    """The CPU time that it took in the target, and in its new child."""
    target.stdin.write("work\n")
    target.stdin.flush()
    own_us, child_us = map(int, target.stdout.readline().split())
    return own_us * 1000, child_us * 1000


def refusal(sandbox, *arguments, status=1):
    result = sandbox.rumprof("attach", "-o", OUTPUT, "--duration", 0.1, *arguments)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert not (sandbox.folder / OUTPUT).exists() and list(sandbox.tmp.iterdir()) == []
    return result.stderr


def test_a_static_program_with_its_threads_and_children(either_sandbox):
    need_perf(either_sandbox)
    target = start(either_sandbox)
    work(target)
    rumprof = attach(either_sandbox, target.pid)
    own_ns, child_ns = work(target)
    profile, errors = detach(either_sandbox, rumprof)
    assert {"serve", "parked_thread", "early_child", "late_child"} <= profile.functions()
    own = profile.with_label("process_id", str(target.pid))
    assert own.total(CPU) == pytest.approx(own_ns, rel=0.05), "only the time since it attached"
    assert own.share(CPU, "compute") > 0.5, own.describe(CPU)
    assert profile.total(CPU) == pytest.approx(own_ns + child_ns, rel=0.05)
    assert "service:family" in profile.tags and f"wrote {OUTPUT}" in errors
    assert profile.comment_values("partial") == ["attach"] and "Sampling cost" in errors
    assert "\r" not in errors and "without perf" not in errors and "running;" not in errors
    assert list(either_sandbox.tmp.iterdir()) == []


def test_without_perf_it_says_so_first_and_gives_blocked_stacks_and_totals():
    with Sandbox(setting=FILTERED) as sandbox:
        target = start(sandbox)
        rumprof = attach(sandbox, target.pid)
        assert re.search("blocked stacks and totals only.*seccomp", rumprof.said)
        used_ns = sum(work(target))
        profile, _ = detach(sandbox, rumprof, signal.SIGTERM)
        assert {"parked_thread", "early_child", "late_child"} <= profile.functions()
        assert profile.total(CPU) == pytest.approx(used_ns, rel=0.05)
        (sandbox.folder / OUTPUT).unlink()
        assert "seccomp" in refusal(sandbox, "--sampler", "perf", target.pid)


def test_it_ends_when_all_of_its_targets_have(sandbox):
    first, second = start(sandbox), start(sandbox, family(), "without a main thread")
    wait_until(lambda: state(second.pid) == "Z")
    rumprof = attach(sandbox, first.pid, second.pid, first.pid)
    observer = observer_of(rumprof.pid)
    used_ns = 0
    for target in first, second:
        used_ns += sum(work(target))
        target.communicate()
    profile, errors = detach(sandbox, rumprof, None)
    for target in first, second:
        assert profile.with_label("process_id", str(target.pid)).total(WALL, "parked_thread") > 0
    assert profile.total(CPU) == pytest.approx(used_ns, rel=0.05)
    assert "every process has ended" in errors
    wait_until(lambda: has_ended(observer))


def test_it_ends_after_its_duration_and_uploads(sandbox):
    need_to_read_siblings(sandbox)
    (sandbox.folder / "shop").symlink_to(family())
    target = start(sandbox, "./shop")
    with Intake() as intake:
        result = sandbox.rumprof("attach", target.pid, "--duration", 0.3, "--env", "prod",
                                 "--endpoint", intake.url, "--spool", sandbox.spool)
    assert result.returncode == 0 and "uploaded" in result.stderr, result.stderr
    assert {(each.tags["service"], each.tags["env"]) for each in intake.accepted} == {
        ("shop", "prod")}
    assert sum(each.profile.total(WALL, "parked_thread") for each in intake.accepted) > 0
    assert target.poll() is None and not files(sandbox, "windows/*")


def test_nothing_changes_in_the_target(sandbox):
    def look():
        folder = pathlib.Path(f"/proc/{target.pid}")
        lines = "TracerPid|Sig(?:Pnd|Blk|Ign|Cgt)|ShdPnd|Seccomp|voluntary_ctxt_switches"
        return ({task.name: re.findall(rf"^(?:{lines}):.*", (task / "status").read_text(), re.M)
                 for task in folder.glob("task/*")},
                (folder / "maps").read_text(), sorted(os.listdir(folder / "fd")))

    target = start(sandbox)
    wait_until(lambda: all(state(task) == "S" for task in os.listdir(f"/proc/{target.pid}/task")))
    before = look()
    rumprof = attach(sandbox, target.pid, "--hz", 1000, "--window", 0.1, "--spool", sandbox.spool)
    wait_until(lambda: files(sandbox, "outbox/*"))
    assert look() == before
    assert "parked_thread" in detach(sandbox, rumprof)[0].functions()
    assert look() == before


def test_a_process_in_other_namespaces_whose_program_exists_only_there(sandbox):
    (sandbox.folder / "image").mkdir()
    script = 'mount -t tmpfs image image && cp "$0" image/boxed && exec image/boxed'
    outer = start(sandbox, *in_namespaces(sandbox, "--pid", "--fork", "--mount-proc"),
                  "sh", "-c", script, family())
    (pid,) = children_of(outer.pid)
    rumprof = attach(sandbox, pid)
    work(outer)
    profile, _ = detach(sandbox, rumprof)
    assert list((sandbox.folder / "image").iterdir()) == []
    assert {"serve", "parked_thread", "early_child", "late_child"} <= profile.functions()
    assert "service:boxed" in profile.tags and "1" in profile.label_values("process_id")


def test_progress_on_a_terminal(sandbox):
    need_to_read_siblings(sandbox)
    screen, device = pty.openpty()
    rumprof = sandbox.start(sandbox.cli, "attach", start(sandbox).pid, "--duration", 50,
                            stderr=device)
    os.close(device)
    shown = b""
    with open(screen, "rb", buffering=0) as terminal:
        while not re.search(rb"[1-9]\d* of 50 s, 3 threads in 2 processes *\r", shown):
            shown += terminal.read(4096)
        rumprof.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while more := terminal.read(4096):
                shown += more
    assert rumprof.wait() == 0 and re.search(rb"\r {30,}\r.*wrote family-", shown, re.S)


def test_the_kill_switch_holds_until_it_is_lifted(sandbox):
    target = start(sandbox)
    plist = sandbox.write_defaults("family", {"is_profiling_enabled": False})
    rumprof = attach(sandbox, target.pid, "--spool", sandbox.spool, "--window", 0.1)
    assert "nothing is sampled for now" in rumprof.said
    own_ns, _ = work(target)
    assert not files(sandbox, "windows/*") + files(sandbox, "outbox/*")
    plist.unlink()
    wait_until(lambda: files(sandbox, "outbox/*"))
    profile, _ = detach(sandbox, rumprof)
    assert "parked_thread" in profile.functions() and profile.total(CPU) < own_ns / 2


def test_a_process_under_run_is_in_both_profiles(sandbox):
    run = start(sandbox, sandbox.cli, "run", "-o", "run.pprof", programs.build("family.c"))
    (pid,) = (child for child in children_of(run.pid)
              if pathlib.Path(f"/proc/{child}/comm").read_text() == "family\n")
    rumprof = attach(sandbox, pid)
    work(run)
    profile, errors = detach(sandbox, rumprof)
    assert "was started by `rumprof run`" in errors and "late_child" in profile.functions()
    assert "compute" in run.communicate()[1] and run.returncode == 0


@pytest.mark.parametrize("words, cause", [
    (["nginx"], "'nginx' is not a process's id"), (["0"], "'0' is not"), (["-1"], "'-1' is not"),
    (["4294967297"], "is not a process's id"), ([], "an argument is missing"),
    (["--duration", "0"], "--duration takes a number of seconds above 0"),
    (["--duration", "soon"], "not 'soon'"), (["--observer", "inside"], "with `rumprof run`"),
    (["--exec"], "unknown option --exec")], ids=str)
def test_wrong_usage(sandbox, words, cause):
    pids = [start(sandbox).pid] if words and words[0].startswith("--") else []
    assert cause in refusal(sandbox, *words, *pids, status=2)


def test_each_id_that_is_no_live_process_is_explained(sandbox):
    target, zombie = start(sandbox), sandbox.start("true")
    wait_until(lambda: state(zombie.pid) == "Z")
    (thread,) = set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}
    errors = refusal(sandbox, target.pid, 2**31 - 1, thread, zombie.pid)
    assert f"there is no process {2**31 - 1}: find its id with `pgrep NAME`" in errors
    assert f"{thread} is a thread: give the id of its process, {target.pid}" in errors
    assert f"process {zombie.pid} has ended" in errors


def test_a_kernel_thread(sandbox):
    if state(2) is None or pathlib.Path("/proc/2/comm").read_text() != "kthreadd\n":
        pytest.skip("a container shows no kernel thread")
    assert "2 is a kernel thread" in refusal(sandbox, 2)


def test_a_process_that_profiles_itself(sandbox):
    target = start(sandbox, programs.build("family.c"),
                   env={"LD_PRELOAD": sandbox.preload, "RUMPROF_SPOOL": sandbox.spool})
    wait_until(lambda: files(sandbox, "windows/*"))
    assert re.search("profiles itself.*`rumprof status`", refusal(sandbox, target.pid))


def test_an_undumpable_process(user_sandbox):
    code = "import ctypes; ctypes.CDLL(None).prctl(4, 0); print('ready', flush=True); input()"
    assert "use sudo" in refusal(user_sandbox, start(user_sandbox, "python3", "-c", code).pid)


@pytest.mark.root
def test_another_users_process(sandbox, user_sandbox):
    assert "another user: run rumprof as that user" in refusal(user_sandbox, start(sandbox).pid)
    with Sandbox(setting=DOCKER) as container:
        target = start(user_sandbox)
        assert os.stat(f"/proc/{target.pid}").st_uid == NOBODY
        assert "--cap-add SYS_PTRACE" in refusal(container, target.pid)

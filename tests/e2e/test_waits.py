"""Each kind of wait, and the holders of locks, in real programs."""

import shutil
import subprocess

import pytest

from support import hosts, programs
from support.pprof import WALL
from support.waits import HOLDER, STATE, WAIT, longest_waits, main_thread_id

KINDS = {"sleep": ["sleep_long", "empty_select", "timer"],
         "poll": ["in_poll", "in_epoll", "event"],
         "pipe": ["read_pipe", "write_pipe", "named_pipe"],
         "network": ["read_socket", "in_recv", "in_accept"],
         "condition": ["condition", "semaphore", "barrier", "join"],
         "child": ["child"], "lock": ["file_lock"], "other": ["terminal"]}
ON_DISK = ["in_fsync", "write_through"]
HELD = ["normal", "recursive", "checking", "adaptive", "timed", "robust", "inheriting", "shared",
        "c11", "reader", "writer", "signalled"]
UNHELD = ["after_readers", "stale", "stdio", "lookalike", "malloc"]


@pytest.fixture(params=["as installed", "stripped"])
def library(request, sandbox):
    """An environment. Without its debug file, the C library's own functions have no names."""
    if request.param == "as installed":
        return {}
    original = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    folder = sandbox.folder / "stripped"
    folder.mkdir()
    contents = bytearray(open(shutil.copy(original, folder), "rb").read())
    # Debug files are found by the build id, which follows this header of its note.
    contents[contents.index(b"\3\0\0\0GNU\0") + 8] ^= 255
    (folder / "libc.so.6").write_bytes(contents)
    return {"LD_LIBRARY_PATH": str(folder)}


def run_kinds(sandbox, mode, env=None):
    return hosts.run(sandbox, mode, programs.build("waits/kinds.c"), sandbox.tmp, env=env).profile


@pytest.mark.parametrize("mode", [hosts.OUTSIDE, hosts.UNWRAPPED])
def test_each_kind_of_wait(sandbox, library, mode):
    profile = run_kinds(sandbox, mode, library)
    found = longest_waits(profile)
    for kind, names in KINDS.items():
        assert {name: found[name] for name in names} == dict.fromkeys(names, (kind, None))
    assert profile.label_values(STATE) <= {"running", "queued", "blocked"}
    assert {sample.labels[STATE] for sample in profile.samples if WAIT in sample.labels} == {
        "blocked"}


@pytest.mark.parametrize("mode", [hosts.OUTSIDE, hosts.UNWRAPPED])
def test_waits_for_the_disk(sandbox, mode):
    if subprocess.check_output(["stat", "-fc%T", sandbox.tmp], text=True).strip() == "tmpfs":
        pytest.skip("the temporary folder is in memory")
    found = longest_waits(run_kinds(sandbox, mode))
    assert [found[name] for name in ON_DISK] == [("disk", None)] * 2


@pytest.mark.parametrize("mode", [hosts.OUTSIDE, hosts.UNWRAPPED])
def test_only_a_certain_holder_is_named(sandbox, library, mode):
    profile = hosts.run(sandbox, mode, programs.build("waits/holders.c"), env=library).profile
    found, holder = longest_waits(profile), main_thread_id(profile)
    assert {name: found[name] for name in HELD} == dict.fromkeys(HELD, ("lock", holder))
    assert {name: found[name] for name in UNHELD} == dict.fromkeys(UNHELD, ("lock", None))
    assert found["condition"] == ("condition", None)
    for name in [*UNHELD, "condition"]:
        assert not profile.with_label("thread name", name).label_values(HOLDER), name


def test_the_holder_of_a_mutex_with_a_priority_ceiling(sandbox, library):
    run = hosts.run(sandbox, hosts.OUTSIDE, programs.build("waits/holders.c"), "protect",
                    env=library, status=None)
    if run.status == 77:
        pytest.skip("this machine refuses real-time priorities")
    assert longest_waits(run.profile)["protecting"] == ("lock", main_thread_id(run.profile))


def test_the_holders_of_cpp_locks(sandbox):
    profile = hosts.run(sandbox, hosts.OUTSIDE,
                        programs.build("waits/holders.cpp", "-std=c++17")).profile
    found = longest_waits(profile)
    assert [found[name] for name in ("mutex", "reader", "writer")] == [
        ("lock", main_thread_id(profile))] * 3


def test_a_holder_has_the_id_of_its_own_pid_namespace(sandbox):
    launcher = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*launcher, "true"]).returncode != 0:
        pytest.skip("needs user namespaces")
    profile = hosts.run(sandbox, hosts.OUTSIDE, *launcher,
                        programs.build("waits/holders.cpp", "-std=c++17")).profile
    assert longest_waits(profile)["mutex"] == ("lock", 1)
    assert profile.with_label("thread id", 1).total(WALL) > 0

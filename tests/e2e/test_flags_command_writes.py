"""`rumprof flags set` and `unset`: what a write keeps, and writers that meet or die."""

import concurrent.futures
import datetime
import fcntl
import os
import plistlib
import signal
import struct
import threading

import pytest

from support.sandbox import NOBODY, wait_until

CPU_FLAG = "profiling_record_cpu_time"
ROLLOUT = "profiling_cpu_time_rollout"
HZ = "profiling_sampling_hz"
WINDOW = "profiling_window_seconds"
FORMATS = [plistlib.FMT_XML, plistlib.FMT_BINARY]
THEIRS = {
    "naïve 🔥": "<&> 🔥 é", "": "", "data": bytes(range(256)), "no data": b"",
    "numbers": [0, 1, -1, 2**63, -2**63, 2**64 - 1, 0.0, 1.0, 0.1, 1e300, True, False],
    "when": datetime.datetime(1999, 1, 2, 3, 4, 5), "nested": {HZ: "theirs", "a": [[], {}]},
    **{f"key {number}": number for number in range(300)},
}


def flags(sandbox, *arguments, **options):
    return sandbox.rumprof("flags", *arguments, "--service", "shop", **options)


def change(sandbox, *arguments, **options):
    result = flags(sandbox, *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result


def load(path):
    return plistlib.loads(path.read_bytes())


def test_a_first_write_makes_a_file_that_everyone_can_read(sandbox):
    path = sandbox.home / ".config/rumprof/shop.plist"
    assert "does not exist" in change(sandbox, "unset", HZ).stdout and not path.parent.exists()
    result = change(sandbox, "set", CPU_FLAG, "YES", f"{ROLLOUT}=0.1%", HZ, 50, umask=0o077)
    assert repr(load(path)) == repr({CPU_FLAG: True, ROLLOUT: 0.1, HZ: 50})
    assert f"{path}: {HZ} is 50, was unset\n" in result.stdout
    assert "--defaults /etc/rumprof/shop.plist" in result.stderr
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o644, 0o755)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("form", FORMATS)
def test_the_format_and_other_keys_are_kept(sandbox, form):
    theirs = THEIRS | ({"uid": plistlib.UID(7)} if form == plistlib.FMT_BINARY else {})
    path = sandbox.write_defaults("shop", theirs | {HZ: "wrong", WINDOW: 5}, fmt=form)
    assert f"{HZ} must be" in change(sandbox, "set", ROLLOUT, 1 / 3).stderr
    assert load(path)[HZ] == "wrong"
    change(sandbox, "set", HZ, 7)
    change(sandbox, "unset", WINDOW)
    after = plistlib.loads(path.read_bytes(), fmt=form)
    assert repr(sorted(after.items())) == repr(sorted((theirs | {
        HZ: 7, ROLLOUT: 1 / 3, "nested": dict(sorted(THEIRS["nested"].items()))}).items()))


BEFORE = f"""
<?xml version="1.0"?>
<!-- Café 🔥: ask before you change this -->
<plist version="1.0">
  <dict>
    <!-- <key>{HZ}</key> -->
    <key>{HZ}</key> <string>50</string> <!-- was 101 -->
    <key>{WINDOW}</key>
    <real>5</real>
    <key>theirs</key><integer>010</integer>
    <key>{HZ}</key> <integer>60</integer>
  </dict>
</plist>
"""
AFTER = f"""
<?xml version="1.0"?>
<!-- Café 🔥: ask before you change this -->
<plist version="1.0">
  <dict>
    <!-- <key>{HZ}</key> -->
    <key>{HZ}</key> <integer>7</integer> <!-- was 101 -->
    <key>theirs</key><integer>010</integer>
    <key>{CPU_FLAG}</key>
    <true/>
  </dict>
</plist>
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("code", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
def test_xml_keeps_every_other_byte(sandbox, code, line_end):
    path = sandbox.write_defaults("shop", {})
    path.write_bytes(BEFORE.replace("\n", line_end).encode(code, "replace"))
    change(sandbox, "set", HZ, 7, CPU_FLAG, "on")
    change(sandbox, "unset", WINDOW)
    assert path.read_bytes() == AFTER.replace("\n", line_end).encode(code, "replace")


@pytest.mark.parametrize("text", ["<plist><dict/></plist>", "<plist><dict></dict></plist>"])
def test_an_empty_dictionary_takes_a_flag(sandbox, text):
    path = sandbox.write_defaults("shop", {})
    path.write_text(text)
    change(sandbox, "set", HZ, 7)
    assert load(path) == {HZ: 7}
    change(sandbox, "unset", HZ)
    assert load(path) == {}


def test_a_write_that_changes_nothing_leaves_the_file_alone(sandbox):
    path = sandbox.write_defaults("shop", {HZ: 7})
    inode = path.stat().st_ino
    assert "is 7, as before" in change(sandbox, "set", HZ, 7).stdout
    assert path.stat().st_ino == inode and list(path.parent.iterdir()) == [path]


def test_links_stay_links_even_to_a_file_that_is_not_there_yet(sandbox):
    link, target = sandbox.write_defaults("shop", {}), sandbox.home / "real.plist"
    link.unlink()
    link.symlink_to("../../real.plist")
    change(sandbox, "set", HZ, 7)
    target.chmod(0o640)
    change(sandbox, "set", WINDOW, 5)
    assert link.is_symlink() and load(target) == {HZ: 7, WINDOW: 5}
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.root
def test_the_owner_and_the_access_list_are_kept(sandbox):
    path = sandbox.write_defaults("shop", {})
    os.chown(path, NOBODY, NOBODY)
    owner, user, group, mask, others, nobody = 0x01, 0x02, 0x04, 0x10, 0x20, 2**32 - 1
    entries = [(owner, 6, nobody), (user, 4, 1234), (group, 0, nobody), (mask, 4, nobody),
               (others, 0, nobody)]
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in entries)
    os.setxattr(path, "system.posix_acl_access", access_list)
    change(sandbox, "set", HZ, 7)
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (NOBODY, NOBODY, 0o640)
    assert os.getxattr(path, "system.posix_acl_access") == access_list and load(path) == {HZ: 7}


def test_a_read_only_file_is_read_but_not_changed(user_sandbox):
    path = user_sandbox.home / "shop.plist"
    path.write_bytes(plistlib.dumps({HZ: 7}))
    path.chmod(0o444)
    result = flags(user_sandbox, "set", HZ, 8, "--defaults", path)
    assert result.returncode == 1 and f"cannot change {path}: Permission denied" in result.stderr
    assert flags(user_sandbox, "get", HZ, "--defaults", path).stdout == "7\n"


def expanding_plist():
    tree = []
    for _ in range(12):
        tree = [tree] * 10
    return plistlib.dumps({"a": tree}, fmt=plistlib.FMT_BINARY)


def plist_of_size(size):
    return plistlib.dumps({}).ljust(size)


@pytest.mark.parametrize("contents, cause", [
    (b"", "is empty"),
    (plistlib.dumps({HZ: 7})[:-12], "is cut short"),
    (plistlib.dumps({HZ: 7}, fmt=plistlib.FMT_BINARY)[:-5], "damaged or cut short"),
    (plistlib.dumps([1]), "must hold a <dict>"),
    (b'{"profiling_sampling_hz": 7}', "is not an XML or binary plist"),
    (b"<plist>" + b"<array>" * 10_000, "is nested deeper than the limit"),
    (expanding_plist(), "expands past the limit"),
    (plist_of_size(2**20 + 1), "is larger than the limit"),
    (plist_of_size(2**20), "the result is larger than the limit"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_file_that_is_refused_is_not_overwritten(sandbox, contents, cause):
    path = sandbox.write_defaults("shop", {})
    path.write_bytes(contents)
    result = flags(sandbox, "set", HZ, 8)
    assert result.returncode == 1 and str(path) in result.stderr and cause in result.stderr
    assert path.read_bytes() == contents and list(path.parent.iterdir()) == [path]


def test_a_pipe_is_not_replaced(sandbox):
    os.mkfifo(sandbox.folder / "pipe")
    result = flags(sandbox, "set", HZ, 8, "--defaults", "pipe")
    assert result.returncode == 1 and "is not a regular file" in result.stderr


def test_a_change_that_has_no_effect_says_why(sandbox):
    sandbox.write_defaults("shop", {})
    assert change(sandbox, "set", HZ, 7).stderr == ""
    assert f"overridden: {HZ} is 9 (environment: RUMPROF_HZ)" in change(
        sandbox, "set", HZ, 8, env={"RUMPROF_HZ": 9}).stderr
    assert f"no effect while {CPU_FLAG} is false" in change(sandbox, "set", ROLLOUT, 1).stderr
    assert "this is a kill switch" in change(sandbox, "set", CPU_FLAG, "false").stderr
    sandbox.run("true", env={"LD_PRELOAD": sandbox.preload, "RUMPROF_SERVICE": "shop"})
    remote = sandbox.home / ".local/state/rumprof/shop/remote.plist"
    remote.write_bytes(plistlib.dumps({"version": 1, CPU_FLAG: False}))
    assert f"overridden: {CPU_FLAG} is false (the kill switch in remote: {remote})" in change(
        sandbox, "set", CPU_FLAG, "true").stderr


def test_a_writer_waits_for_the_lock_and_then_reads_afresh(sandbox):
    path = sandbox.write_defaults("shop", {})
    draft, trace = path.with_name(".shop.plist.new"), sandbox.folder / "trace"
    with draft.open("wb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        writer = sandbox.start("strace", "-o", trace, "-e", "trace=flock", sandbox.cli, "flags",
                               "set", HZ, 7, "--service", "shop")
        wait_until(lambda: trace.exists() and "EAGAIN" in trace.read_text())
        held.write(plistlib.dumps({WINDOW: 5}))
        held.flush()
        draft.rename(path)
    assert writer.wait(60) == 0 and load(path) == {HZ: 7, WINDOW: 5}


KEPT = [ROLLOUT, HZ, WINDOW, "profiling_continuous_sample_rate", "profiling_app_launch_sample_rate",
        "profiling_operation_sample_rate"]
DEADLY_CALLS = ["fchmod", "write", "fsync", "?rename,?renameat,?renameat2"]


@pytest.mark.parametrize("form", FORMATS)
def test_20_writers_some_of_them_killed_lose_nothing(sandbox, form):
    """Six count up, each in its own key. Six share a key. Eight die with the lock in hand."""
    path = sandbox.write_defaults("shop", THEIRS, fmt=form)
    rounds, start = range(1, 7), threading.Barrier(20)

    def count_up(key):
        start.wait()
        for number in rounds:
            assert load(path).get(key, 0) == number - 1
            change(sandbox, "set", key, number)
            assert load(path)[key] == number

    def toggle():
        start.wait()
        for number in rounds:
            change(sandbox, *(["unset", CPU_FLAG] if number % 2 else ["set", CPU_FLAG, "true"]))

    def die(calls):
        start.wait()
        for _ in rounds:
            result = sandbox.run("strace", "-o", "/dev/null", "-e", f"inject={calls}:signal=KILL",
                                 sandbox.cli, "flags", "set", "is_profiling_enabled", "false",
                                 "--service", "shop")
            assert result.returncode == -signal.SIGKILL, result.stderr

    with concurrent.futures.ThreadPoolExecutor(20) as pool:
        writers = [*(pool.submit(count_up, key) for key in KEPT),
                   *(pool.submit(toggle) for _ in range(6)),
                   *(pool.submit(die, calls) for calls in DEADLY_CALLS * 2)]
        while concurrent.futures.wait(writers, timeout=0.005).not_done:
            assert load(path).items() >= THEIRS.items()
        for writer in writers:
            writer.result()
    change(sandbox, "unset", CPU_FLAG)
    assert plistlib.loads(path.read_bytes(), fmt=form) == THEIRS | dict.fromkeys(KEPT, rounds[-1])
    assert list(path.parent.iterdir()) == [path]

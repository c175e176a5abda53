"""A running host follows its plists, and its profiles name their cohort and the flags' version."""

import fcntl
import os
import plistlib
import signal
import subprocess
import time

import pytest

from support import pprof, programs, sdk
from support.pprof import CPU, WALL
from support.sandbox import TIMEOUT, wait_until
from support.sdk import CONTINUOUS, IDLE, LAUNCH, ON, App

ENABLED, CPU_FLAG = "is_profiling_enabled", "profiling_record_cpu_time"
ROLLOUT, HZ = "profiling_cpu_time_rollout", "profiling_sampling_hz"
# By the rollout's hash, at 50%.
INSIDE, OUTSIDE = "abcdef03-0000-4000-8000-000000000006", "abcdef03-0000-4000-8000-000000000001"


def replace(path, flags, **options):
    """By rename, as `rumprof flags set` and the service do."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.with_suffix(".new").write_bytes(plistlib.dumps(flags, **options))
    return path.with_suffix(".new").rename(path)


def set_remote(sandbox, version, flags):
    if not sandbox.spool.exists():
        sandbox.rumprof("service", "--once", "--spool", sandbox.spool)
    return replace(sandbox.spool / "remote.plist", {"version": version} | flags)


def user_plist(sandbox, service):
    return sandbox.home / ".config" / "rumprof" / f"{service}.plist"


def guarded_app(sandbox, **variables):
    """It aborts if the sampler's thread allocates."""
    allocator = programs.build("lone_allocator.c", "-shared", "-fPIC")
    return App(sandbox, env={"LD_PRELOAD": allocator, "RUMPROF_SERVICE": "shop"} | variables)


def await_status(app, **wanted):
    wait_until(lambda: wanted.items() <= app.status.items())


def await_open_windows(sandbox, count, text=b""):
    """Until exactly that many are being written, and each holds the text."""
    def is_so():
        try:
            windows = [path.read_bytes() for path in sandbox.spool.glob("windows/*.open")]
        except FileNotFoundError:
            return False
        return len(windows) == count and all(text in window for window in windows)
    wait_until(is_so)


def comments(profile, key):
    return [text.partition("=")[2] for text in profile.comments if text.startswith(f"#{key}=")]


def flag_tags(profile):
    return [tag.removeprefix("profiling_") for tag in comments(profile, "tag")
            if tag.startswith("profiling_")]


def as_uploaded(sandbox, text):
    return text.replace(str(sandbox.home), "~")


def profiles_of(sandbox, app):
    app.exit()
    return [upload.profile for upload in sdk.deliver(sandbox)]


def test_a_plist_that_comes_changes_and_goes_seals_a_window_each_time(sandbox):
    app = guarded_app(sandbox).enable()
    path = replace(user_plist(sandbox, "shop"), {CPU_FLAG: True, HZ: 50}, fmt=plistlib.FMT_BINARY)
    await_status(app, cohort="cpu", sampling_hz=50)
    replace(path, {CPU_FLAG: True, ROLLOUT: 0})
    await_status(app, cohort="control", records_cpu_time=0)
    replace(path, {ENABLED: False})
    await_status(app, state=IDLE, profiling_killed_by="defaults")
    assert app.flush().timer_count == 0
    path.unlink()
    await_status(app, state=CONTINUOUS, profiling_killed_by="")

    profiles = profiles_of(sandbox, app)
    assert [(flag_tags(p), p.types, 10**9 // p.period) for p in profiles] == [
        (["cohort:wall"], [WALL], 101), (["cohort:cpu"], [WALL, CPU], 50),
        (["cohort:control"], [WALL], 101), (["cohort:wall"], [WALL], 101)]
    reason = [f"{ENABLED} is false in the defaults plist"]
    assert [comments(p, "stop_reason") for p in profiles] == [[], [], reason, []]
    assert [comments(p, "gap_reason") for p in profiles] == [[], [], [], reason]


def test_an_edit_in_place_is_seen_though_size_and_time_stay_the_same(sandbox):
    path = sandbox.write_defaults("shop", {HZ: 50})
    before = path.stat()
    app = guarded_app(sandbox).enable()
    with open(path, "r+b") as file:
        file.write(plistlib.dumps({HZ: 60}))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    await_status(app, sampling_hz=60)


def test_a_swapped_link_is_followed_as_kubernetes_makes_it(sandbox):
    mount = sandbox.folder / "config"
    replace(mount / "..1" / "flags.plist", {HZ: 50})
    replace(mount / "..2" / "flags.plist", {HZ: 60})
    (mount / "..data").symlink_to("..1")
    (mount / "flags.plist").symlink_to("..data/flags.plist")
    app = guarded_app(sandbox, RUMPROF_DEFAULTS=mount / "flags.plist").enable()
    assert app.status["sampling_hz"] == 50
    (mount / "..next").symlink_to("..2")
    (mount / "..next").rename(mount / "..data")
    await_status(app, sampling_hz=60)


def put_huge_file(path):
    os.truncate(path, 1 << 36)


def put_pipe(path):
    os.mkfifo(path.with_suffix(".new"))
    path.with_suffix(".new").rename(path)


@pytest.mark.parametrize("spoil, message", [
    (lambda path: os.truncate(path, path.stat().st_size - 20), "is cut short"),
    (lambda path: replace(path, {HZ: 0.5, CPU_FLAG: "maybe"}), f"{CPU_FLAG} must be true or false"),
    (put_huge_file, "is larger than the limit"),
    (put_pipe, "is not a regular file"),
], ids=["cut", "bad values", "huge", "pipe"])
def test_a_spoilt_plist_leaves_the_last_good_values_and_is_named(sandbox, spoil, message):
    path = sandbox.write_defaults("shop", {HZ: 50, CPU_FLAG: False})
    app = guarded_app(sandbox).enable(record_cpu_time=ON)
    spoil(path)
    problem = wait_until(lambda: app.status["flags_problem"])
    assert problem.startswith(str(path)) and message in problem
    await_status(app, sampling_hz=50, cpu_time_killed_by="defaults", windows_sealed=0)
    assert app.log.count(problem) == 1
    [profile] = profiles_of(sandbox, app)
    assert profile.types == [WALL] and as_uploaded(sandbox, problem) in profile.notes


def launching_app(sandbox):
    App(sandbox, env={"RUMPROF_SERVICE": "shop"}).enable(app_launch_sample_rate=100).exit()
    app = guarded_app(sandbox)
    assert app.state == LAUNCH
    return app


@pytest.mark.parametrize("layer", ["defaults", "remote"])
@pytest.mark.parametrize("damage", ["cut", "bad value"])
@pytest.mark.parametrize("earlier", ["launch", "enable"])
def test_enable_keeps_the_last_good_values_of_the_process(sandbox, layer, damage, earlier):
    def write(flags):
        if layer == "remote":
            return set_remote(sandbox, 5, flags)
        return replace(user_plist(sandbox, "shop"), flags)

    app = launching_app(sandbox) if earlier == "launch" else guarded_app(sandbox).enable()
    path = write({CPU_FLAG: False})
    await_status(app, cpu_time_killed_by=layer)
    if earlier == "enable":
        app.do("disable")
    if damage == "cut":
        os.truncate(path, 200)
    else:
        write({CPU_FLAG: "maybe"})
    status = app.enable(record_cpu_time=ON).status
    assert (status["cpu_time_killed_by"], status["records_cpu_time"]) == (layer, 0)
    # A launch is tagged with the version that it began under.
    assert status["flags_version"] == (5 if (layer, earlier) == ("remote", "enable") else 0)
    assert ("last good values" if damage == "cut" else "must be true") in status["flags_problem"]
    path.unlink()
    await_status(app, cpu_time_killed_by="", flags_problem="")


def test_also_those_that_kept_it_from_launching(sandbox):
    path = sandbox.write_defaults("shop", {ENABLED: False})
    app = guarded_app(sandbox)
    assert app.state == sdk.DISABLED
    os.truncate(path, 200)
    assert app.enable().status["profiling_killed_by"] == "defaults"


def test_but_not_those_of_another_service(sandbox):
    sandbox.write_defaults("shop", {ENABLED: True})
    os.truncate(sandbox.write_defaults("cart", {HZ: 50}), 200)
    status = guarded_app(sandbox).enable(service="cart").status
    assert status["state"] == IDLE and "profiling stays off" in status["flags_problem"]


def test_a_plist_that_could_not_be_opened_for_a_while_is_read_afterwards(sandbox):
    """A file server holds such a lease while its client has the file open."""
    path = sandbox.write_defaults("shop", {HZ: 50})
    app = guarded_app(sandbox).enable()
    draft = replace(path.with_name("draft.plist"), {ENABLED: False})
    with open(draft, "r+b") as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        draft.rename(path)
        assert "cannot open" in wait_until(lambda: app.status["flags_problem"])
        time.sleep(4.5)  # outlasts the reads that follow any change
    await_status(app, profiling_killed_by="defaults", flags_problem="")


def test_a_mended_plist_is_no_longer_complained_of(sandbox):
    path = sandbox.write_defaults("shop", {HZ: 0})
    app = guarded_app(sandbox).enable()
    assert app.log == [app.status["flags_problem"]]
    replace(path, {HZ: 50})
    await_status(app, sampling_hz=50, flags_problem="")
    assert [p.notes for p in profiles_of(sandbox, app)] == [[as_uploaded(sandbox, app.log[0])], []]


def test_each_remote_version_has_windows_of_its_own(sandbox):
    app = guarded_app(sandbox, DD_ENV="prod").enable()
    rules = [{"match": {"env": "prod"}, CPU_FLAG: True}, {"match": {"env": "test"}, HZ: 7}]
    for version in 7, 8:
        set_remote(sandbox, version, {"rules": rules})
        await_status(app, flags_version=version, cohort="cpu", sampling_hz=101)
    assert [flag_tags(p) for p in profiles_of(sandbox, app)] == [
        ["cohort:wall"], ["cohort:cpu", "flags_version:7"], ["cohort:cpu", "flags_version:8"]]


def test_a_forked_child_follows_the_flags_itself(sandbox):
    app = guarded_app(sandbox).enable().do("fork")
    set_remote(sandbox, 1, {ENABLED: False})
    await_status(app, state=IDLE, profiling_killed_by="remote")
    await_open_windows(sandbox, 0)
    app.do("exit").exit()


@pytest.mark.parametrize("sessions", [(INSIDE, OUTSIDE), (OUTSIDE, INSIDE)])
def test_the_session_decides_the_cohort_also_of_what_came_before_it(sandbox, sessions):
    app = App(sandbox).enable(application_id=sdk.APPLICATION, record_cpu_time=ON,
                              cpu_time_rollout=50)
    app.work("compute_b").session(sessions[0]).work().session(sessions[1]).work()
    app.do("flag", ROLLOUT, "0").work()
    profiles = profiles_of(sandbox, app)
    expected = {INSIDE: (["cohort:cpu"], [WALL, CPU]), OUTSIDE: (["cohort:control"], [WALL])}
    assert [(flag_tags(p), p.types) for p in profiles[:2]] == [expected[id] for id in sessions]
    assert "compute_b" in profiles[0].functions() and flag_tags(profiles[-1]) == ["cohort:control"]


@pytest.mark.parametrize("flags, state", [({}, LAUNCH), ({ENABLED: False}, sdk.DISABLED)])
def test_a_launch_heeds_the_remote_flags(sandbox, flags, state):
    App(sandbox).enable(app_launch_sample_rate=100).exit()
    set_remote(sandbox, 3, flags)
    status = App(sandbox).status
    assert (status["state"], status["flags_version"]) == (state, 3 * (state == LAUNCH))


def test_remote_flags_start_no_profiler_that_was_not_asked_for(sandbox):
    set_remote(sandbox, 1, {ENABLED: True})
    app = App(sandbox, sdk.script("-Wl,--no-as-needed", "-lrumprof-preload", "-lrumprof"))
    assert app.state == sdk.DISABLED


def start_run(sandbox, *options, script="env HOME=/ cat; true"):
    """Two processes, until their input ends."""
    return sandbox.start(sandbox.cli, "run", "--spool", sandbox.spool, "--service", "shop",
                         *options, "sh", "-c", script, stdin=subprocess.PIPE)


def finish(process):
    _, errors = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 0, errors
    return errors


@pytest.mark.parametrize("layer, options",
                         [("defaults", ["-o", "p.pprof"]), ("remote", ["--exec"])])
def test_a_run_that_starts_switched_off_can_be_switched_on_and_off(sandbox, layer, options):
    def switch(version, is_on):
        if layer == "remote":
            return set_remote(sandbox, version, {ENABLED: is_on})
        return replace(user_plist(sandbox, "shop"), {ENABLED: is_on})

    path = switch(1, False)
    process = start_run(sandbox, "--cpu-time", *options)
    assert f"{ENABLED} is false in {path}, the {layer} layer" in process.stderr.readline()
    process.stdin.write("started\n")
    process.stdin.flush()
    assert process.stdout.readline() == "started\n" and not sdk.recordings(sandbox)
    switch(2, True)
    await_open_windows(sandbox, 2, f"{ENABLED} is false in the {layer}".encode())
    switch(3, False)
    await_open_windows(sandbox, 0)
    finish(process)


@pytest.mark.parametrize("flags, note", [
    ({CPU_FLAG: False}, "CPU time was on in only"),
    ({ENABLED: False}, "Sampling was off for a part of the run"),
])
def test_a_merged_profile_has_no_cpu_time_from_while_that_was_off(sandbox, flags, note):
    spin = programs.build("spin.c")
    process = start_run(sandbox, "--cpu-time", "-o", "p.pprof", script=f"cat; {spin} 600; true")
    await_open_windows(sandbox, 2, b"cohort:cpu")
    replace(user_plist(sandbox, "shop"), flags)
    await_open_windows(sandbox, 2 * (CPU_FLAG in flags), b"cohort:wall")
    assert note in finish(process)
    profile = pprof.read(sandbox.folder / "p.pprof")
    assert profile.types == [WALL, CPU] and any(note in text for text in profile.notes)
    assert profile.total(CPU) <= profile.totals["process_cpu_ns"] < 500e6


@pytest.mark.parametrize("flags", [{ENABLED: False}, {"profiling_continuous_sample_rate": 0}])
def test_nor_has_it_any_from_before_sampling_began(sandbox, flags):
    path = sandbox.write_defaults("shop", flags)
    spin = programs.build("spin.c")
    process = start_run(sandbox, "--cpu-time", "-o", "p.pprof",
                        script=f"{spin} 600 >/dev/null; echo spun; cat; true")
    assert process.stdout.readline() == "spun\n"
    replace(path, {"profiling_window_seconds": 600})
    await_open_windows(sandbox, 2)
    assert "Sampling was off for a part of the run" in finish(process)
    assert pprof.read(sandbox.folder / "p.pprof").total(CPU) < 500e6


@pytest.mark.root
def test_a_new_root_does_not_lift_the_kill_switch(sandbox):
    sandbox.write_defaults("shop", {CPU_FLAG: False})
    app = guarded_app(sandbox).enable(record_cpu_time=ON).do("chroot")
    assert "changed its root folder" in wait_until(lambda: app.status["flags_problem"])
    assert app.status["cpu_time_killed_by"] == "defaults"

"""What `rumprof run` writes and says, and what it refuses."""

import os
import pathlib
import re
import uuid

import pytest

from support import pprof, programs
from support.pprof import CPU, WALL
from support.sandbox import wait_until


@pytest.fixture
def spin():
    return programs.build("spin.c")


def test_the_summary_names_the_hot_function_the_file_and_the_next_step(sandbox, spin):
    result = sandbox.rumprof("run", "--cpu-time", "-o", "it's here.pprof", "--", spin, 300)
    assert result.stdout == "spun\n"
    assert re.search(r"%.*\bspin\b", result.stderr) and "wrote it's here.pprof" in result.stderr
    assert "interpreter" not in result.stderr
    next_step = result.stderr.rpartition("next: ")[2]
    assert "spin" in sandbox.run("sh", "-c", next_step).stdout


def test_without_output_or_destination_it_leaves_one_new_file_and_nothing_else(sandbox, spin):
    runs = [sandbox.start(sandbox.cli, "run", spin) for _ in range(3)]
    names = {re.search(r"wrote (spin-[-\d]+\.pprof)\n", run.communicate()[1])[1] for run in runs}
    assert len(names) == 3
    assert {path.name for path in sandbox.folder.rglob("*")} == names | {"home", "tmp"}
    assert all(pprof.read(sandbox.folder / name).total(WALL) > 0 for name in names)


def test_children_are_merged_and_inherit_the_service(sandbox, spin):
    profile, _ = sandbox.profile("sh", "-c", 'cd /; "$0" 200 & "$0" 200; wait', spin,
                                 options=["--spool", "relative"])
    assert len(profile.where(lambda s: "spin" in s.stack).label_values("process_id")) == 2
    assert [tag for tag in profile.tags if tag.startswith("service:")] == ["service:sh"]


def test_cpu_time_that_no_window_holds_is_unobserved(sandbox, spin):
    profile, _ = sandbox.profile("sh", "-c", 'env -i "$0" 300; sleep 0.01', spin)
    assert "spin" not in profile.label_values("process_name")
    # Its clock also counts the moments before its exec, which a window holds.
    assert profile.total(CPU, "[unobserved]") >= 300e6 - profile.totals["process_cpu_ns"]


def test_runs_that_share_a_spool_keep_their_own_profiles(sandbox, spin):
    options = ["--spool", sandbox.spool, "--window", "0.1"]
    other = sandbox.start(sandbox.cli, "run", *options, "-o", "other.pprof", "sleep", "0.8")
    profile, _ = sandbox.profile(spin, 400, options=options)
    other.communicate()
    assert profile.label_values("process_name") == {"spin"}
    assert profile.total(CPU) == pytest.approx(400e6, rel=0.05)
    assert pprof.read(sandbox.folder / "other.pprof").label_values("process_name") == {"sleep"}


def test_a_run_inside_a_run(sandbox, spin):
    outer, _ = sandbox.profile(sandbox.cli, "run", "-o", "inner.pprof", "--", spin, 200)
    assert pprof.read(sandbox.folder / "inner.pprof").share(WALL, "spin") > 0.5
    assert "rumprof" in outer.label_values("process_name")


def test_a_daemon_neither_delays_the_run_nor_brings_its_spool_back(sandbox):
    os.mkfifo(sandbox.folder / "go")
    script = "(read line <go; /bin/true; touch done) >/dev/null 2>&1 & sleep 0.4"
    _, result = sandbox.profile("sh", "-c", script)
    (sandbox.folder / "go").write_text("\n")
    wait_until((sandbox.folder / "done").exists)
    assert "left 1 process running" in result.stderr
    assert list(sandbox.tmp.iterdir()) == []


def test_tags_and_session_reach_the_profile(sandbox, spin):
    application, session = str(uuid.uuid4()), str(uuid.uuid4())
    options = ["--service", "shop", "--app-version=1.2+b7", "--tag", "team:rum", "--tag", "a:b:c",
               "--application-id", application, "--session-id", session.upper()]
    variables = {"DD_SERVICE": "loses", "DD_TAGS": "env:prod, bare, zone:1", "RUMPROF_TAGS": "x:y"}
    profile, result = sandbox.profile(spin, options=options, env=variables)
    assert {"service:shop", "env:prod", "version:1.2+b7", "team:rum", "a:b:c", "zone:1",
            "x:y"} <= set(profile.tags)
    assert profile.label_values("rum.session_id") == {session}
    assert profile.label_values("rum.application_id") == {application}
    assert result.stderr.count("DD_TAGS: the tag 'bare'") == 1


def test_an_interpreter_is_named_through_a_script(sandbox):
    script = sandbox.folder / "tool"
    script.write_text("#!/usr/bin/env python3\nprint(6 * 7)\n")
    script.chmod(0o755)
    profile, result = sandbox.profile(script)
    assert result.stdout == "42\n" and "service:tool" in profile.tags
    assert "python3 is an interpreter: its frames are native ones" in result.stderr
    assert "-X perf adds those" in result.stderr


def test_the_users_preloads_and_sanitizer_options_are_kept(sandbox):
    _, result = sandbox.profile("printenv", "LD_PRELOAD", "ASAN_OPTIONS",
                                env={"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verbosity=0"})
    stub = sandbox.cli.resolve().with_name("librumprof-stub.so")
    assert result.stdout.splitlines() == [f"libm.so.6:{stub}",
                                          "verify_asan_link_order=0:verbosity=0"]


@pytest.mark.parametrize("folder", ["with space", "with:colon", "with$LIB"])
def test_rumprof_works_from_a_folder_that_ld_preload_cannot_name(sandbox, spin, folder):
    sandbox.cli = sandbox.copy_products(folder) / "rumprof"
    for _ in range(2):
        assert "spin" in sandbox.profile(spin)[0].functions()


def test_the_output_is_replaced_in_one_step_through_a_link(sandbox, spin):
    target, link = sandbox.home / "old.pprof", sandbox.folder / "link"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to("home/old.pprof")
    with target.open() as earlier_reader:
        assert sandbox.rumprof("run", "-o", link, "cat", target).stdout == "old"
        assert earlier_reader.read() == "old"
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert pprof.read(target).types == [WALL]


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_the_output_can_be_a_pipe_or_a_redirected_descriptor(sandbox, name):
    command = ["run", "-o", name, "sleep", "0.05"]
    assert pprof.parse(sandbox.rumprof(*command, text=False).stdout).total(WALL) > 0
    with (sandbox.folder / "out").open("w+b") as file:
        sandbox.rumprof(*command, stdout=file)
        file.seek(0)
        assert pprof.parse(file.read()).total(WALL) > 0


def test_a_profile_whose_folder_has_gone_is_saved_elsewhere(sandbox):
    (sandbox.folder / "out").mkdir()
    result = sandbox.rumprof("run", "-o", "out/p.pprof", "rmdir", "out")
    assert "cannot write out/p.pprof" in result.stderr
    assert pprof.read(re.search("wrote (.*)", result.stderr)[1]).types == [WALL]


@pytest.mark.parametrize("options, cause", [
    (["--frobnicate"], "unknown option --frobnicate"),
    (["--cpu"], "unknown option --cpu"),
    (["--by", "cpu"], "unknown option --by"),
    (["--hz"], "--hz needs a value"),
    (["--service", ""], "--service needs a value"),
    (["--hz", "0"], "--hz: must be a whole number from 1 to 1000, not '0'"),
    (["--hz", "10x"], "not '10x'"),
    (["--window", "1,5"], "--window: must be a number from 0.1 to 600, not '1,5'"),
    (["--window", "nan"], "not 'nan'"),
    (["--cpu-time=maybe"], "--cpu-time: must be true or false"),
    (["--session-id", "1234"], "--session-id: '1234' is not a UUID"),
    (["--application-id", "\x1b[2J"], "'\\x1b[2J' is not a UUID"),
    (["--tag", "bare"], "must have the form KEY:VALUE"),
    (["--tag", "a:b,env:prod"], "holds a comma"),
    (["--env", "a\nb"], "--env: the tag"),
    (["--observer", "out"], "--observer takes outside|inside, not 'out'"),
    (["--sampler", "auto|perf"], "--sampler takes auto|perf|timer"),
    (["--sampler", "perf", "--observer", "inside"], "perf cannot go with --observer inside"),
    (["--sampler", "timer", "--observer", "inside"], "timer cannot go with --observer inside"),
    (["--protocol", "carrier-pigeon"], "carrier-pigeon"),
    (["--endpoint", "file:///dev/null"], "http"),
    (["-o", "missing/p.pprof"], "missing/p.pprof: No such file or directory"),
    (["-o", "home"], "home: Is a directory"),
    (["-o", "/p.pprof"], "/p.pprof: Permission denied"),
    (["--spool", "/spool"], "/spool: Permission denied"),
    (["--spool", "/dev/null"], "not a folder"),
], ids=lambda value: " ".join(value) if isinstance(value, list) else "")
def test_bad_options_are_refused_before_the_command_starts(user_sandbox, options, cause):
    result = user_sandbox.rumprof("run", *options, "--", "echo", "started")
    assert (result.returncode, result.stdout) == (125, "")
    assert cause in result.stderr
    assert list(user_sandbox.tmp.iterdir()) == list(user_sandbox.folder.glob("*.pprof*")) == []


def test_a_bad_variable_is_named(sandbox):
    result = sandbox.rumprof("run", "true", env={"RUMPROF_HZ": "fast"})
    assert result.returncode == 125 and "RUMPROF_HZ: must be" in result.stderr


@pytest.mark.parametrize("command, status, cause", [
    ("no-such-command", 127, "no-such-command: command not found"),
    ("./no/such/file", 127, "command not found"),
    ("", 127, "command not found"),
    ("orphan", 127, "did you mean ./orphan?"),
    ("./plain", 126, "Permission denied"),
    ("./home", 126, "Is a directory"),
    ("./orphan", 126, "its interpreter /bin/sh\\x0d does not exist"),
])
def test_a_command_that_cannot_start(sandbox, command, status, cause):
    (sandbox.folder / "plain").write_text("")
    (sandbox.folder / "orphan").write_bytes(b"#!/bin/sh\r\n")
    (sandbox.folder / "orphan").chmod(0o755)
    (sandbox.folder / "p.pprof").write_text("old")
    result = sandbox.rumprof("run", "-o", "p.pprof", "--", command)
    assert result.returncode == status and cause in result.stderr
    assert (sandbox.folder / "p.pprof").read_text() == "old"
    assert list(sandbox.tmp.iterdir()) == []


@pytest.mark.parametrize("flags, compiler", [(["-static"], None), (["-static-pie"], None),
                                             ([], "musl-gcc")], ids=["static", "pie", "musl"])
def test_a_program_without_a_shared_glibc_is_profiled_only_from_outside(sandbox, flags, compiler):
    program = programs.build("spin.c", *flags, compiler=compiler)
    result = sandbox.rumprof("run", "--observer", "inside", "-o", "p.pprof", program, 1)
    assert (result.returncode, result.stdout) == (0, "spun\n")
    assert re.search("no profile: .*spin is (statically linked|built for another C library).*"
                     "use --observer outside", result.stderr)
    assert not (sandbox.folder / "p.pprof").exists()
    profile, result = sandbox.profile(program, 200)
    assert result.stdout == "spun\n" and "--observer" not in result.stderr
    assert profile.with_label("process_name", "spin").total(CPU) == pytest.approx(200e6, rel=0.05)


def test_a_setuid_program_is_measured_only_from_outside(user_sandbox):
    assert pathlib.Path("/bin/su").stat().st_mode & 0o4000
    result = user_sandbox.rumprof("run", "--observer", "inside", "/bin/su", "--version")
    assert result.returncode == 0 and "su from" in result.stdout
    assert "no profile: /bin/su is setuid" in result.stderr
    profile, result = user_sandbox.profile("/bin/su", "--version")
    assert "su from" in result.stdout and profile.total(WALL) > 0

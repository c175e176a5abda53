"""Stripped programs get their names later, and elsewhere, from debug files."""

import os
import shutil

import pytest

from support import pprof, programs, symbols
from support.local_intake import LocalIntake
from support.sandbox import wait_until
from support.service import record, serve_once
from support.symbols import tool


def release(sandbox, *flags):
    """A stripped program, and a folder that has its debug file under a name that says nothing."""
    original = programs.build("names/shapes.cc", "-Wl,--build-id", *flags)
    program, folder = sandbox.copy(original), sandbox.folder / "symbols: 1.0" / "a" / "b"
    folder.mkdir(parents=True)
    tool("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", program, folder / "1")
    tool("strip", program)
    return original, program, folder.parents[1]


def contents(profile):
    return sorted((repr(sample.frames), sorted(sample.labels.items()), sample.values.items())
                  for sample in profile.samples)


def export(sandbox, windows):
    """The profile of those windows, with the files that are there now."""
    shutil.rmtree(sandbox.spool)
    shutil.copytree(windows, sandbox.spool)
    serve_once(sandbox, None)
    [entry] = sandbox.spool.glob("outbox/*.entry")
    return entry


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-fuse-ld=lld"]], ids=["bfd", "fixed", "lld"])
def test_a_stripped_profile_becomes_the_unstripped_one(sandbox, flags):
    original, program, folder = release(sandbox, *flags)
    record(sandbox, program).wait()
    windows = shutil.copytree(sandbox.spool, sandbox.folder / "windows")
    shutil.copy(export(sandbox, windows), sandbox.folder / "stripped.entry")
    shutil.copy(original, program)
    sandbox.rumprof("symbolize", export(sandbox, windows), "-o", "whole.pprof")
    program.unlink()

    result = sandbox.rumprof("symbolize", "stripped.entry", "-o", "out.pprof")
    assert f"still missing: {symbols.build_id(original)}, for " in result.stderr
    assert "main" not in pprof.read(sandbox.folder / "out.pprof").functions()
    result = sandbox.rumprof("symbolize", "out.pprof", "-o", "out.pprof", "--debug-dir", folder)
    assert result.returncode == 0 and symbols.build_id(original) not in result.stderr
    named, whole = (pprof.read(sandbox.folder / name) for name in ["out.pprof", "whole.pprof"])
    assert named.share(pprof.WALL, "ui::(anonymous namespace)::Painter::fill") > 0.7
    assert list(map(str, contents(named))) == list(map(str, contents(whole)))
    assert (named.comments, named.mappings[0]) == (whole.comments, whole.mappings[0])


def test_a_file_of_another_build_is_never_used(sandbox):
    original, program, folder = release(sandbox)
    other = programs.build("names/shapes.cc", "-Wl,--build-id", "-O1")
    identity = symbols.build_id(original)
    shutil.rmtree(folder / "a")
    (folder / ".build-id" / identity[:2]).mkdir(parents=True)
    for name in "shapes", "shapes.debug", f".build-id/{identity[:2]}/{identity[2:]}.debug":
        shutil.copy(other, folder / name)
    os.mkfifo(folder / "fifo")
    (folder / "circle").symlink_to(folder)
    frames, said = symbols.our_frames(sandbox, program, symbols.instructions(original)[:50],
                                      "--debug-dir", folder)
    assert f"still missing: {identity}, for 50 addresses in {program}" in said
    assert all(stack[0].name.startswith("0x") for stack in frames.values())


def test_every_command_takes_the_folders(sandbox):
    _, program, folder = release(sandbox)
    (sandbox.folder / "empty").mkdir()
    options = ["--debug-dir", folder, "--debug-dir", "empty"]
    name = "::draw"
    assert name in " ".join(sandbox.profile(program, options=options)[0].functions())
    assert name not in " ".join(sandbox.profile(program)[0].functions())
    for command in ["top"], ["why"], ["view", "--folded"], ["view", "-o", "/dev/stdout"]:
        assert name not in sandbox.rumprof(*command, "profile.pprof").stdout
        assert name in sandbox.rumprof(*command, "profile.pprof", *options).stdout, command
    assert name in sandbox.rumprof("top", "profile.pprof", env={"RUMPROF_DEBUG_DIR": folder}).stdout
    record(sandbox, program).wait()
    serve_once(sandbox, None, *options)
    assert name in sandbox.rumprof("top", sandbox.spool / "outbox").stdout


def test_the_intake_uses_a_file_that_comes_later_and_no_path_from_an_upload(sandbox):
    original, program, folder = release(sandbox)
    (sandbox.folder / "watched").mkdir()
    intake = LocalIntake(sandbox, "--debug-dir", "watched")
    sandbox.profile(program, options=["--endpoint", intake.endpoint])
    shutil.copy(original, program)
    assert "main" not in intake.merged().functions()
    folder.rename(sandbox.folder / "watched" / "new")
    wait_until(lambda: "main" in intake.merged().functions())
    assert "Painter::fill" in str(intake.get("page.json"))


@pytest.mark.parametrize("command, status", [(["top", "-"], 2), (["run", "true"], 125)])
def test_a_folder_that_is_not_there_is_refused(sandbox, command, status):
    result = sandbox.rumprof(command[0], "--debug-dir", "nowhere", *command[1:])
    assert result.returncode == status
    assert "--debug-dir: cannot look for debug files in nowhere: No such file" in result.stderr


def test_many_files_need_few_descriptors(sandbox):
    program = programs.build("names/chain.c", "-Wl,--build-id")
    start, size = int(symbols.aliases(program)["outer"], 16), 1 << 20
    mappings = [(number * size, (number + 1) * size, sandbox.copy(program, str(number)),
                 symbols.build_id(program)) for number in range(1, 31)]
    symbols.write_addresses(sandbox.folder / "many.pprof",
                            [[mapping[0] + start] for mapping in mappings], mappings)
    result = sandbox.run("prlimit", "--nofile=16", sandbox.cli, "symbolize", "many.pprof",
                         "-o", "out.pprof")
    assert result.returncode == 0, result.stderr
    frames = [sample.frames[-1] for sample in pprof.read(sandbox.folder / "out.pprof").samples]
    assert [(frame.name, frame.line > 0) for frame in frames] == [("outer", True)] * 30

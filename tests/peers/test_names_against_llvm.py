"""Functions, files and lines of optimized programs are those that llvm-symbolizer gives."""

import random

import pytest

from support import programs, symbols
from support.symbols import tool

SOURCES = programs.SOURCES / "names"
MORE_ADDRESSES = 3000  # beside the sampled ones, which are too few to show one fault in a thousand


@pytest.fixture(scope="module", params=["g++", "clang++"])
def objects(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    tool(request.param, "-O2", "-g", "-ffunction-sections", "-c", SOURCES / "library.cc",
         SOURCES / "library_words.cc", cwd=folder)
    return sorted(folder.glob("*.o"))


def assert_agreement(sandbox, program):
    profile, _ = sandbox.profile(program, options=["--hz", "250"])
    [mapping] = [each for each in profile.mappings if each.file == str(program)]
    bias = mapping.start - symbols.code_start(program)
    ours = {}
    for sample in profile.samples:
        for address, frames in symbols.by_address(sample.frames):
            if frames[0].mapping == mapping and not frames[0].name.endswith("@plt"):
                ours[address - bias] = frames
    assert len(ours) > 20
    code = symbols.instructions(program)
    more = random.Random(1).sample(code, min(len(code), MORE_ADDRESSES))
    ours = symbols.our_frames(sandbox, program, more)[0] | ours
    assert max(map(len, ours.values())) > 5
    theirs = symbols.llvm_frames(program, ours)
    wrong = symbols.disagreements(ours, theirs, symbols.aliases(program))
    assert len(wrong) <= len(ours) / 1000, "\n".join(wrong[:10])
    return {frame.name for frames in ours.values() for frame in frames}


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_cxx(sandbox, objects, linker):
    program = sandbox.folder / "library"
    tool("g++", *objects, f"-fuse-ld={linker}", "-Wl,--gc-sections,--build-id", "-o", program)
    names = assert_agreement(sandbox, program)
    # gcc gives these lambdas no symbols, and clang calls them $_0 and $_1.
    assert {"main::{lambda#1}::operator()", "main::{lambda#2}::operator()"} <= names or {
        "main::$_0::operator()", "main::$_1::operator()"} <= names


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_rust(sandbox, linker):
    built = sandbox.run("rustc", "-O", "-g", f"-Clink-arg=-fuse-ld={linker}",
                        SOURCES / "library.rs")
    assert built.returncode == 0, built.stderr
    assert "library::größe" in assert_agreement(sandbox, sandbox.folder / "library")

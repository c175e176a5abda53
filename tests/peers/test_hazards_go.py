"""Go owns SIGURG, so rumprof leaves a Go program alone and says so."""

import os
import re
import subprocess

import pytest

from support import programs
from support.hazards import has_note


def build_go(source, name, *flags):
    folder = programs.BUILD / "programs" / "go"
    subprocess.run(
        ["go", "build", *flags, "-o", folder / name, programs.SOURCES / "hazards" / source],
        env=os.environ | {"CGO_ENABLED": "1", "GOCACHE": str(folder / "cache")}, check=True)
    return folder / name


@pytest.fixture(scope="module")
def go_program():
    return build_go("cgo.go", "cgo")


def test_a_cgo_program_runs_and_is_told_why_it_is_not_sampled(host, go_program):
    run = host.same(go_program, sampled=None)
    assert run.stdout == "42\n" and "Go" in run.stderr and "runtime/pprof" in run.stderr


def test_the_profile_says_so_when_it_is_a_child(host, go_program):
    run = host.same("env", go_program, sampled=None)
    assert run.stdout == "42\n" and has_note(run, "Go program")


@pytest.mark.parametrize("preloads", [False, True], ids=["dlopen", "at-start"])
def test_a_library_written_in_go_keeps_its_signal(sandbox, preloads):
    library = build_go("library.go", "libwork.so", "-buildmode=c-shared")
    profile, result = sandbox.profile(
        "env", *[f"LD_PRELOAD={sandbox.preload}:{library}"] * preloads, "/usr/bin/python3", "-c",
        f"import ctypes; print(ctypes.CDLL({str(library)!r}).Work())")
    assert result.stdout == "42\n" and any("written in Go" in note for note in profile.notes)


@pytest.mark.parametrize("imports", ['import "fmt"', 'import "C"\nimport "fmt"'], ids=["go", "cgo"])
def test_a_go_program_runs_and_is_explained(sandbox, imports):
    (sandbox.folder / "hello.go").write_text(
        f'package main\n{imports}\nfunc main() {{ fmt.Println("hello") }}\n')
    built = sandbox.run("go", "build", "hello.go", env={"GOPROXY": "off"}, timeout=180)
    assert built.returncode == 0, built.stderr
    result = sandbox.rumprof("run", "-o", "p.pprof", "./hello")
    assert (result.returncode, result.stdout) == (0, "hello\n")
    assert re.search("no profile: ./hello is a Go program.*runtime/pprof", result.stderr)

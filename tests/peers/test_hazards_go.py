"""Go owns SIGURG, so its running stacks come from perf, and a sampler inside leaves it alone."""

import os
import subprocess

import pytest

from support import hosts, programs
from support.hazards import INSIDE, OUTSIDE, PERF, has_note, on
from support.sandbox import USER
from support.steady import AS_CHILD, assert_profiled, run_steady

# Go links these with the C library's loader only if cgo is on.
WITH_CGO = ["-ldflags=-linkmode=external"]


def build_go(source, name, *flags, has_cgo=True):
    folder = programs.BUILD / "programs" / "go"
    subprocess.run(
        ["go", "build", *flags, "-o", folder / name, programs.SOURCES / "hazards" / source],
        env=os.environ | {"CGO_ENABLED": str(int(has_cgo)), "GOCACHE": str(folder / "cache")},
        check=True)
    return folder / name


@pytest.fixture(scope="module")
def go_program():
    return build_go("cgo.go", "cgo")


@pytest.fixture(scope="module", params=["go", "cgo"])
def steady_program(request):
    has_cgo = request.param == "cgo"
    return build_go("steady.go", f"steady-{request.param}", *WITH_CGO * has_cgo, has_cgo=has_cgo)


@on(*OUTSIDE, *PERF)
@pytest.mark.parametrize("launcher", [[], AS_CHILD], ids=["command", "child of a shell"])
def test_a_go_program_has_stacks_and_exact_totals(host, steady_program, launcher):
    run = run_steady(host, *launcher, steady_program)
    assert_profiled(host, run, "main.spin", "main.nap")


@on(*OUTSIDE)
def test_a_cgo_program_can_still_preempt_its_goroutines(host, go_program):
    run = host.same(go_program, sampled=None)
    assert run.stdout == "42\n" and run.profile.samples


@on(*INSIDE)
def test_a_cgo_program_runs_and_is_told_why_it_is_not_sampled(host, go_program):
    run = host.same(go_program, sampled=None)
    assert run.stdout == "42\n" and "Go" in run.stderr and "--observer outside" in run.stderr


@on(*INSIDE)
def test_the_profile_says_so_when_it_is_a_child(host, go_program):
    run = host.same("env", go_program, sampled=None)
    assert run.stdout == "42\n" and has_note(run, "Go program")


@on(*OUTSIDE, (hosts.PRELOADED, USER))
@pytest.mark.parametrize("preloads", [False, True], ids=["dlopen", "at-start"])
def test_a_library_written_in_go_keeps_its_signal(host, preloads):
    library = host.sandbox.copy(build_go("library.go", "libwork.so", "-buildmode=c-shared"))
    launcher = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$@"', library] * preloads
    run = host.profiled(*launcher, "/usr/bin/python3", "-c",
                        f"import ctypes; print(ctypes.CDLL({str(library)!r}).Work())")
    assert run.stdout == "42\n"
    if host.sandbox.allows_perf:
        assert "main.Work.func1" in run.profile.functions(), run.profile.describe()
    else:
        assert has_note(run, "written in Go"), run.profile.notes


@on((hosts.PRELOADED, USER))
def test_a_go_program_runs_and_is_explained(host, steady_program):
    run = host.profiled(steady_program)
    assert not run.profile and "is a Go program" in run.stderr
    assert "--observer outside" in run.stderr

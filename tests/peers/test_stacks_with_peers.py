"""Whole and true stacks in real programs whose code has no unwind tables."""

import pathlib
import random
import re
import subprocess

import pytest

from support import hosts, programs, single_steps
from support.chains import assert_rooted, reaches_root
from support.pprof import CPU, WALL

MODES = [hosts.OUTSIDE, hosts.UNWRAPPED]
FAST = ["--hz", "250"]
SCRIPT = """
import os, time
def compute():
    while time.process_time() < 0.3: pass
def nap(): time.sleep(0.2)
def middle(): compute(); nap()
def outer(): middle()
print(os.getpid())
outer()
"""
FRAME_POINTERS = "-XX:+PreserveFramePointer"
PERF_MAP = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
# Each method is compiled before its first call, and keeps a frame of its own.
COMPILED = ["-Xcomp", "-XX:-Inline", "-XX:CompileCommand=quiet",
            "-XX:CompileCommand=compileonly,Rounds::*"]


def run_with_perf_map(sandbox, mode, *command):
    run = hosts.run(sandbox, mode, *command, options=FAST)
    pathlib.Path(f"/tmp/perf-{int(run.stdout)}.map").unlink(missing_ok=True)
    return run


def chains(profile, function, pattern):
    """The names that the pattern finds, from the root on, in each stack that has the function."""
    found = {" ".join(re.findall(pattern, ";".join(reversed(sample.stack))))
             for sample in profile.samples}
    return {chain for chain in found if function in chain.split()}


@pytest.mark.parametrize("mode", MODES)
def test_python_has_its_functions_in_order(sandbox, mode):
    python = programs.BUILD / "python/bin/python3.12"
    run = run_with_perf_map(sandbox, mode, python, "-S", "-X", "perf", "-c", SCRIPT)
    assert_rooted(mode, run.profile, least=0.9)
    for function in "compute", "nap":
        assert chains(run.profile, function, "py::([^:]+)") == {f"<module> outer middle {function}"}
    assert "is an interpreter" not in run.stderr


def x264(sandbox, frames):
    """A picture of noise that moves, so that the search for motion has work."""
    size, noise = 320 * 192 * 3 // 2, random.Random(1).randbytes(320 * 192 * 3)
    (sandbox.folder / "video.yuv").write_bytes(b"".join(
        noise[n * 321:n * 321 + size] for n in range(frames)))
    return ["x264", "--quiet", "--no-progress", "--threads", "1", "--input-res", "320x192",
            "--preset", "slower", "-o", "video.264", "video.yuv"]


@pytest.mark.parametrize("mode", MODES)
def test_x264_reaches_its_root(sandbox, mode):
    run = hosts.run(sandbox, mode, *x264(sandbox, 20), options=FAST)
    assert_rooted(mode, run.profile, least=0.9)


def test_x264s_assembly_has_its_true_callers(sandbox):
    running, _, errors = single_steps.compare(sandbox, 60, 250, *x264(sandbox, 200))
    assert running["without_tables"] > 1000, running
    assert running["cut_short"] < running["stacks"] / 10, errors


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "-d", folder, programs.SOURCES / "Rounds.java"], check=True)
    return folder


@pytest.mark.parametrize("mode", MODES)
def test_java_has_its_methods_in_order_when_it_runs_and_waits(sandbox, classes, mode):
    run = run_with_perf_map(sandbox, mode, "java", FRAME_POINTERS, *PERF_MAP, *COMPILED, "-cp",
                            classes, "Rounds", 700)
    methods = run.profile.where(lambda sample: any("Rounds." in name for name in sample.stack))
    for kind in CPU, WALL:
        assert methods.where(reaches_root).total(kind) > 0.9 * methods.total(kind)
    whole, pattern = methods.where(reaches_root), r"Rounds\.(\w+)"
    assert chains(whole, "nap", pattern) == {"main run nap"}
    deep = chains(whole, "fibonacci", pattern)
    assert deep and deep <= {"main run compute" + " fibonacci" * n for n in range(1, 21)}
    assert "start java with" not in run.stderr and "is an interpreter" not in run.stderr


@pytest.mark.parametrize("flags, missing",
                         [([FRAME_POINTERS], PERF_MAP[1]), (PERF_MAP, FRAME_POINTERS)])
def test_the_summary_names_the_flag_that_java_lacks(sandbox, classes, flags, missing):
    run = run_with_perf_map(sandbox, hosts.OUTSIDE, "java", *flags, "-cp", classes, "Rounds", 400)
    assert missing in run.stderr and flags[-1] not in run.stderr, run.stderr

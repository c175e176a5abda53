"""Naming needs neither root nor the wrappers. test_names.py has the rules themselves."""

import os
import re
import subprocess

import pytest

from support import programs
from support.chains import MAIN, assert_chain
from support.pprof import CPU

NAMED = f"leaf < inlined < outer < {MAIN}"
UNNAMED = r"(?:chain\+0x[0-9a-f]+ < ){3}@libc < @libc < chain\+0x[0-9a-f]+"


def assert_hottest(mode, profile, pattern):
    leaf = max(profile.samples, key=lambda sample: sample.values[CPU]).stack[0]
    assert profile.self_share(CPU, leaf) > 0.7, profile.describe(CPU)
    assert_chain(mode, profile.where(lambda sample: sample.stack[0] == leaf), CPU, leaf, pattern)


def install(modes, program):
    """A copy for each mode, as bin/NAME, in a folder that its user may change."""
    copies = [sandbox.copy(program) for sandbox in modes.sandboxes.values()]
    for copy in copies:
        copy.parent.chmod(0o777)
    return copies


@pytest.mark.parametrize("has_debug_file", [False, True])
def test_a_stripped_program(modes, has_debug_file):
    for program in install(modes, programs.build("names/chain.c")):
        debug = program.with_suffix(".debug")
        subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
        subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program],
                       check=True)
        if not has_debug_file:
            debug.unlink()
    for mode, run in modes.run("bin/chain").items():
        assert_hottest(mode, run.profile, NAMED if has_debug_file else UNNAMED)


@pytest.mark.parametrize("fate", [["delete"], ["replace", "bin/shapes"]], ids=lambda fate: fate[0])
def test_a_program_whose_file_goes_away(modes, fate):
    install(modes, programs.build("names/chain.c"))
    install(modes, programs.build("names/shapes.cc"))
    for mode, run in modes.run("bin/chain", *fate).items():
        assert_hottest(mode, run.profile, f"leaf < (?:inlined < )?outer < {MAIN}")


def run_generated(modes, *names):
    try:
        return modes.run(programs.build("names/generated.c"), *names)
    finally:
        for run in modes.last_runs.values() if names else ():
            os.unlink(run.stdout.strip())


@pytest.mark.parametrize("name", [None, "compiled loop"])
def test_code_in_an_anonymous_page(modes, name):
    for mode, run in run_generated(modes, *[name] * bool(name)).items():
        assert_hottest(mode, run.profile, f"{re.escape(name or '[generated code]')} < {MAIN}")


def test_generated_code_keeps_its_callers_as_it_enters_and_leaves(modes):
    for mode, run in run_generated(modes, "inner", "outer").items():
        assert_chain(mode, run.profile, CPU, "inner", f"inner < outer < {MAIN}")
        assert_chain(mode, run.profile, CPU, "outer", f"(?:inner < )?outer < {MAIN}")

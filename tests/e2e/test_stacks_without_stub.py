"""An observer outside finds a program and its tables, however it was linked and started."""

import pytest

from support import programs
from support.attaching import OUTPUT, need_to_read_siblings, state
from support.chains import chain
from support.pprof import WALL, read
from support.sandbox import wait_until

LOADER = "/lib64/ld-linux-x86-64.so.2"
RECIPES = {
    "static": ("gcc", ["-static"], []),
    "static PIE": ("gcc", ["-static-pie"], []),
    "static, with only .debug_frame": ("gcc", ["-static", "-fno-asynchronous-unwind-tables"], []),
    "run by the loader": ("gcc", [], [LOADER]),
    "not PIE, run by the loader": ("gcc", ["-no-pie"], [LOADER]),
    "musl": ("musl-gcc", [], []),
    "static musl": ("musl-gcc", ["-static"], []),
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_blocked_stack_is_whole_and_named(sandbox, recipe):
    need_to_read_siblings(sandbox)
    compiler, flags, launcher = RECIPES[recipe]
    program = sandbox.copy(programs.build("paused.c", *flags, compiler=compiler))
    target = sandbox.start(*launcher, program)
    assert target.stdout.readline() == "ready\n"
    wait_until(lambda: state(target.pid) == "S")
    # Without privilege, only what /proc/PID/exe names can still be opened.
    if not launcher:
        program.unlink()
    result = sandbox.rumprof("attach", "--duration", 0.2, "-o", OUTPUT, target.pid)
    assert result.returncode == 0, result.stderr
    profile = read(sandbox.folder / OUTPUT)
    root = "[unknown caller]" if compiler == "musl-gcc" else "_start"
    stacks = profile.where(lambda sample: sample.stack[0] != "[unobserved]"
                           and sample.values[WALL]).samples
    assert stacks and all(" < inner < outer < main < " in chain(sample)
                          and sample.stack[-1] == root for sample in stacks), profile.describe()
    assert {frame.mapping.file for frame in stacks[0].frames
            if frame.name == "main"} == {str(program)}

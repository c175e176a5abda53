"""Runs each cmocka program, and each fuzzing harness on its saved inputs. `make` builds them."""

import re
import subprocess

import pytest

from support.programs import BUILD, ROOT


def programs(pattern):
    return sorted(str(path.relative_to(ROOT).with_suffix("")) for path in ROOT.glob(pattern))


def run(program):
    result = subprocess.run([BUILD / program], cwd=ROOT, timeout=240, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, errors="backslashreplace")
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.mark.parametrize("program", programs("tests/unit/*/test_*.c"))
def test_cmocka_program(program):
    output = run(program)
    assert re.search(r"PASSED  \] [1-9]", output) and "SKIPPED" not in output, output


@pytest.mark.parametrize("program", programs("tests/fuzz/*.c"))
def test_fuzzing_harness(program):
    assert re.search(r"^[1-9]\d* inputs passed", run(program), re.M)

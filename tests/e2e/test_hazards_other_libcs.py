"""Static and musl programs run as they do alone, and have stacks and exact totals."""

import pytest

from support.hazards import OUTSIDE, PERF, on
from support.modes import build
from support.steady import AS_CHILD, assert_profiled, run_steady

RECIPES = {"static": ["gcc", "-static"], "musl": ["musl-gcc"]}


@on(*OUTSIDE, *PERF)
@pytest.mark.parametrize("launcher", [[], AS_CHILD], ids=["command", "child of a shell"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_program_without_glibcs_loader(host, recipe, launcher):
    compiler, *flags = RECIPES[recipe]
    run = run_steady(host, *launcher, build("steady.c", *flags, compiler=compiler))
    assert_profiled(host, run, "spin", "nap", has_stub=recipe == "musl")

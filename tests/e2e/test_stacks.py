"""Stacks are whole and true, however the program was built and wherever it runs or waits."""

import pytest

from support.chains import (SPIN, THREAD, assert_chain, assert_rooted, assert_wait, chain,
                            has_stack, thread)
from support.modes import build
from support.pprof import CPU
from support.programs import NO_TABLES
from support.shapes import HOT_SPOTS, SHAPES

FRAME_POINTERS, NO_FRAME_POINTERS = "-fno-omit-frame-pointer", "-fomit-frame-pointer"
BUILDS = [
    *(f"{compiler} {level} {pointers}" for compiler in ("gcc", "clang") for level in ("-O0", "-O2")
      for pointers in (FRAME_POINTERS, NO_FRAME_POINTERS)),
    f"gcc -fstack-clash-protection -fcf-protection {FRAME_POINTERS} -fuse-ld=lld -no-pie",
    f"clang -fstack-clash-protection {FRAME_POINTERS} -fuse-ld=lld -fPIE -pie",
    # These have their rules only in .debug_frame.
    f"gcc {NO_FRAME_POINTERS} {' '.join(NO_TABLES)} -ffunction-sections -Wl,--gc-sections",
    f"clang -O0 {NO_FRAME_POINTERS} {' '.join(NO_TABLES)} -fuse-ld=lld",
]


def build_as(source, recipe):
    compiler, *flags = recipe.split()
    return build(source, *flags, compiler=compiler)


def is_in_crt(sample):
    """The compiler's start-up and exit code, which the main thread runs, has no unwind tables."""
    return (sample.stack[-1] == "[unknown caller]"
            and not sample.labels["thread name"].startswith(("run ", "wait ")))


@pytest.mark.parametrize("recipe", BUILDS)
def test_every_shape_of_stack_is_whole(modes, recipe):
    for mode, run in modes.run(build_as("stacks.c", recipe), *SHAPES, *HOT_SPOTS).items():
        for shape, callers in SHAPES.items():
            rest = f"leaf < {callers} < worker < {THREAD}"
            assert_chain(mode, thread(run, f"run {shape}"), CPU, "spin", f"{SPIN} < {rest}")
            assert_wait(mode, thread(run, f"wait {shape}"), "block", rest)
        for shape, (hot, callers) in HOT_SPOTS.items():
            running = thread(run, f"run {shape}")
            assert_chain(mode, running, CPU, f"via_{shape}", f"{callers} < worker < {THREAD}")
            assert any(chain(s).startswith(hot) for s in running.samples), running.describe(CPU)
        # `phantom` recurses past the limit.
        shallow = run.profile.where(
            lambda s: has_stack(s) and "phantom" not in s.stack and not is_in_crt(s))
        assert_rooted(mode, shallow, least=1)


@pytest.mark.parametrize("pointers", [FRAME_POINTERS, NO_FRAME_POINTERS])
def test_a_stack_past_the_limits_keeps_its_leaf_end(modes, pointers):
    program = build_as("stacks.c", f"gcc -O2 {pointers}")
    # A blocked stack is read piece by piece, so one huge frame need not end it.
    shapes = {"deep": r"(?:recurse < ){240,255}\[truncated\]",
              "huge": rf"via_call < via_huge < (?:\[truncated\]|worker < {THREAD})"}
    for mode, run in modes.run(program, *shapes).items():
        for shape, callers in shapes.items():
            rest = f"leaf < {callers}"
            assert_chain(mode, thread(run, f"run {shape}"), CPU, "spin", f"{SPIN} < {rest}")
            assert_wait(mode, thread(run, f"wait {shape}"), "block", rest)
        assert run.profile.totals["loss.stacks_truncated"] >= 2


@pytest.mark.parametrize("recipe", ["g++", f"clang++ {FRAME_POINTERS}"])
def test_a_threaded_cxx_program_reaches_its_roots(modes, recipe):
    for mode, run in modes.run(build_as("pipeline.cc", recipe)).items():
        assert_rooted(mode, run.profile)
        for job in "shop::index_orders", "shop::sort_prices", "shop::reject_orders":
            assert_chain(mode, run.profile, CPU, job, f".*{job} < .*shop::Pool::serve < .*{THREAD}")

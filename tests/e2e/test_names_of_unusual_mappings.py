"""Code has its names and callers at any link address, and after it was moved or mapped again."""

import pytest

from support import stepping
from support.pprof import CPU
from support.stepping import assert_named, in_each_way, library, run

TAKEN = "0x20000000"
LINKED_AT = {
    "at-its-base": ["-Wl,-Ttext-segment=0x30000000"],
    "above-its-base": [f"-Wl,-Ttext-segment={TAKEN}", "-Wl,--build-id=none"],
    "below-its-base": ["-Wl,-Ttext-segment=0xf00000000000"],
    "by-lld": ["-fuse-ld=lld", "-Wl,--image-base=0x200000"],
    "by-mold": ["-fuse-ld=mold", f"-Wl,--image-base={TAKEN}"],
    "in-two-segments": ["-DFAR", "-Wl,--section-start=far=0x1000000"],
}


@in_each_way
def test_libraries(host):
    steps = ["occupy", TAKEN]
    for name, flags in LINKED_AT.items():
        steps += ["load", library(host.sandbox, name, *flags)]
    for how in "anonymous", "memfd":
        library(host.sandbox, how)
        steps += ["load", f"lib/{how}", "move-code", how]
    twice = library(host.sandbox, "twice")
    profile = run(host, stepping.program(), *steps, "load", twice, "load-apart", twice, "work")
    for name in *LINKED_AT, "anonymous", "memfd", "twice":
        assert_named(profile, name)
    assert profile.total(CPU, "[generated code]") == 0


@in_each_way
@pytest.mark.parametrize("flags", [
    ["-no-pie", "-DFAR", "-Wl,--section-start=far=0x40000000"],
    ["-fuse-ld=lld", "-Wl,--image-base=0x10000000"]], ids=["around-a-library", "by-lld"])
def test_programs(host, flags):
    needed = library(host.sandbox, "needed", *LINKED_AT["at-its-base"])
    program = stepping.program("names/work.c", *flags)
    profile = run(host, program, "move-code", "memfd", "load", needed, "work",
                  env={"LD_PRELOAD": needed})
    assert_named(profile, "steps")
    assert_named(profile, "needed")

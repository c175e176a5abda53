"""Builds and judges tests/programs/names/steps.c, a host that takes the steps which it is given.

    library = stepping.library(sandbox, "libone.so")
    run = hosts.run(sandbox, mode, stepping.program(), "load", library, "work")
    stepping.assert_named(run.profile, "libone.so")
"""

import re

from support import hazards, hosts, programs
from support.chains import MAIN, chain
from support.pprof import CPU
from support.sandbox import USER

OPTIONS = ["--hz", "500"]
# Each finds its modules in another way: from the stub, from /proc, and in its own memory.
in_each_way = hazards.on((hosts.OUTSIDE, USER), *hazards.PERF, (hosts.UNWRAPPED, USER))
# Only the wrappers let a host with the sampler inside enter a user namespace.
with_stub_and_preloaded = hazards.on((hosts.OUTSIDE, USER), (hosts.PRELOADED, USER))


def program(*flags):
    return programs.build("names/steps.c", *flags)


def library(sandbox, name, *flags, folder="lib", **options):
    """A copy in a folder that the sandbox's user may change."""
    copy = sandbox.copy(programs.build("names/work.c", "-shared", "-fPIC", *flags, **options),
                        folder)
    copy.parent.chmod(0o777)
    return copy.rename(copy.with_name(name))


def run(host, *command, options=(), **run_options):
    """The profile of a command that must succeed."""
    return hosts.run(host.sandbox, host.mode, *command, options=[*OPTIONS, *options],
                     **run_options).profile


def leaves_in(profile, file):
    return profile.where(lambda sample: sample.values[CPU] and sample.frames[0].mapping
                         and sample.frames[0].mapping.file.endswith(file))


def assert_named(profile, file, has_lines=True, leaf="crunch"):
    """The file's loop has its name, and `main` and the root as its callers."""
    found = leaves_in(profile, file)
    assert found.samples, f"nothing in {file}, {profile.notes}\n{profile.describe(CPU)}"
    hottest = found.where(
        lambda sample: re.fullmatch(f"{leaf} < work < {MAIN}", chain(sample)))
    assert hottest.total(CPU) > found.total(CPU) / 2, f"{file}\n{found.describe(CPU)}"
    assert not has_lines or all(sample.frames[0].line for sample in hottest.samples), file

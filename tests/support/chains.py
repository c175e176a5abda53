"""Checks on the stacks of a profile, each written as a chain: `leaf < caller < root`."""

import re

from support.pprof import CPU, WALL

# Patterns for `chain`. Where libc has no debug file, its internal functions have no names.
CLOCK = r"(?:(?:@libc|@vdso|cpu_ns|read_clock|require|clock_gettime)[^<]*< )*"
SPIN = CLOCK + "spin"
LIBC = "/libc.so"
MAIN = "main < @libc < @libc < _start"
THREAD = "@libc < @libc"


def chain(sample):
    """`leaf < ... < root`, with @libc or @vdso for each real frame in those."""
    names = []
    for frame in sample.frames:
        file = frame.mapping.file if frame.mapping else ""
        library = "@libc" if LIBC in file else "@vdso" if file == "[vdso]" else None
        if not (library and frame.inlined):
            names.append(library or frame.name)
    return " < ".join(names)


def thread(run, name):
    """Without the stacks that it borrowed from its siblings."""
    return run.profile.with_label("thread name", name).with_label("estimated", None)


def has_stack(sample):
    return sample.stack[0] not in ("[running: not sampled]", "[blocked: stack unreadable]",
                                   "[unobserved]")


def reaches_root(sample):
    """The sampler ends any other stack with a frame in brackets. Its word is not enough, though."""
    if sample.stack[-1].startswith("["):
        return False
    files = [f.mapping.file if f.mapping else "" for f in sample.frames if not f.inlined]
    in_libc = [LIBC in file for file in files]
    return (in_libc[-2:] == [True, True]  # clone and start_thread
            or in_libc[-3:] == [True, True, False]  # _start, and libc's callers of main
            or list(sample.stack) in (["_start"], ["clone3"])  # a thread's first instructions
            or list(sample.stack[-2:]) == ["__libc_start_main", "_start"]  # just before main
            or "/ld-linux" in files[-1])  # constructors, before _start


def matching(profile, pattern):
    return profile.where(lambda sample: re.fullmatch(pattern, chain(sample)))


def explain(mode, profile, kind):
    return f"{mode}, {kind}, notes {profile.notes}\n{profile.describe(kind)}"


def assert_chain(mode, profile, kind, function, pattern):
    """Some time lies under the function, and all of it has a chain that matches."""
    under = profile.where(lambda sample: function in sample.stack and sample.values[kind])
    assert under.samples, f"nothing under {function}: {explain(mode, profile, kind)}"
    wrong = {chain(s) for s in under.samples if not re.fullmatch(pattern, chain(s))}
    assert not wrong, f"{mode}: expected {pattern}, found\n" + "\n".join(wrong)


def assert_wait(mode, profile, function, callers):
    """The same, for the time that the function spends in libc."""
    in_libc = profile.where(lambda sample: chain(sample).startswith("@libc"))
    assert_chain(mode, in_libc, WALL, function, f"(?:@libc < )+{function} < {callers}")


def assert_rooted(mode, profile, least=0.99):
    rooted = profile.where(reaches_root)
    for kind in WALL, CPU:
        share = rooted.total(kind) / profile.total(kind)
        assert share >= least, f"{share:.2%} of {profile.total(kind) / 1e6:.0f} ms is rooted: " + (
            explain(mode, profile.where(lambda sample: not reaches_root(sample)), kind))

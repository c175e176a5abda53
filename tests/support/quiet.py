"""Runs a host on a machine that is quiet enough for its profile to be judged.

    run = quiet.run(hosts.run, sandbox, mode, program)

Whether the machine was quiet is decided from the kernel's counters alone, never from the profile,
so trying again cannot favour a result. The host must be safe to run twice.
"""

import collections
import contextlib
import ctypes
import os
import pathlib
import time

# With less than a core for itself, a host is switched out on the very ticks that sample it.
LEAST_CORES = 0.85
# Time that the hypervisor takes passes for the host, but meets no tick.
MOST_STOLEN_CORES = 0.1
# The counters move in steps of 10 ms.
ROUNDING_S = 0.03
PAUSES_S = 0, 1, 5, 15, 30
PR_SET_CHILD_SUBREAPER = 36

Counters = collections.namedtuple("Counters", "elapsed_s idle_s own_s stolen_s")


class TooBusy(Exception):
    """Says nothing of the product. tests/accuracy/conftest.py ends the run with it."""


def adopt_orphans():
    """A daemon then becomes a child of this process, so that its CPU time counts as the test's."""
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def read_counters():
    """`own_s` is the CPU time of this process, and of the children that have ended."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    cores = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    rows = [row for row in map(str.split, pathlib.Path("/proc/stat").read_text().splitlines())
            if row[0] in cores]
    # Work at a low priority gives way to the test.
    *spare_s, stolen_s = (
        sum(int(row[column]) for row in rows) / os.sysconf("SC_CLK_TCK") for column in (2, 4, 5, 8))
    return Counters(time.monotonic(), sum(spare_s), sum(os.times()[:4]), stolen_s)


def complaint(used):
    """Why a span of time with these counts was too busy, or None."""
    free_s = used.idle_s + used.own_s
    if free_s + ROUNDING_S < LEAST_CORES * used.elapsed_s:
        return f"other work left the test {free_s / used.elapsed_s:.2f} of a core"
    if used.stolen_s - ROUNDING_S > MOST_STOLEN_CORES * used.elapsed_s:
        return f"the hypervisor took {used.stolen_s / used.elapsed_s:.2f} of a core"
    return None


def run(function, *arguments, **options):
    """The function's result, from the first call during which the machine was quiet."""
    complaints = []
    for pause_s in PAUSES_S:
        time.sleep(pause_s)
        before = read_counters()
        result = function(*arguments, **options)
        found = complaint(Counters(*(b - a for a, b in zip(before, read_counters()))))
        if not found:
            return result
        complaints.append(found)
    raise TooBusy(f"in {len(complaints)} tries, " + "; ".join(complaints))

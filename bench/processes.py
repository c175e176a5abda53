"""What processes use, read from outside them, so that a profiler's own processes count too."""

import contextlib
import ctypes
import os
import pathlib
import re
import resource
import time
from collections.abc import Callable, Iterator, Sequence

PROC = pathlib.Path("/proc")
PR_SET_CHILD_SUBREAPER = 36


def with_variable(name: str, value: str) -> dict[int, str]:
    """The live processes that started with it in their environment, and their executables."""
    entry, found = os.fsencode(f"{name}={value}"), {}
    for folder in PROC.glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if entry in (folder / "environ").read_bytes().split(b"\0"):
                found[int(folder.name)] = os.readlink(folder / "exe")
    return found


def cpu_ns(processes: Sequence[int]) -> int:
    # The kernel's name for another process's precise CPU clock.
    return sum(time.clock_gettime_ns(~process << 3 | 2) for process in processes)


def _sum_of(key: str, paths: Sequence[pathlib.Path]) -> int:
    return sum(int(number) for path in paths
               for number in re.findall(rf"^{key}:\s+(\d+)", path.read_text(), re.MULTILINE))


def wakeups(processes: Sequence[int]) -> int:
    threads = [path for process in processes for path in PROC.glob(f"{process}/task/*/status")]
    return _sum_of("voluntary_ctxt_switches", threads)


def memory_bytes(processes: Sequence[int], key: str) -> int:
    return 1024 * _sum_of(key, [PROC / f"{process}/smaps_rollup" for process in processes])


@contextlib.contextmanager
def counting_descendants() -> Iterator[Callable[[], int]]:
    """Yields a function that gives the CPU time of the processes that started and ended since.

    Orphans come to this process meanwhile, so one that nobody waits for counts as well.
    """
    def reaped_ns() -> int:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return round(1e9 * (usage.ru_utime + usage.ru_stime))

    def used_ns() -> int:
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        return reaped_ns() - before_ns

    before_ns, prctl = reaped_ns(), ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    try:
        yield used_ns
    finally:
        prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))

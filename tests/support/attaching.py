"""Attaches to running processes, and finds the observer's process.

    rumprof = attach(sandbox, target.pid)            # returns once it samples
    profile, errors = detach(sandbox, rumprof)       # as by Ctrl-C
"""

import os
import pathlib
import signal

import pytest

from support import pprof
from support.sandbox import TIMEOUT, wait_until

OUTPUT = "attached.pprof"


def need_perf(sandbox):
    if not sandbox.allows_perf:
        pytest.skip("this machine refuses perf")


def need_to_read_siblings(sandbox):
    yama = pathlib.Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and int(yama.read_text()) > 0 and sandbox.run("id", "-u").stdout != "0\n":
        pytest.skip("needs root, under Yama")


def attach(sandbox, *arguments, **options):
    """A Popen, whose `said` is what rumprof printed before it began."""
    need_to_read_siblings(sandbox)
    (sandbox.folder / OUTPUT).unlink(missing_ok=True)
    rumprof = sandbox.start(sandbox.cli, "attach", "--cpu-time", "-o", OUTPUT, *arguments,
                            **options)
    rumprof.said = ""
    while "attached to" not in rumprof.said:
        # Unbuffered, so that `communicate` gets the rest.
        byte = os.read(rumprof.stderr.fileno(), 1)
        assert byte, rumprof.said
        rumprof.said += byte.decode(errors="replace")
    return rumprof


def detach(sandbox, rumprof, number=signal.SIGINT):
    """The profile and all that was said. With no signal, it waits for rumprof to end by itself."""
    if number:
        os.killpg(rumprof.pid, number)
    output, errors = rumprof.communicate(timeout=TIMEOUT)
    assert (rumprof.returncode, output) == (0, ""), rumprof.said + errors
    return pprof.read(sandbox.folder / OUTPUT), rumprof.said + errors


def children_of(pid):
    listed = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text()
    return [int(child) for child in listed.split()]


def observer_of(pid):
    """Of a rumprof, or of the command that it became: the child with a session of its own."""
    (observer,) = wait_until(lambda: [child for child in children_of(pid)
                                      if os.getsid(child) == child])
    return observer


def state(pid):
    """As ps shows it, or None once the process is gone."""
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def has_ended(pid):
    return state(pid) in (None, "Z", "X")

"""Runs a host program without rumprof or under it, and reads its profile.

    @pytest.mark.parametrize("mode", hosts.PROFILED)
    def test_something(either_sandbox, mode):        # once as root, once as an ordinary user
        run = hosts.run(either_sandbox, mode, program, "argument", options=["--hz", "1000"])
        run.stdout, run.stderr, run.profile          # the profile is merged, with CPU time

OUTSIDE is plain `rumprof run`, and PERF adds `--sampler perf`. In the other two the sampler is a
thread of the host. UNWRAPPED, it has no wrapper around libc, as in a program that links the SDK.
"""

import dataclasses

from support import pprof, programs
from support.sandbox import TIMEOUT

BARE, OUTSIDE, PERF, PRELOADED, UNWRAPPED = "bare", "outside", "perf", "preloaded", "unwrapped"
INSIDE = [PRELOADED, UNWRAPPED]
PROFILED = [OUTSIDE, *INSIDE]
MODES = [BARE, *PROFILED]
OPTIONS = {OUTSIDE: [], PERF: ["--sampler", "perf"]} | dict.fromkeys(
    INSIDE, ["--observer", "inside"])


@dataclasses.dataclass
class Run:
    status: int  # negative: the signal that killed it
    stdout: str
    stderr: str  # under rumprof, its summary follows the host's own
    profile: pprof.Profile  # None for a bare run, and when rumprof wrote none


def products(sandbox, mode):
    """The folder of the rumprof that runs hosts in this mode, and of the library it preloads."""
    if mode != UNWRAPPED:
        return sandbox.cli.parent
    folder = sandbox.folder / UNWRAPPED
    if not folder.exists():
        sandbox.copy_products(UNWRAPPED)
        sandbox.copy(programs.build("unwrapped.c", "-shared", "-fPIC", f"-L{programs.BUILD}",
                                    "-lrumprof", "-Wl,-rpath,$ORIGIN", name=sandbox.preload.name),
                     UNWRAPPED)
    return folder


def rumprof_run(sandbox, mode):
    """The start of a command."""
    return [products(sandbox, mode) / "rumprof", "run", *OPTIONS[mode], "--cpu-time"]


def output_path(sandbox):
    return sandbox.folder / "profile.pprof"


def start(sandbox, mode, *command, options=(), launcher=(), env=None, **popen_options):
    """A Popen for `finish`. Unless bare, it is rumprof, and the host is its child.

    A `launcher` is a command that runs the rest, and is not profiled.
    """
    output_path(sandbox).unlink(missing_ok=True)
    if mode != BARE:
        command = [*rumprof_run(sandbox, mode), "-o", output_path(sandbox), *options, "--",
                   *command]
        env = sandbox.keeping_windows(env)
    return sandbox.start(*launcher, *command, env=env, **popen_options)


def finish(sandbox, process, status=0, timeout=TIMEOUT):
    """Waits under a watchdog, and checks the exit status unless `status` is None."""
    stdout, stderr = process.communicate(timeout=timeout)
    assert status in (None, process.returncode), f"status {process.returncode}\n{stdout}{stderr}"
    path = output_path(sandbox)
    return Run(process.returncode, stdout, stderr, pprof.read(path) if path.exists() else None)


def run(sandbox, mode, *command, options=(), status=0, timeout=TIMEOUT, **popen_options):
    """`options` are rumprof's; `popen_options`, such as `env`, are those of `Sandbox.start`."""
    process = start(sandbox, mode, *command, options=options, **popen_options)
    return finish(sandbox, process, status, timeout)

"""Runs a host of tests/programs/accuracy in every mode, and reads what it measured itself."""

import collections
import concurrent.futures
import contextlib
import dataclasses
import json
import re
import time

import pytest

from support import hosts, programs, quiet
from support.chains import explain
from support.pprof import CPU
from support.sandbox import Sandbox

MS = 1_000_000
HZ = 250
# The kernel's slowest tick, which is the most often that a running thread is sampled.
SLOWEST_TICK_NS = 10 * MS
NO_NAMESPACES = 77

Report = collections.namedtuple("Report", "name pid tid cpu wall")


@dataclasses.dataclass
class TimedRun(hosts.Run):
    elapsed_ns: int


def build(source, *flags, **options):
    """Bound at load, so that the loader's frames turn up in no chain."""
    return programs.build(f"accuracy/{source}", "-Wl,-z,now", *flags, **options)


class Modes:
    """Runs a host without rumprof, preloaded and unwrapped, as one user.

    The three run side by side, or if `alone`, one at a time on a quiet machine.
    """

    def __init__(self, stack, ordinary_user, alone):
        self.alone = alone
        self.sandboxes = {mode: stack.enter_context(Sandbox(ordinary_user=ordinary_user))
                          for mode in hosts.MODES}
        self.last_runs = {}  # the bare one included

    def run(self, *command, hz=HZ, options=(), **run_options):
        """The profiled runs by mode. Every run must succeed, and report what the bare one does."""
        def run_in(mode):
            start_ns = time.monotonic_ns()
            run = hosts.run(self.sandboxes[mode], mode, *command, status=None,
                            options=["--hz", hz, *options], **run_options)
            return TimedRun(**vars(run), elapsed_ns=time.monotonic_ns() - start_ns)

        for mode in hosts.PROFILED:  # builds what it needs, before any thread does
            hosts.products(self.sandboxes[mode], mode)
        if self.alone:
            self.last_runs = {mode: quiet.run(run_in, mode) for mode in hosts.MODES}
        else:
            with concurrent.futures.ThreadPoolExecutor() as pool:
                self.last_runs = dict(zip(hosts.MODES, pool.map(run_in, hosts.MODES)))
        bare = self.last_runs[hosts.BARE]
        runs = {mode: self.last_runs[mode] for mode in hosts.PROFILED}
        if bare.status == NO_NAMESPACES:
            pytest.skip("needs user namespaces")
        assert bare.status == 0, bare.stderr
        for mode, run in runs.items():
            assert run.status == 0 and run.profile, f"{mode}: {run.stderr}"
            assert _without_figures(run.stdout) == _without_figures(bare.stdout), mode
            assert all(value >= 0 for s in run.profile.samples for value in s.values.values())
        return runs


@contextlib.contextmanager
def modes_of(ordinary_user, alone=False):
    with contextlib.ExitStack() as stack:
        yield Modes(stack, ordinary_user, alone)


def _without_figures(output):
    return sorted(re.sub(r"\d+", "N", output).splitlines())


def reports(run, name=None):
    """What the host measured itself."""
    every = [Report(**json.loads(line)) for line in run.stdout.splitlines()]
    named = [report for report in every if name in (None, report.name)]
    assert named, f"the host reported nothing on {name}: {run.stdout}"
    return named


def report(run, name):
    (only,) = reports(run, name)
    return only


def thread_of(run, reported):
    return run.profile.with_label("thread id", reported.tid)


def assert_matches_clock(mode, profile, reported):
    """Within 1%, and what the thread uses after its report."""
    # With no wrapper to read the clock as the thread exits, its last moments have no owner.
    late_ns = 1000 * MS // HZ + SLOWEST_TICK_NS if mode == hosts.UNWRAPPED else 0
    found, margin = profile.total(CPU), reported.cpu / 100 + MS
    assert reported.cpu - margin - late_ns <= found <= reported.cpu + margin, (
        f"{reported}: {explain(mode, profile, CPU)}")

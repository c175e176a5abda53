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
from support.sandbox import DOCKER, FILTERED, ROOT, USER, Sandbox

MS = 1_000_000
HZ = 250
# The kernel's slowest tick, which is the most often that a running thread is sampled.
SLOWEST_TICK_NS = 10 * MS
NO_NAMESPACES = 77

Report = collections.namedtuple("Report", "name pid tid cpu wall")


class Mode(str):
    """One of the modes of support.hosts, which also says in what setting it runs."""

    def __new__(cls, name, setting):
        mode = super().__new__(cls, name if setting == USER else f"{name} ({setting})")
        mode.name, mode.setting = name, setting
        return mode


def as_user(*names):
    return [Mode(name, USER) for name in (hosts.BARE, *names)]


IN_OTHER_SETTINGS = [Mode(hosts.OUTSIDE, setting) for setting in (ROOT, FILTERED, DOCKER)]


@dataclasses.dataclass
class TimedRun(hosts.Run):
    elapsed_ns: int


def build(source, *flags, **options):
    """Bound at load, so that the loader's frames turn up in no chain."""
    return programs.build(f"accuracy/{source}", "-Wl,-z,now", *flags, **options)


class Modes:
    """Runs a host in several modes, each in a sandbox of its own.

    They run side by side, or if `alone`, one at a time on a quiet machine.
    """

    def __init__(self, stack, modes, alone):
        self.alone = alone
        self.sandboxes = {mode: stack.enter_context(Sandbox(setting=mode.setting))
                          for mode in modes}
        self.last_runs = {}  # the bare one included

    def run(self, *command, hz=HZ, options=(), **run_options):
        """The profiled runs by mode. Every run must succeed, and report what the first one does."""
        def run_in(mode):
            start_ns = time.monotonic_ns()
            run = hosts.run(self.sandboxes[mode], mode.name, *command, status=None,
                            options=["--hz", hz, *options], **run_options)
            return TimedRun(**vars(run), elapsed_ns=time.monotonic_ns() - start_ns)

        for mode, sandbox in self.sandboxes.items():  # builds what it needs, before any thread does
            hosts.products(sandbox, mode.name)
        if self.alone:
            self.last_runs = {mode: quiet.run(run_in, mode) for mode in self.sandboxes}
        else:
            with concurrent.futures.ThreadPoolExecutor() as pool:
                self.last_runs = dict(zip(self.sandboxes, pool.map(run_in, self.sandboxes)))
        first = next(iter(self.last_runs.values()))
        runs = {mode: run for mode, run in self.last_runs.items() if mode != hosts.BARE}
        if first.status == NO_NAMESPACES:
            pytest.skip("needs user namespaces")
        assert first.status == 0, first.stderr
        for mode, run in runs.items():
            assert run.status == 0 and run.profile, f"{mode}: {run.stderr}"
            assert without_figures(run.stdout) == without_figures(first.stdout), mode
            assert all(value >= 0 for s in run.profile.samples for value in s.values.values())
        return runs


@contextlib.contextmanager
def modes_of(modes, alone=False):
    with contextlib.ExitStack() as stack:
        yield Modes(stack, modes, alone)


def without_figures(output):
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

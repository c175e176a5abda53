"""Holds a host from tests/programs/hazards, run under rumprof, against its own bare run."""

import dataclasses
import os

import pytest

from support import hosts, pprof, programs
from support.sandbox import DOCKER, ROOT, SETTINGS, USER, Sandbox
from support.service import in_namespaces

WATCHDOG = 180
FASTEST = ("--hz", "1000")
ONE_WINDOW_EACH = ["--window", "600"]
SHORT_WINDOWS = ["--window", "0.1"]

# Pairs of a mode and a setting, for `on`.
OUTSIDE = [(hosts.OUTSIDE, setting) for setting in SETTINGS]
INSIDE = [(mode, USER) for mode in hosts.INSIDE]
EVERY_HOST = [*OUTSIDE, *INSIDE]
INSIDE_AS_ROOT = [(mode, ROOT) for mode in hosts.INSIDE]
PERF = [(hosts.PERF, USER)]

_bare_runs = {}


def as_parameters(pairs):
    """`make test` has an ordinary user's runs, outside and unwrapped. Those two differ the most."""
    everyday = [(hosts.OUTSIDE, USER), (hosts.UNWRAPPED, USER)]
    return [pytest.param(pair, id="-".join(pair), marks=[] if pair in everyday else
                         pytest.mark.root(is_needed=pair[1] in (ROOT, DOCKER))) for pair in pairs]


def on(*pairs):
    """Gives a test's `host` these in place of EVERY_HOST."""
    return pytest.mark.parametrize("host", as_parameters(pairs), indirect=True)


def build(source, *flags, **options):
    """Bound at load, since lazy binding needs more stack than some hosts leave themselves."""
    return programs.build(f"hazards/{source}", "-Wl,-z,now", *flags, **options)


def assert_sampled(run, function="work"):
    """The proof that a host did not get by merely because the sampler was off."""
    assert run.profile, run.stderr
    assert run.profile.total(pprof.CPU, function) > 0, (
        f"no running stack in {function}\n{run.profile.describe(pprof.CPU)}\n{run.stderr}")


def assert_sampled_by_perf_alone(sandbox, run, function):
    """For work that has no timer. Without perf it keeps its time, and a note has the cure."""
    if sandbox.allows_perf:
        assert_sampled(run, function)
    else:
        assert run.profile.total(pprof.CPU, "[running: not sampled]") > 0
        assert has_note(run, "perf"), run.profile.notes


def processes_in(profile, function):
    return profile.where(lambda sample: function in sample.stack).label_values("process_id")


def require_user_namespaces(sandbox):
    in_namespaces(sandbox)


def assert_each_window_came_once(profile):
    runtimes = [tag for tag in profile.tags if tag.startswith("runtime-id:")]
    assert profile.totals["windows"] == len(runtimes)


def has_note(run, words):
    return any(words in note for note in run.profile.notes)


@dataclasses.dataclass
class Host:
    sandbox: Sandbox
    mode: str

    @property
    def is_root(self):
        return self.sandbox.setting in (ROOT, DOCKER)

    @property
    def is_inside(self):
        return self.mode in hosts.INSIDE

    @property
    def is_wrapped(self):
        """Or under perf, which has no signal to hide."""
        return self.mode != hosts.UNWRAPPED

    def scaled(self, count):
        """A long loop runs in full as an ordinary user, which every run of the suite can be."""
        is_full = self.sandbox.setting == USER and not os.environ.get("SHORT_LOOPS")
        return count if is_full else count // 10

    def bare(self, *command, status=0, **popen_options):
        """Runs once for all modes."""
        key = repr((self.sandbox.setting, command, status, popen_options))
        if key not in _bare_runs:
            _bare_runs[key] = hosts.run(self.sandbox, hosts.BARE, *command, status=status,
                                        timeout=WATCHDOG, **popen_options)
        return _bare_runs[key]

    def profiled(self, *command, options=(), **run_options):
        return hosts.run(self.sandbox, self.mode, *command, options=[*FASTEST, *options],
                         timeout=WATCHDOG, **run_options)

    def same(self, *command, sampled="work", options=(), **run_options):
        """Requires the bare run's status and output, and running stacks in `sampled`."""
        bare = self.bare(*command, **run_options)
        run = self.profiled(*command, options=options, **run_options)
        assert run.stdout.splitlines() == bare.stdout.splitlines()
        if sampled:
            assert_sampled(run, sampled)
        return run

"""Queued time and the holders of locks, against programs that know the truth."""

import collections
import json

import pytest

from support import hosts, programs, quiet
from support.pprof import WALL
from support.sandbox import FILTERED, Sandbox
from support.waits import HOLDER, STATE, WAIT, main_thread_id

MS = 10**6
BOTH_TARGETS = [hosts.OUTSIDE, hosts.UNWRAPPED]


@pytest.mark.parametrize("mode", BOTH_TARGETS)
def test_queued_time_of_each_function(record_property, mode):
    """Chance gives `await_work` about 1.5 points. `make bench` holds all to 3 in a longer run."""
    with Sandbox(setting=FILTERED) as box:
        run = quiet.run(hosts.run, box, mode, programs.build("shapes.c"), "queueing", 8)
    queued = run.profile.with_label(STATE, "queued")
    for name, times in json.loads(run.stdout)["functions"].items():
        found = queued.total(WALL, name) / run.profile.total(WALL, name)
        true = times["queued_ns"] / times["wall_ns"]
        record_property("queued", f"{name}: {found:.1%} for {true:.1%}")
        assert found == pytest.approx(true, abs=0.07 if name == "await_work" else 0.03), name


@pytest.mark.parametrize("mode", BOTH_TARGETS)
def test_a_convoy_names_its_holder(sandbox, record_property, mode):
    profile = quiet.run(hosts.run, sandbox, mode, programs.build("shapes.c"), "convoy", 2).profile
    waits = profile.where(lambda sample: "lock_index" in sample.stack).with_label(STATE, "blocked")
    share = waits.with_label(HOLDER, main_thread_id(profile)).total(WALL) / waits.total(WALL)
    record_property("holder", f"{share:.1%}")
    assert share > 0.95


@pytest.mark.parametrize("mode", BOTH_TARGETS)
@pytest.mark.parametrize("threads, late_ms, least, stretch", [
    pytest.param(6, 25, 0.95, 1, id="few"),
    pytest.param(100, 70, 0.95, 1, id="in rounds"),
    # Few get a holder, and one that ends before its look has that time spread over its samples.
    pytest.param(900, 70, 0, 2, id="in long rounds")])
def test_each_holder_held_the_lock_at_that_look(sandbox, mode, threads, late_ms, least, stretch):
    """A sample ends at the next look, or with its round."""
    run = quiet.run(hosts.run, sandbox, mode, programs.build("waits/handover.c"), threads, 2)
    turns = collections.defaultdict(list)
    for holder, from_ns, to_ns in (map(int, line.split()) for line in run.stdout.splitlines()):
        turns[holder].append((from_ns - late_ms * MS, to_ns + late_ms * MS))
    waits = run.profile.with_label(WAIT, "lock")
    named = waits.where(lambda sample: HOLDER in sample.labels)
    assert named.total(WALL) > least * waits.total(WALL)
    for sample in named.samples:
        end_ns = sample.labels["end_timestamp_ns"]
        assert any(from_ns <= end_ns - sample.values[WALL] // stretch and end_ns <= to_ns
                   for from_ns, to_ns in turns[sample.labels[HOLDER]]), sample

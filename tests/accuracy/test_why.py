"""`rumprof why` on programs that know their own profile."""

import json

import pytest

from support import programs, quiet
from support.why import explanations


def explain(sandbox, scenario, seconds):
    """The whole profile's explanation, which the run's summary must have too, and the truth."""
    _, run = quiet.run(sandbox.profile, programs.build("shapes.c"), scenario, seconds)
    (whole,) = explanations(sandbox, "profile.pprof")
    assert "\n".join(whole["lines"]) in "\n".join(map(str.strip, run.stderr.splitlines()))
    return whole, json.loads(run.stdout)["functions"]


def test_a_convoy_is_traced_to_what_the_holder_did(sandbox):
    whole, truth = explain(sandbox, "convoy", 3)
    wait = whole["causes"][0]
    assert (wait["wait"], wait["function"], wait["thread_count"]) == ("lock", "lock_index", 4)
    assert wait["time_ns"] == pytest.approx(truth["lock_index"]["wall_ns"], rel=0.1)
    held = {(each["function"], each["wait"] or each["state"]): each["time_ns"]
            for each in wait["holders"]}
    assert {("rebuild_index", "running"), ("touch_index", "sleep")} <= set(held), whole["lines"]
    # Workers arrive during the first 20 ms of a rebuild, which takes 2 points off its share.
    rebuild, touch = (truth[name]["wall_ns"] for name in ("rebuild_index", "touch_index"))
    assert held["touch_index", "sleep"] / wait["time_ns"] == pytest.approx(
        touch / (rebuild + touch), abs=0.08), whole["lines"]
    assert whole["lines"][-1].endswith("idle, above all in await_work.")


def test_a_crowded_core_is_named_as_the_cause(sandbox):
    explain(sandbox, "queueing", 2)
    (server,) = explanations(sandbox, "profile.pprof", "--thread", "main")
    cause = server["causes"][0]
    assert (cause["state"], cause["function"]) == ("queued", "large_step"), server["lines"]

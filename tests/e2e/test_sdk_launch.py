"""Launch profiles, from the example's first two runs to the corners of the opt-in."""

import json
import time

import pytest

from support import pprof, sdk
from support.local_intake import LocalIntake
from support.pprof import CPU, WALL
from support.programs import BUILD, ROOT
from support.sdk import (CONTINUOUS, DISABLED, GRANTED, IDLE, LAUNCH, NEVER, NOT_PICKED, ON,
                         PENDING, PICKED, App, deliver, holding, rum_events)

SHARED, STATIC = ["-lrumprof"], [BUILD / "librumprof.a"]


def opt_in(sandbox, consent=GRANTED, env=None, **options):
    app = App(sandbox, env=env)
    app.enable(consent, app_launch_sample_rate=100, continuous_sample_rate=NEVER, **options)
    status = app.status
    app.exit()
    return status


def run_example(sandbox, intake, library, *options):
    """This run's uploads by their kind, each as its profile and its event."""
    example = sdk.build(ROOT / "examples/shop.c", *library, "-lrumprof-service")
    known = len(intake.uploads)
    result = sandbox.run(example, intake.endpoint, *options)
    assert (result.returncode, result.stderr) == (0, "")
    uploads = {}
    for upload in intake.uploads:
        if upload["id"] > known:
            assert upload["service"] == "shop" and upload["session_id"]
            assert upload["session_id"] in result.stdout
            kind = dict(tag.split(":", 1) for tag in upload["tags"])["operation"]
            profile, event = (intake.ask(f"/api/v1/uploads/{upload['id']}/{name}")[1]
                              for name in ("profile.pprof", "parts/event"))
            uploads[kind] = pprof.parse(profile), json.loads(event)
    return uploads


@pytest.mark.parametrize("library, first, second, types", [
    (SHARED, ["--cpu-time"], [], [WALL, CPU]),
    (STATIC, [], ["--cpu-time"], [WALL]),
], ids=["CPU time in the first run, shared", "CPU time in the second run, static"])
def test_the_examples_second_run_has_a_launch_profile(sandbox, library, first, second, types):
    intake = LocalIntake(sandbox)
    uploads = run_example(sandbox, intake, library, *first)
    assert list(uploads) == ["continuous"]
    profile, event = uploads["continuous"]
    assert profile.label_values("trace endpoint") == {"Home", "Search", "Cart"}
    assert set(sdk.under(profile, "search_catalog").by_label(WALL, "trace endpoint")) == {"Search"}
    assert "checkout" in event["vital.label"] and event["error.id"]

    profile, event = run_example(sandbox, intake, library, *second)["launch"]
    assert profile.types == types
    assert all(profile.total(kind, "load_catalog") > 0 for kind in types)
    assert "main" not in sdk.under(profile, "load_catalog").functions()
    assert event["vital.label"] == ["time_to_initial_display"]


@pytest.mark.parametrize("session, after", [(PICKED, CONTINUOUS), (NOT_PICKED, IDLE)])
def test_the_launch_joins_the_first_session_and_ends_with_its_vital(sandbox, session, after):
    opt_in(sandbox, record_cpu_time=ON)
    before_ns = time.time_ns()
    app = App(sandbox).work("compute_a").enable(continuous_sample_rate=50).session(session)
    assert app.state == LAUNCH
    assert app.do("launch_finished", "ttid").state == after
    after_ns = time.time_ns()
    app.work("compute_b").exit()
    launch, *others = deliver(sandbox)
    assert (launch.tags["operation"], launch.event["session.id"]) == ("launch", session)
    assert launch.profile.functions() & {"compute_a", "compute_b"} == {"compute_a"}
    assert launch.event["vital.id"] == ["ttid"]
    vital = rum_events(launch)["ttid"]
    assert before_ns <= vital["start_ns"] < vital["start_ns"] + vital["duration_ns"] <= after_ns
    assert [other.tags["operation"] for other in others] == ["continuous"] * (session == PICKED)


@pytest.mark.parametrize("ending", [App.exit, App.crash])
def test_the_opt_in_is_used_up(sandbox, ending):
    assert App(sandbox).state == DISABLED
    opt_in(sandbox)
    never_enabled = App(sandbox)
    assert never_enabled.state == LAUNCH
    ending(never_enabled)
    later = App(sandbox)
    assert (later.state, later.timer_count) == (DISABLED, 0)


def test_a_launch_rate_of_zero_picks_no_launch(sandbox):
    App(sandbox).enable(app_launch_sample_rate=NEVER).exit()
    assert App(sandbox).state == DISABLED


@pytest.mark.parametrize("consent", [PENDING, GRANTED])
def test_the_launch_starts_under_the_last_stored_consent(sandbox, consent):
    opt_in(sandbox, consent)
    app = App(sandbox).work()
    assert (app.state, app.status["consent"]) == (LAUNCH, consent)
    app.exit()
    assert bool(holding(deliver(sandbox), "compute_a")) == (consent == GRANTED)


@pytest.mark.parametrize("is_named, next_state", [(True, LAUNCH), (False, DISABLED)])
def test_launch_options_name_the_spool_and_the_status_tells_when_not(sandbox, is_named, next_state):
    env = {"RUMPROF_SPOOL": None, "LAUNCH_SPOOL": sandbox.spool if is_named else None}
    assert opt_in(sandbox, env=env, spool=sandbox.spool)["launch_spool_differs"] == (not is_named)
    assert App(sandbox, env=env).state == next_state

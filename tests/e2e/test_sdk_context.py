"""What a profile says of the app: sessions, views, labels, operations, events and flags."""

import time

import pytest

from support.pprof import CPU, WALL
from support.sandbox import wait_until
from support.sdk import (ALSO_PICKED, APPLICATION, CONTINUOUS, IDLE, NEVER, NOT_PICKED, ON,
                         OPERATION, PICKED, App, deliver, holding, recordings, rum_events, under)

HOUR_NS = 3600 * 10**9


def test_a_view_lasts_across_windows_and_is_not_stale_once_cleared(sandbox):
    app = App(sandbox).session(PICKED).do("view", "home", "Home").enable()
    app.flush().work("compute_a").do("view", None, None).flush().work("compute_b").exit()
    uploads = deliver(sandbox)
    (first,), (second,) = holding(uploads, "compute_a"), holding(uploads, "compute_b")
    assert set(under(first.profile, "compute_a").by_label(WALL, "rum.view_id")) == {"home"}
    assert second.profile.label_values("rum.view_id") == set()
    assert not second.event.get("view.id")


def test_labels_are_on_their_own_threads_running_and_blocked_samples(sandbox):
    app = App(sandbox).enable()
    app.do("label", "job", "main").work("compute_a", 100).work("wait_a", 300)
    app.do("thread", "job", "other", "wait_b", 300)
    app.do("label", "job", None).work("compute_b", 100).exit()
    (upload,) = deliver(sandbox)
    for function, job in [("compute_a", "main"), ("wait_a", "main"), ("wait_b", "other"),
                          ("compute_b", None)]:
        assert set(under(upload.profile, function).by_label(WALL, "job")) == {job}, function


def test_a_session_that_is_not_picked_has_no_timer_signal_or_window(sandbox):
    app = App(sandbox).session(NOT_PICKED).enable(continuous_sample_rate=50).work().flush()
    assert app.state == IDLE and "did not pick" in app.status["reason"]
    assert (app.timer_count, app.call("count_signals"), recordings(sandbox)) == (0, 0, [])

    app.session(PICKED).work()
    assert app.state == CONTINUOUS and wait_until(lambda: app.timer_count)

    app.session(NOT_PICKED).flush()
    recorded = recordings(sandbox)
    assert (app.timer_count, app.call("count_signals")) == (0, 0)
    app.exit()
    assert recorded and recordings(sandbox) == recorded


def test_the_sessions_own_rate_counts_too(sandbox):
    app = App(sandbox).enable()
    assert app.session(NOT_PICKED, rate=100).state == CONTINUOUS
    assert app.session(NOT_PICKED, rate=50).state == IDLE


@pytest.mark.parametrize("application", [{}, {"application_id": APPLICATION}])
@pytest.mark.parametrize("session, expected", [(PICKED, [PICKED]), (NOT_PICKED, [])])
def test_the_first_session_joins_or_discards_the_open_window(sandbox, application, session,
                                                             expected):
    app = App(sandbox).enable(**application).work()
    app.session(session, rate=50).exit()
    uploads = deliver(sandbox)
    assert [upload.event["session.id"] for upload in uploads] == expected
    assert holding(uploads, "compute_a") == uploads


def test_a_window_never_holds_two_sessions(sandbox):
    app = App(sandbox).enable()
    app.session(PICKED).do("view", "home", None).work("compute_a", 100)
    app.session(ALSO_PICKED).work("compute_b", 100)
    assert app.session(None).state == IDLE
    app.flush().work("wait_a").exit()
    first, second = deliver(sandbox)
    assert (first.event["view.id"], second.event.get("view.id")) == (["home"], None)
    expected = [(first, PICKED, "compute_a"), (second, ALSO_PICKED, "compute_b")]
    for upload, session, function in expected:
        assert upload.event["application.id"] == APPLICATION
        assert upload.event["session.id"] == session
        assert set(upload.profile.by_label(WALL, "rum.session_id")) == {session}
        assert upload.profile.functions() & {"compute_a", "compute_b", "wait_a"} == {function}


def test_an_operation_is_profiled_on_demand_and_then_sampling_stops(sandbox):
    app = App(sandbox).session(PICKED)
    app.enable(continuous_sample_rate=NEVER, operation_sample_rate=50).work("compute_b")
    assert app.do("begin", "pay", "checkout").state == OPERATION
    app.work("compute_a", 100).do("end", "pay")
    wait_until(lambda: app.state == IDLE and app.timer_count == 0)
    assert app.session(NOT_PICKED).do("begin", "again", None).state == IDLE
    app.exit()
    (upload,) = deliver(sandbox)
    assert upload.tags["operation"] == "custom"
    assert upload.profile.functions() & {"compute_a", "compute_b"} == {"compute_a"}
    assert (upload.event["vital.id"], upload.event["vital.label"]) == (["pay"], ["checkout"])
    assert rum_events(upload)["pay"]["duration_ns"] >= 100e6


def test_an_operation_is_in_every_window_that_it_spans(sandbox):
    app = App(sandbox).session(PICKED).enable().do("begin", "long", "sync")
    app.work().flush().work().flush().work().do("end", "long").flush().work().exit()
    *spanned, after = deliver(sandbox)
    vitals = [rum_events(upload)["long"] for upload in spanned]
    assert [upload.event["vital.id"] for upload in spanned] == [["long"]] * 3
    assert ["duration_ns" in vital for vital in vitals] == [False, False, True]
    assert len({(vital["type"], vital["name"], vital["start_ns"]) for vital in vitals}) == 1
    assert rum_events(after) == {}


@pytest.mark.parametrize("is_paused", [False, True])
def test_an_event_reported_after_its_window_was_sealed_rides_in_the_next(sandbox, is_paused):
    app = App(sandbox).session(PICKED).enable()
    start_ns = time.time_ns()
    app.work("compute_a").do("conditions", int(is_paused)).flush()
    app.do("hang", "frozen", start_ns, 50).do("long_task", "slow", start_ns + 1, 40)
    app.do("conditions", 0).work("compute_b").exit()
    first, second = deliver(sandbox)
    assert rum_events(first) == rum_events(second)
    assert list(rum_events(second).values()) == [
        {"id": "frozen", "type": "error", "start_ns": start_ns, "duration_ns": 50},
        {"id": "slow", "type": "long_task", "start_ns": start_ns + 1, "duration_ns": 40}]
    assert (second.event["error.id"], second.event["long_task.id"]) == (["frozen"], ["slow"])


@pytest.mark.parametrize("offset_ns", [HOUR_NS, -HOUR_NS])
def test_the_server_offset_moves_every_time(sandbox, offset_ns):
    before_ns = time.time_ns()
    app = App(sandbox).session(PICKED).enable().do("begin", "pay", None).work()
    app.do("hang", "frozen", before_ns, 50).do("offset", offset_ns).exit()
    after_ns = time.time_ns()
    (upload,) = deliver(sandbox)
    events = rum_events(upload)
    assert events["frozen"]["start_ns"] == before_ns + offset_ns
    for time_ns in [upload.start_ns, upload.end_ns, upload.profile.start_ns,
                    events["pay"]["start_ns"], *upload.profile.label_values("end_timestamp_ns")]:
        assert before_ns - 10**7 <= time_ns - offset_ns <= after_ns + 10**7


def test_a_flag_takes_effect_while_running(sandbox):
    app = App(sandbox).enable().work()
    app.do("flag", "profiling_record_cpu_time", "true").do("flag", "profiling_sampling_hz", 200)
    app.work("compute_b", 100).do("flag", "profiling_record_cpu_time", None).work("wait_a").exit()
    uploads = deliver(sandbox)
    (flagged,) = holding(uploads, "compute_b")
    assert (flagged.profile.types, flagged.profile.period) == ([WALL, CPU], 5 * 10**6)
    assert uploads[0].profile.types == uploads[-1].profile.types == [WALL]


def test_a_false_flag_is_a_kill_switch(sandbox):
    app = App(sandbox, env={"RUMPROF_CPU_TIME": "1", "DD_PROFILING_ENABLED": "true"})
    assert app.enable(record_cpu_time=ON).status["records_cpu_time"]
    app.do("flag", "profiling_record_cpu_time", "false").work("compute_a")
    app.do("flag", "is_profiling_enabled", "false").flush().work("compute_b")
    assert (app.state, app.timer_count) == (IDLE, 0)
    assert "is_profiling_enabled" in app.status["reason"]
    assert app.do("flag", "is_profiling_enabled", None).state == CONTINUOUS
    app.exit()
    uploads = deliver(sandbox)
    assert [upload.profile.types for upload in holding(uploads, "compute_a")] == [[WALL]]
    assert holding(uploads, "compute_b") == []


def test_a_forked_child_goes_on_in_the_same_session_and_view(sandbox):
    app = App(sandbox).session(PICKED).enable().do("view", "home", None).do("label", "job", "x")
    app.work("compute_a").do("fork").work("compute_b", 100).do("exit").exit()
    uploads = deliver(sandbox)
    (parent,), (child,) = holding(uploads, "compute_a"), holding(uploads, "compute_b")
    assert parent.tags["runtime-id"] != child.tags["runtime-id"]
    for key, value in ("rum.session_id", PICKED), ("rum.view_id", "home"), ("job", "x"):
        assert set(under(child.profile, "compute_b").by_label(WALL, key)) == {value}

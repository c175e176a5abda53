"""Hangs that the SDK finds itself, and those that are still open when the process dies."""

import errno
import json
import signal
import time

import pytest

from support import sdk
from support.sandbox import wait_until
from support.sdk import ALSO_PICKED, DENIED, GRANTED, PICKED, App, deliver, rum_events
from support.service import files, serve_once
from support.waits import HOLDER, WAIT

MS = 10**6
BACKGROUND = 1


def hangs(uploads):
    """By id, each as the last upload that lists it has it."""
    return {key: event for upload in uploads for key, event in rum_events(upload).items()}


def started(sandbox, threshold_ms, **options):
    return App(sandbox).session(PICKED).enable(**options).do("watch", threshold_ms)


def test_work_past_the_threshold_is_a_hang_of_its_thread(sandbox):
    app = started(sandbox, 300).work("wait_a", 400)
    before_ns = time.time_ns()
    app.do("busy").work("wait_b", 700).do("idle")
    after_ns = time.time_ns()
    app.work("wait_a", 400).do("watch", 60000).do("busy").work("compute_a").do("idle").exit()
    (hang,) = hangs(deliver(sandbox)).values()
    assert (hang["type"], hang["thread_id"]) == ("error", app.process.pid)
    assert hang["duration_ns"] >= 700 * MS and "is_fatal" not in hang
    assert before_ns - MS <= hang["start_ns"] <= after_ns + MS - hang["duration_ns"]


def test_new_work_ends_the_last_and_each_window_lists_a_hang_that_it_overlaps(sandbox):
    app = started(sandbox, 300).do("busy").work("wait_a").flush().work("wait_a", 500).flush()
    app.do("busy").work("wait_b", 500).do("watch", 0).flush().work("compute_a").exit()
    uploads = deliver(sandbox)
    first, second = hangs(uploads)
    assert [upload.event["error.id"] for upload in uploads] == [
        [first], [first], [first, second], []]
    assert rum_events(uploads[0])[first] == rum_events(uploads[2])[first]


def test_a_stopped_process_does_not_hang(sandbox):
    app = started(sandbox, 1000).do("busy")
    app.process.send_signal(signal.SIGSTOP)
    time.sleep(1.3)
    app.process.send_signal(signal.SIGCONT)
    app.do("idle").exit()
    assert hangs(deliver(sandbox)) == {}


@pytest.mark.parametrize("off, on", [
    (("conditions", BACKGROUND), ("conditions", 0)),
    (("consent", DENIED), ("consent", GRANTED)),
    (("flag", "is_profiling_enabled", "false"), ("flag", "is_profiling_enabled", None)),
], ids=["background", "consent", "kill switch"])
def test_no_hang_is_found_while_nothing_is_sampled(sandbox, off, on):
    app = started(sandbox, 700).do("busy").do(*off).flush().work("wait_a", 750)
    app.do("busy").work("wait_a", 750).do(*on).flush().do("idle").work("compute_a").exit()
    uploads = deliver(sandbox)
    assert uploads and hangs(uploads) == {}


def test_a_hang_stays_in_its_session(sandbox):
    app = started(sandbox, 200).do("busy").work("wait_a", 500).do("hang_begin", "own")
    app.session(ALSO_PICKED).work("wait_b", 500).do("idle")
    assert app.call("hang_end", "own") == -errno.ENOENT
    app.exit()
    first, second = (set(rum_events(upload)) for upload in deliver(sandbox))
    assert (len(first), len(second), first & second) == (2, 1, set())


def test_only_a_hang_that_is_open_at_a_death_is_fatal(sandbox):
    app = App(sandbox).session(PICKED).enable().do("hang_begin", "over").work("wait_a")
    app.do("hang_end", "over").do("hang_begin", "last").work("wait_b", 300).flush()
    app.work("wait_b", 600).crash()
    earlier, last = deliver(sandbox)
    found = hangs([earlier, last])
    assert {key: event.get("is_fatal") for key, event in found.items()} == {
        "over": None, "last": True}
    assert found["last"]["thread_id"] == app.process.pid
    for upload in earlier, last:
        hang = rum_events(upload)["last"]
        assert hang["start_ns"] + hang["duration_ns"] == upload.profile.end_ns


def test_the_end_of_a_hang_finds_room_behind_any_number_of_events(sandbox):
    app = App(sandbox).session(PICKED).enable().do("hang_begin", "over").flush()
    app.do("flood_and_end", "over").flush().flush().work("wait_a", 400).crash()
    assert "over" not in rum_events(deliver(sandbox)[-1])


def test_a_hang_in_a_window_that_its_host_gave_up_is_not_fatal(sandbox):
    App(sandbox).session(PICKED).enable().do("hang_begin", "open").work("wait_a", 400).crash()
    (window,) = files(sandbox, "windows/*.open")
    # So a host names one after a failed write.
    window.rename(window.with_suffix(".window"))
    assert "is_fatal" not in hangs(deliver(sandbox))["open"]


def test_an_exit_in_the_middle_of_a_hang_is_no_death(sandbox):
    started(sandbox, 100).do("busy").do("hang_begin", "own").work("wait_a", 500).exit()
    assert [event.get("is_fatal") for event in hangs(deliver(sandbox)).values()] == [None] * 2


def test_a_forked_child_is_watched_under_its_own_id(sandbox):
    app = started(sandbox, 300).do("fork").do("busy").work("wait_a", 600).do("idle").do("exit")
    app.exit()
    (upload,) = (upload for upload in deliver(sandbox) if rum_events(upload))
    (hang,) = rum_events(upload).values()
    assert {hang["thread_id"]} == upload.profile.label_values("thread id") != {app.process.pid}


def test_wrong_calls_are_refused(sandbox):
    app = App(sandbox)
    assert app.call("hang_begin", "early") == -errno.ESRCH
    app.session(PICKED).enable().do("hang_begin", "one").do("begin", "one", "name").do("watch", 0)
    assert [app.call(*words) for words in (
        ("hang_begin", "one"), ("hang_begin", ""), ("hang_begin", None), ("hang_end", None),
        ("hang_end", "other"), ("watch", 49), ("busy",), ("idle",))] == [
            -errno.EEXIST, -errno.EINVAL, -errno.EINVAL, -errno.EINVAL,
            -errno.ENOENT, -errno.EINVAL, -errno.ENOENT, -errno.ENOENT]
    app.do("end", "one").do("hang_end", "one").exit()


@pytest.mark.parametrize("window_s, idle_threads", [(60, 0), (0.7, 200)])
def test_a_killed_deadlock_is_a_fatal_hang_with_both_threads(sandbox, window_s, idle_threads):
    app = sandbox.start(sdk.build("sdk/deadlock.c", "-lrumprof"), window_s, idle_threads,
                        env={"RUMPROF_SPOOL": sandbox.spool})
    assert app.stdout.readline() == "stuck\n"
    wait_until(lambda: any(path.stat().st_size > 1000 for path in files(sandbox, "*/*.open")))
    app.kill()
    app.wait()
    serve_once(sandbox, None)
    told = sandbox.rumprof("why", "--event", "hang", sandbox.spool / "outbox").stdout
    assert all(word in told for word in (
        "Thread ui", "update_cache", "saver", "save_database", "deadlock", "died")), told
    profile = deliver(sandbox)[-1].profile
    (hang,) = map(json.loads, profile.comment_values("rum_event"))
    ui, saver = (profile.with_label("thread name", name).with_label(WAIT, "lock").samples[-1]
                 for name in ("ui", "saver"))
    assert hang["is_fatal"] and hang["duration_ns"] > 500 * MS
    assert hang["thread_id"] == ui.labels["thread id"] == saver.labels[HOLDER]
    assert ui.labels[HOLDER] == saver.labels["thread id"]
    assert "update_cache" in ui.stack and "save_database" in saver.stack

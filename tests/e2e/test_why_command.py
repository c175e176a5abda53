"""rumprof why, on profiles whose contents are known."""

import json
import resource

import pytest

from support.fixtures import write_fixtures
from support.intake import Intake
from support.pprof import CPU, WALL
from support.validation import MS, START, Draft, request, save
from support.why import (PARK, POLL, Story, chain_of_holders, deadlock, explanations, locking,
                         scattered, why)

FLUSH = "held it, and waited for the disk in flush_log (fsync) for 100 ms of that."
STALL = ["The main thread hung for 400 ms.",
         "  It waited 400 ms (100%) for a lock in update_cache.",
         "    Thread decoder held it, and computed in decode_image for 300 ms of that.",
         "    Thread decoder held it, and waited for a lock in log_line for 100 ms of that.",
         "      Thread writer " + FLUSH]
GUESSED = "Some samples do not say why they waited, so function names stood in."


def test_it_explains_the_hangs_and_then_the_whole(sandbox):
    assert why(sandbox, chain_of_holders()) == [
        *STALL, "",
        "3 threads spent 1.15 s of wall time.",
        "  The main thread waited 400 ms (35%) for a lock in update_cache.", *STALL[2:],
        "  Thread decoder computed for 350 ms (30%) in decode_image.",
        "  Thread writer waited 200 ms (17%) for the disk in flush_log (fsync).",
        "  The main thread computed for 100 ms (9%) in draw.",
        "  Thread decoder waited 100 ms (9%) for a lock in log_line.",
        "    Thread writer " + FLUSH,
        "Another 6.85 s was idle, above all in work (pthread_cond_wait).", "",
        "The longest other events, for --event:", "  op  operation of 500 ms: open photo"]


@pytest.mark.parametrize("options, expected", [
    (["--event", "stall"], STALL[:2]), (["--event", "hang"], STALL[:2]),
    (["--event", "open photo"], ["The operation open photo took 500 ms.",
                                 "3 threads spent 1.15 s of wall time."]),
    (["--thread", "writer"], ["Thread writer spent 200 ms of wall time.",
                              "  It waited 200 ms (100%) for the disk in flush_log (fsync)."]),
    (["--thread", "main"], ["The main thread spent 500 ms of wall time."]),
    (["--thread", "4"], ["All 2.00 s was idle, above all in work (pthread_cond_wait)."]),
    (["--event", "stall", "--thread", "decoder"],
     [STALL[0], "Thread decoder spent 400 ms of wall time.",
      "  It computed for 300 ms (75%) in decode_image."]),
])
def test_selections(sandbox, options, expected):
    assert why(sandbox, chain_of_holders(), options=options)[:len(expected)] == expected


@pytest.mark.parametrize("option, listed", [("--event", "stall  hang of 400 ms"),
                                            ("--thread", "2  decoder")])
def test_an_unknown_selection_lists_what_exists(sandbox, option, listed):
    result = sandbox.rumprof("why", *save(sandbox, [chain_of_holders()]), option, "nothing")
    assert (result.returncode, result.stdout) == (1, "")
    assert "'nothing'" in result.stderr and f"\n  {listed}\n" in result.stderr


def test_json_has_the_same_lines_and_their_figures(sandbox):
    (hang,) = explanations(sandbox, *save(sandbox, [chain_of_holders()]), "--event", "stall")
    assert hang["lines"] == [line.strip() for line in STALL]
    assert hang["event"] == {"id": "stall", "kind": "hang", "name": None, "is_open": False,
                             "start_ns": START + 600 * MS, "duration_ns": 400 * MS,
                             "is_fatal": False,
                             "thread": {"id": "1", "name": "ui", "process_id": "1"}}
    (wait,) = hang["causes"]
    assert (wait["state"], wait["wait"], wait["time_ns"]) == ("blocked", "lock", hang["total_ns"])
    assert [(each["thread"]["name"], each["function"], each["time_ns"] / MS)
            for each in wait["holders"] + wait["holders"][1]["holders"]] == [
        ("decoder", "decode_image", 300), ("decoder", "log_line", 100),
        ("writer", "flush_log", 100)]


def test_small_causes_are_gathered_by_kind(sandbox):
    assert why(sandbox, scattered()) == [
        "2 threads spent 2.02 s of wall time.",
        "  2 threads waited 1.20 s (59%) for a core in hot, 75% of the time there.",
        "  2 threads computed for 400 ms (20%) in 10 scattered places.",
        "  2 threads computed for 400 ms (20%) in hot."]


def test_a_fatal_deadlock_names_both_threads_and_both_callers(sandbox):
    assert why(sandbox, deadlock())[:4] == [
        "The main thread hung for 2.00 s, until the process died: the hang was fatal.",
        "  It waited 2.00 s (100%) for a lock in transfer.",
        "    Thread auditor held it, and waited for a lock in audit for 2.00 s of that.",
        "      The main thread held that lock. This is a deadlock."]


def test_a_thread_can_deadlock_by_itself_and_is_never_too_small_to_mention(sandbox):
    story = (Story().thread(1, "ui", ("main;spin", 60000, "running"))
             .thread(2, "saver", (locking("save"), 500, "lock", 2)))
    assert why(sandbox, story)[2:] == [
        "  Thread saver waited 500 ms (1%) for a lock in save.",
        "    Thread saver held that lock itself. This is a deadlock."]


def test_waits_that_cross_at_a_handover_are_no_deadlock(sandbox):
    over = deadlock().thread(1, "ui", ("main;draw", 10, "running"), at_ms=2100)
    for story in over, deadlock(length_ms=20):
        lines = "\n".join(why(sandbox, story, options=["--event", "last"]))
        assert "Thread auditor held it" in lines and "deadlock" not in lines


def test_a_long_or_slight_chain_is_cut(sandbox):
    story = Story()
    for number in range(1, 40):
        story.thread(number, f"t{number}", (locking("step"), 100, "lock", number + 1))
    assert len(why(sandbox, story, options=["--thread", "t1"])) == 2 + 8
    # The lock has 6% of the time. The next two have 3% each, and their holders get no line.
    story = (Story()
             .thread(1, "ui", (locking("save"), 60, "lock", 2), ("draw", 940, "running"))
             .thread(2, "next", (locking("a"), 30, "lock", 3), (locking("b"), 30, "lock", 3)))
    assert why(sandbox, story, options=["--thread", "ui"])[3:] == [
        "    Thread next held it, and waited for a lock in a for 30.0 ms of that.",
        "    Thread next held it, and waited for a lock in b for 30.0 ms of that."]


def test_windows_join_within_their_own_process(sandbox):
    def window(process, at_ms, function):
        return (Story(process).thread(7, "ui", (locking("save"), 300, "lock", 8), at_ms=at_ms)
                .thread(8, "worker", (function, 300, "running"), at_ms=at_ms))

    first = window(1, 0, "early").event("error", "h", 100, thread_id=7)
    assert why(sandbox, first)[0] == "Thread ui hung for 200 ms or more: the profile ends first."
    second = window(1, 300, "late").event("error", "h", 100, 300, thread_id=7)
    assert why(sandbox, second, window(2, 100, "foreign"), first, options=["--event", "h"]) == [
        "Thread ui (7) hung for 300 ms.", "  It waited 300 ms (100%) for a lock in save.",
        "    Thread worker (8) held it, and computed in early for 200 ms of that.",
        "    Thread worker (8) held it, and computed in late for 100 ms of that."]


def test_it_claims_no_more_than_the_samples_show(sandbox):
    story = (Story().thread(1, "ui", (locking("main;save"), 100, "lock", 2),
                            (locking("main;load"), 50, "lock"),
                            ("main;[running: not sampled]", 250, "running"))
             .thread(2, "worker", ("later", 100, "running"), at_ms=200).event("error", "h", 0, 400))
    assert why(sandbox, story, options=["--event", "h"])[1:] == [
        "The samples cover 150 ms of that.", "  It waited 100 ms (67%) for a lock in save.",
        "    Thread worker held it for 100 ms of that, but no sample shows what it did.",
        "  It waited 50.0 ms (33%) for a lock in load."]


def test_without_timestamps_it_names_the_holder_but_not_its_work(sandbox):
    lines = why(sandbox, chain_of_holders(is_timed=False))
    assert lines[:2] == [STALL[0], "No sample is known to lie in this selection."]
    assert lines[4:6] == [
        "  The main thread waited 400 ms (35%) for a lock in update_cache.",
        "    Thread decoder held it for 400 ms of that, but no sample shows what it did."]


@pytest.mark.parametrize("types, expected", [
    ((WALL, CPU), ["The main thread spent 600 ms of wall time.",
                   "  It waited 300 ms (50%) for a lock in save.",
                   "  It spent 200 ms (33%) off a CPU in load (read).",
                   "  It computed for 100 ms (17%) in draw.",
                   "Another 400 ms was idle, above all in run_loop (poll).", GUESSED]),
    ((WALL,), ["The main thread spent 600 ms of wall time.",
               "  It waited 300 ms (50%) for a lock in save.",
               "  It spent 200 ms (33%) in load (read).", "  It spent 100 ms (17%) in draw.",
               "Another 400 ms was idle, above all in run_loop (poll).", GUESSED]),
    ((CPU,), ["The main thread spent 100 ms of CPU time.",
              "  It computed for 100 ms (100%) in draw."]),
])
def test_without_states_it_goes_by_cpu_time_and_names(sandbox, types, expected):
    story = Story(has_states=False, types=types).thread(
        1, "ui", (POLL, 400, "poll"), (locking("main;run_loop;save"), 300, "lock"),
        ("main;run_loop;load;read", 200, "disk"), ("main;run_loop;draw", 100, "running"))
    assert why(sandbox, story) == expected


def test_without_threads_or_without_time(sandbox):
    assert why(sandbox, Draft().sample("main;work", cpu=1500 * MS, thread=None)) == [
        "The program spent 2.00 s of wall time.", "  It computed for 1.50 s (75%) in work.",
        "  It spent 500 ms (25%) off a CPU in work."]
    result = sandbox.rumprof("why", *save(sandbox, [Draft(["alloc_space"], unit="bytes").sample()]))
    assert result.returncode == 1 and "no wall time or CPU time" in result.stderr


@pytest.mark.parametrize("steps, idle_ms", [
    # The shallowest wait is the loop's, though a handler's is longer.
    ([(POLL, 100, "poll"), ("main;run_loop;handle;query;poll", 900, "poll")], 100),
    ([("serve;await;nanosleep", 900, "sleep"), ("serve;query;nanosleep", 100, "sleep")], 900),
    ([("work;pthread_cond_wait", 300, "condition"),
      ("work;pthread_cond_timedwait", 700, "condition")], 1000),
    # Start-up is not the loop.
    ([("main;nanosleep", 10, "sleep"), ("main;load", 200, "running"), (POLL, 600, "poll"),
      ("main;run_loop;draw", 200, "running")], 600),
    # A wait within one task of several.
    ([("main;sync;retry;nanosleep", 400, "sleep"), ("main;sync;pack", 300, "running"),
      ("main;draw", 300, "running")], 0),
    ([("serve;recv", 700, "network"), ("serve;handle", 300, "running")], 700),
    ([("main;fetch;recv", 950, "network"), ("main;parse", 50, "running")], 0),
    ([("serve;send", 1000, "network")], 0),
    ([("main;listen;next;accept", 500, "network"), ("main;stop;pthread_join", 500, "condition")],
     1000),
    ([("main;build;waitpid", 1000, "child")], 0),
    ([(locking("serve"), 500, "lock"), ("serve;fsync", 400, "disk"), (POLL, 100, "queued")], 0),
])
def test_idle_time_is_waiting_for_work(sandbox, steps, idle_ms):
    story = Story().thread(1, "subject", *steps).thread(2, "other", (PARK, 1000, "condition"))
    (thread,) = explanations(sandbox, *save(sandbox, [story]), "--thread", "subject")
    assert thread["idle_ns"] == idle_ms * MS
    assert thread["total_ns"] == (sum(step[1] for step in steps) - idle_ms) * MS


@pytest.mark.parametrize("steps, idle_ms", [
    ([("main;fetch;usleep", 400, "sleep"), ("main;fetch;poll", 300, "sleep")], 0),
    ([("main;usleep", 900, "sleep"), ("main;draw", 100, "running")], 0),
    ([("main;usleep", 400, "sleep"), ("main;draw", 100, "running")] * 2, 800),
    ([("main;load", 100, "running"), ("main;usleep", 900, "sleep")], 900),
])
def test_a_lone_thread_that_sleeps_once_and_goes_on_is_not_idle(sandbox, steps, idle_ms):
    (whole,) = explanations(sandbox, *save(sandbox, [Story().thread(1, "app", *steps)]))
    assert whole["idle_ns"] == idle_ms * MS


def test_a_hang_or_a_held_lock_makes_a_wait_count(sandbox):
    story = (Story().thread(1, "ui", (POLL, 500, "poll"), (POLL, 500, "poll"))
             .thread(2, "keeper", ("keep;nanosleep", 1000, "sleep"))
             .thread(3, "user", (locking("use"), 1000, "lock", 2)).event("error", "h", 490, 500))
    hang, whole = explanations(sandbox, *save(sandbox, [story]))
    assert (hang["total_ns"], hang["idle_ns"], whole["idle_ns"]) == (500 * MS, 0, 500 * MS)


def test_a_hang_on_apples_systems_belongs_to_the_thread_with_the_main_ones_name(sandbox):
    story = (Story().thread(700, "worker", ("work", 500, "running"))
             .thread(701, "com.apple.main-thread", ("draw", 500, "running"))
             .event("error", "h", 0, 500))
    assert why(sandbox, story)[1] == "  It computed for 500 ms (100%) in draw."


def test_a_primitive_or_a_stripped_function_gives_way_to_its_caller(sandbox):
    story = Story().thread(1, "db", ("main;XLogFlush;LWLockAcquire;?;futex_wait", 200, "lock"),
                           ("main;commit;?;fsync", 100, "disk"),
                           ("main;commit;?;fsync", 60, "running"),
                           ("main;commit;malloc", 40, "running"))
    assert why(sandbox, story)[1:] == [
        "  It waited 200 ms (50%) for a lock in XLogFlush (LWLockAcquire).",
        "  It waited 100 ms (25%) for the disk in commit (fsync).",
        "  It computed for 60.0 ms (15%) in commit (fsync).",
        "  It computed for 40.0 ms (10%) in commit."]


def test_an_inlined_helper_is_part_of_its_function_unless_that_is_the_outermost(sandbox):
    story = Story().thread(1, "app", ("main;rebuild+spin", 200, "running"),
                           ("main+run+parse", 100, "running"))
    assert why(sandbox, story)[1:] == ["  It computed for 200 ms (67%) in rebuild.",
                                       "  It computed for 100 ms (33%) in parse."]


def test_names_stay_text(sandbox):
    name = "\x1b[2J\x01\x02\x03\n\u202e%s"
    story = (Story().thread(2, name, (name, 100, "running"))
             .event("vital", name, 0, 100, name=name))
    spelled = r"\x1b[2J\x01\x02\x03\x0a\u202e%s"
    assert why(sandbox, story, options=["--event", "operation"]) == [
        f"The operation {spelled} took 100 ms.", f"Thread {spelled} spent 100 ms of wall time.",
        f"  It computed for 100 ms (100%) in {spelled}."]
    for option in "--event", "--thread":
        errors = sandbox.rumprof("why", *save(sandbox, [story]), option, "x").stderr
        assert spelled in errors and errors.count("\n") == 2


def test_nonsense_in_a_file_does_no_harm(sandbox):
    story = Story().thread(1, "ui", ("main;draw", 100, "running"))
    for wall, end in (2**63 - 1, 2**63 - 1), (2**63 - 1, 1), (-5, START), (2**62, 2**61):
        story.sample("main;odd", wall, wall, 1, {
            "end_timestamp_ns": end, "rumprof.state": "blocked", "rumprof.wait": "lock",
            "rumprof.holder": "nobody"})
    for text in "[", "[1, {}]", json.dumps({"type": "error", "start_ns": 2**63 - 1}):
        story.message.comment.append(story.string("#rum_event=" + text))
    assert "(100%) for a lock in odd" in why(sandbox, story)[1]


def test_the_fixtures_and_the_events_of_a_request(sandbox):
    folder = write_fixtures(sandbox)
    hang, _ = explanations(sandbox, folder / "wall-and-cpu")
    assert hang["lines"][:3] == [
        "The main thread hung for 2.00 s.", "It waited 2.00 s (100%) for a lock in save_cart.",
        "Thread worker held it, and computed in compress_cart for 1.80 s of that."]
    assert explanations(sandbox, folder / "launch")[0]["lines"][:3] == [
        "The main thread launched the app in 2.00 s.",
        "It computed for 1.20 s (60%) in parse_json.",
        "It waited 500 ms (25%) for the disk in load_catalog (read)."]
    assert explanations(sandbox, folder / "ios")[0]["lines"][0] == hang["lines"][0]
    late = [{"id": "late", "type": "long_task", "start_ns": START, "duration_ns": 100 * MS}]
    assert why(sandbox, request(chain_of_holders(), rum_events=late),
               options=["--event", "late"]) == [
        "The main thread ran a long task for 100 ms.",
        "  It waited 100 ms (100%) for an event in run_loop (poll)."]


def test_many_waiters_on_a_busy_holder_stay_cheap_and_true(sandbox):
    """An exact join would have 64 million parts."""
    story = Story().thread(1, "keeper", *[("main;rebuild", 3, "running"),
                                          ("main;touch;nanosleep", 1, "sleep")] * 4000)
    for number in range(2, 8002):
        story.thread(number, "user", (locking("use"), 16000, "lock", 1))
    files = save(sandbox, [story])
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    (users,) = explanations(sandbox, *files, "--thread", "user")
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 3
    (wait,) = users["causes"]
    assert {each["function"]: each["time_ns"] / wait["time_ns"] for each in wait["holders"]} == (
        pytest.approx({"rebuild": 0.75, "touch": 0.25}, abs=0.01))


def test_a_run_that_writes_no_file_is_explained_too(sandbox):
    with Intake() as server:
        result = sandbox.rumprof("run", "--endpoint", server.url, "--", "sleep", "0.3")
    assert result.returncode == 0 and " was idle, above all in " in result.stderr, result.stderr

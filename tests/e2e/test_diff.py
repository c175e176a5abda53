"""`rumprof diff`, on profiles whose truth is known and on two real builds."""

import random

import pytest

from support import programs
from support.comparing import (PERIOD, diff, drawn, operations, pooled, profile, save, save_all,
                               server)
from support.manual import pages
from support.pprof import CPU, WALL
from support.validation import MS, SECOND, Draft, request

HOT = "main;serve;render;layout"
# A fifth in one function, and the rest in 200 of falling size.
TAIL = {f"main;serve;step{n % 7};function{n}": 1 / (n + 2) for n in range(200)}
WEIGHTS = {HOT: sum(TAIL.values()) / 4, **TAIL}


def gate(sandbox, old, new, percent=5):
    return diff(sandbox, save_all(sandbox, "old", old), save_all(sandbox, "new", new),
                "--fail-above", percent)["gate"]


def lines(answer):
    return [(line["function"], line["scope"], round(
        (line["change"]["new"] - line["change"]["old"]) / PERIOD)) for line in answer["changes"]]


def text(sandbox, *arguments, status=0):
    result = sandbox.rumprof("diff", *arguments)
    assert result.returncode == status, result.stderr
    return result.stdout.splitlines() if status < 2 else result.stderr


@pytest.fixture
def pair(sandbox):
    return lambda old, new: (save(sandbox, "old.pprof", old), save(sandbox, "new.pprof", new))


def test_chance_fails_at_most_2_gates_in_100(sandbox):
    chance = random.Random(1)
    outcomes = [gate(sandbox, *([profile(drawn(chance, WEIGHTS, 3000))] for _ in "ab"))["outcome"]
                for _ in range(100)]
    assert outcomes.count("failed") <= 2


def test_a_fifth_that_grows_by_30_percent_is_named_95_times_in_100(sandbox):
    chance, slower = random.Random(2), WEIGHTS | {HOT: 1.3 * WEIGHTS[HOT]}
    named = [gate(sandbox, [profile(drawn(chance, WEIGHTS, 3000))],
                  [profile(drawn(chance, slower, 3180))])["function"] for _ in range(100)]
    assert named.count("layout") >= 95


def test_a_build_in_which_everything_is_slower_fails(sandbox):
    chance = random.Random(3)
    verdict = gate(sandbox, *([profile(drawn(chance, WEIGHTS, count))] for count in (3000, 3300)))
    assert (verdict["outcome"], verdict["has_whole_grown"]) == ("failed", True)


def test_several_runs_cover_a_machines_noise(sandbox):
    """Each run's speed is off by 10% or so, which is far more than its samples would suggest."""
    chance = random.Random(4)

    def runs(count, factor=1):
        speeds = (factor * chance.gauss(1, 0.1) for _ in range(count))
        return [profile({"main;parse": 6000 * each, "main;emit": 4000 * each}) for each in speeds]

    assert sum(gate(sandbox, runs(5), runs(5))["outcome"] == "failed" for _ in range(50)) <= 1
    assert gate(sandbox, runs(5), runs(5, factor=1.7))["outcome"] == "failed"


def test_steady_runs_tell_what_one_run_cannot(sandbox):
    old, new = ([profile({"main;parse": base + more}) for more in (0, 0.1, -0.1, 0.2)]
                for base in (20, 23))
    assert gate(sandbox, old[:1], new[:1])["outcome"] == "undecided"
    assert gate(sandbox, old, new)["outcome"] == "failed"


@pytest.mark.parametrize("old, new, status, last_line", [
    (20, 26, 0, "Undecided: too few samples to rule out a growth of 5%. The whole may have grown "
                "by up to 127.7%. Record more runs, or longer ones."),
    (10**5, 103_000, 0, "Passed: the whole grew by at most 5%, and no function that matters is "
                        "known to have grown by more."),
    (10**5, 106_000, 1, "Failed: the whole and work grew by more than 5%, and by more than chance "
                        "explains."),
])
def test_the_gate_says_what_it_knows(sandbox, pair, old, new, status, last_line):
    files = pair(profile({"main;work": old}), profile({"main;work": new}))
    assert text(sandbox, *files, "--fail-above", "5%", status=status)[-1] == last_line


def test_a_tiny_function_and_time_without_a_stack_fail_no_gate(sandbox):
    old = profile({"main;work": 10**5, "main;tiny": 100})
    new = profile({"main;work": 97_000, "main;tiny": 400})
    new.sample("[unobserved]", wall=3000 * PERIOD, labels={"rumprof.interval_ns": 0})
    assert gate(sandbox, [old], [new])["outcome"] == "passed"


def test_a_function_is_slower_although_its_share_fell(sandbox, pair):
    files = pair(profile({HOT: 1000, "main;parse": 1000, "main;log": 500}),
                 profile({HOT: 1460, "main;parse": 2600, "main;log": 100}))
    assert text(sandbox, *files) == """\
parse became slower, from 10.0 s to 26.0 s (+16.0 s ±1.7 s, +160%).
All wall time per run grew, from 25.0 s to 41.6 s (+16.6 s ±2.4 s, +66%).
Divided by runs: 1 old of 25.0 s, and 1 new of 41.6 s.
The margins do not cover noise such as a busy machine's: that takes 3 runs on each side.

    change    margin               old       new  what became slower, and its path
   +16.0 s    ±1.7 s   +160%    10.0 s    26.0 s  parse
                                 40.0%     62.5%    main > parse
   +4.60 s    ±1.5 s    +46%    10.0 s    14.6 s  layout
                                 40.0%     35.1%    main > serve > render > layout

    change    margin               old       new  what became faster, and its path
   -4.00 s   ±810 ms    -80%    5.00 s    1.00 s  log
                                 20.0%      2.4%    main > log
""".splitlines()


def test_a_change_that_is_spread_thinly_goes_to_the_deepest_caller(sandbox, pair):
    old, new = ({"main;other": 5000} | {f"main;serve;encode;part{n}": count for n in range(50)}
                for count in (20, 30))
    assert lines(diff(sandbox, *pair(profile(old), profile(new)))) == [("encode", "total", 500)]


def test_the_path_is_the_one_that_changed_and_recursion_counts_once(sandbox, pair):
    old = {"main;load;copy": 900, "main;save;save;copy": 100}
    answer = diff(sandbox, *pair(profile(old), profile(old | {"main;save;save;copy": 500})))
    assert [line["path"] for line in answer["changes"]] == [["main", "save", "save", "copy"]]
    (total,) = (each["total"] for each in answer["functions"] if each["name"] == "save")
    assert (total["old"], total["new"]) == (100 * PERIOD, 500 * PERIOD)


def test_several_runs_are_divided_by_their_number(sandbox):
    names = [save(sandbox, f"{number}.pprof", profile({"main;work": count}))
             for number, count in enumerate([100, 300, 500])]
    answer = diff(sandbox, *names[:2], "vs", names[2])
    assert (answer["per"], answer["old"]["divisor"]) == ("run", 2)
    assert (answer["whole"]["old"], answer["whole"]["new"]) == (200 * PERIOD, 500 * PERIOD)


def test_a_servers_windows_are_divided_by_seconds_without_idle_time(sandbox):
    old = [server("a", n, {"main;loop;query": 100}) for n in (4, 5, 5)]
    new = [server("b", 9, {"main;loop;query": 600}, seconds=20)]
    folders = save_all(sandbox, "old", old), save_all(sandbox, "new", new)
    answer = diff(sandbox, *folders)
    assert (answer["per"], answer["old"]["divisor"], answer["old"]["left_out"]) == ("second", 20, 1)
    assert (answer["whole"]["old"], answer["whole"]["new"]) == (100 * MS, 300 * MS)
    assert lines(answer) == [("query", "own", 20)]
    assert text(sandbox, *folders)[2:4] == [
        "Divided by seconds: 20.0 s in 2 old profiles, and 20.0 s in 1 new profile. Idle time is "
        "left out.", "Left out: 1 of the 3 old profiles, as copies of others."]


@pytest.mark.parametrize("comments, is_upload, per", [
    ((), False, "run"), (("#partial=attach",), False, "second"), ((), True, "second"),
    (("#only_window=true",), True, "run")])
def test_only_whole_runs_are_divided_by_runs(sandbox, pair, comments, is_upload, per):
    draft = server("a", 0, {"main;loop;query": 100}, *comments)
    assert diff(sandbox, *pair(*[request(draft) if is_upload else draft] * 2))["per"] == per


def test_operations_are_compared_by_the_time_within_them(sandbox, pair):
    files = pair(operations("a", [40, 41, 39, 40]), operations("b", [60, 61, 59]))
    answer = diff(sandbox, *files)
    assert (answer["per"], answer["operation"]) == ("operation", "checkout")
    assert (answer["whole"]["old"], answer["whole"]["new"]) == (400 * MS, 600 * MS)
    assert lines(answer) == [("pay", "own", 20)]
    assert "holds no whole operation named 'x'" in text(sandbox, *files, "--event", "x", status=2)


def test_cohorts_are_picked_by_tag_and_show_the_profilers_cost(sandbox):
    save_all(sandbox, "all", [
        server(f"{cohort}{n}", 1, {"main;loop;query": 100}, f"#tag=profiling_cohort:{cohort}",
               f"#total.profiler_cpu_ns={(cost + n) * MS}", f"#total.observer_cpu_ns={10 * MS}",
               types=types)
        for cohort, cost, types in [("control", 39, [WALL]), ("cpu", 69, [WALL, CPU])]
        for n in range(3)])
    sides = ["--old", "profiling_cohort:control", "--new", "profiling_cohort:cpu"]
    assert text(sandbox, "all", *sides)[3] == (
        "The profiler used 0.50% of a core on the old side and 0.80% on the new "
        "(+0.30 ±0.05 points).")
    assert "the old side has no CPU time" in text(sandbox, "all", *sides, "--by", "cpu", status=2)
    assert "cohort:cpu" in text(sandbox, "all", *sides[:3], "profiling_cohort:x", status=2)


def test_profiles_without_the_type_count_in_neither_sum_nor_divisor(sandbox):
    old = [profile({"main;work": 100}), profile({"main;work": 900}, types=[WALL])]
    sides = save_all(sandbox, "old", old), save_all(sandbox, "new", old[:1]), "--by", "cpu"
    assert diff(sandbox, *sides)["whole"]["old"] == 100 * PERIOD
    assert "Left out: 1 of the 2 old profiles, for lack of CPU time." in text(sandbox, *sides)


def test_a_filter_applies_to_both_sides_and_no_variable_sets_one(sandbox, pair):
    files = pair(profile({"main;a": 100}), profile({"main;a": 100, "main;fresh": 50}))
    whole = diff(sandbox, *files, "--focus", "fresh")["whole"]
    assert (whole["old"], whole["new"]) == (0, 50 * PERIOD)
    sandbox.env["DD_TAGS"] = "team:cart"
    assert diff(sandbox, *files)["whole"]["new"] == 150 * PERIOD


def test_a_type_without_intervals_has_no_margin_and_decides_no_gate(sandbox, pair):
    old, new = (Draft(types=["alloc_space"], unit="bytes").sample("main;\x1b[2Jgrow", wall=size)
                for size in (2**20, 2**22))
    said = text(sandbox, *pair(old, new), "--fail-above", 5)
    assert said[0] == r"\x1b[2Jgrow grew, from 1.00 MiB to 4.00 MiB (+3.00 MiB ±?, +300%)."
    assert said[-1].startswith("Undecided")


@pytest.mark.parametrize("arguments, message", [
    (["old.pprof"], "give two sides"),
    (["old.pprof", "vs"], "give two sides"),
    (["old.pprof", "new.pprof", "new.pprof"], "give two sides"),
    (["old.pprof", "absent"], "absent"),
    (["old.pprof", "new.pprof", "--fail-above", "5,5"], "must be a percentage"),
    (["old.pprof", "new.pprof", "--fail-above", "-1"], "must be a percentage"),
    (["old.pprof", "new.pprof", "--per", "hour"], "--per must be"),
    (["old.pprof", "new.pprof", "--per", "operation"], "share no launch or operation"),
    (["old.pprof", "new.pprof", "--per", "second"], "do not say how long"),
    (["old.pprof", "new.pprof", "--by", "heap"], "the old side has no heap"),
])
def test_trouble_is_not_taken_for_a_regression(sandbox, pair, arguments, message):
    pair(profile({"main": 1}, duration=0), profile({"main": 1}, duration=SECOND))
    assert message in text(sandbox, *arguments, status=2)


def test_idle_threads_that_only_waited_longer_come_after_the_cause(sandbox, pair):
    def job(count):
        draft = profile({"main;checksum": count})
        for thread in range(10, 14):
            draft.sample("worker;pthread_cond_wait", wall=count * PERIOD, cpu=0, thread=thread,
                         labels={"rumprof.state": "blocked", "rumprof.wait": "condition"})
        return draft

    changes = diff(sandbox, *pair(job(100), job(200)))["changes"]
    assert [(line["path"][0], line["is_idle"]) for line in changes] == [
        ("main", False), ("worker", True)]


def test_an_added_sleep_comes_before_the_pool_that_waited_through_it(sandbox, pair):
    files = pair(pooled({"main;parse": 1000}, {"worker;pthread_cond_wait": 1000}),
                 pooled({"main;parse": 1000, "main;save;usleep": 300},
                        {"worker;pthread_cond_wait": 1300}))
    said = text(sandbox, *files, "--fail-above", 5, status=1)
    assert said[0].startswith("usleep waited longer"), said
    assert said[-1].startswith("Failed: the whole and usleep grew")


def test_workers_that_got_faster_and_so_wait_longer_fail_no_gate(sandbox, pair):
    files = pair(*(pooled({"main;parse": 9000}, {"worker;encode": count,
                                                 "worker;take;pthread_cond_wait": 9000 - count})
                   for count in (6000, 3000)))
    said = text(sandbox, *files, "--fail-above", 5)
    assert said[0].startswith("encode became faster") and said[-1].startswith("Passed"), said


def test_a_larger_pool_of_idle_threads_fails_no_gate(sandbox, pair):
    files = pair(*(pooled({"main;parse": 1000}, {"worker;pthread_cond_wait": 1000}, workers=count)
                   for count in (1, 4)))
    assert text(sandbox, *files, "--fail-above", 5)[-1] == (
        "Passed: only idle time grew by more than 5%, and not the runs' length.")


def test_sides_without_samples_decide_no_gate(sandbox):
    assert gate(sandbox, [profile({"main": 0})], [profile({"main": 0})])["outcome"] == "undecided"


def test_output_that_cannot_be_written_is_no_regression(sandbox, pair):
    files = pair(profile({"main": 1}), profile({"main": 1}))
    result = sandbox.run("sh", "-c", '"$@" > /dev/full', "sh", sandbox.cli, "diff", *files)
    assert result.returncode == 2 and "cannot write" in result.stderr


def test_the_guides_gate_names_the_cause_in_two_real_builds(sandbox):
    (script,) = (block.text for block in pages.blocks("docs/guide/regressions.md") if block.file)
    builds = (programs.build("two_builds.c", f"-DCHECKSUM_MS={length}") for length in (10, 250))
    result = sandbox.run("sh", "-c", script, "gate.sh", *builds,
                         env={"PATH": f"{programs.BUILD}:{sandbox.env['PATH']}"})
    said = result.stdout.splitlines()
    assert result.returncode == 1 and said[0].startswith("checksum became slower"), result
    assert any(line.endswith("main > checksum") for line in said), said

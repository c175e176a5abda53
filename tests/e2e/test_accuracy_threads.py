"""Each thread's time agrees with its own clocks, and lies on the functions that spent it."""

import pytest

from support import accuracy, hosts, pprof
from support.accuracy import (MS, SPIN, THREAD, assert_chain, assert_matches_clock, assert_wait,
                              build, explain, report, reports, thread_of)
from support.pprof import CPU, WALL

PROC_TICK_NS = 10 * MS


def assert_is_spinning(mode, profile):
    assert profile.share(CPU, "spin") > 0.9, explain(mode, profile, CPU)


@pytest.mark.parametrize("work, kind", [("waits", WALL), ("computes", CPU)])
def test_work_with_the_samplers_own_period_is_split_truly(modes, work, kind):
    for mode, run in modes.run(build("periodic.c"), work, 101, hz=101).items():
        short, long = report(run, "short_step").wall, report(run, "long_step").wall
        profile = run.profile.where(lambda s: bool(s.values[CPU]) == (kind == CPU))
        found = profile.total(kind, "short_step")
        share = found / (found + profile.total(kind, "long_step"))
        truth = short / (short + long)
        assert share == pytest.approx(truth, abs=accuracy.four_standard_errors(truth, 250)), (
            explain(mode, profile, kind))


@pytest.mark.parametrize("scenario, threads", [("ratio", 3), ("crowd", 16)])
def test_each_threads_time_matches_its_clocks(modes, scenario, threads):
    for mode, run in modes.run(build("threads.c"), scenario).items():
        assert len(reports(run)) == threads
        for reported in reports(run):
            thread = thread_of(run, reported)
            assert_matches_clock(mode, thread, reported)
            assert_is_spinning(mode, thread)
            assert 0.99 * reported.wall <= thread.total(WALL) <= run.profile.duration_ns, mode


@pytest.mark.parametrize("scenario, hz", [("births", 1), ("successions", 10)])
def test_a_thread_that_is_found_late_has_its_true_age(modes, scenario, hz):
    for mode, run in modes.run(build("threads.c"), scenario, hz=hz).items():
        # All live to the same end, so one amount must lie between each thread's two excesses.
        over_most, over_least = (
            [thread_of(run, r).total(WALL) - r.wall for r in reports(run, bound)]
            for bound in ("most", "least"))
        assert len(over_most) == len(over_least) == 8
        assert max(over_most) - min(over_least) <= PROC_TICK_NS + MS, (mode, over_most, over_least)


def test_workers_that_block_every_signal(modes):
    for mode, run in modes.run(build("threads.c"), "masked").items():
        for reported in reports(run):
            thread = thread_of(run, reported)
            assert_matches_clock(mode, thread, reported)
            if mode == hosts.PRELOADED:
                assert_is_spinning(mode, thread)
            else:
                assert thread.share(CPU, "[running: not sampled]") > 0.5, explain(mode, thread, CPU)
                assert any("block SIGURG" in note for note in run.profile.notes)


def test_a_thread_that_was_first_seen_with_signals_blocked_is_sampled_at_once(modes):
    for mode, run in modes.run(build("threads.c"), "unmasked", hz=10).items():
        assert len(reports(run)) == 4 and not run.profile.notes
        for reported in reports(run):
            own = thread_of(run, reported).with_label("estimated", None)
            assert_chain(mode, own, CPU, "spin", f"{SPIN} < unmask_and_spin < {THREAD}")


def test_threads_that_are_older_than_the_sampler(modes):
    for mode, run in modes.run(build("threads.c"), "early").items():
        assert "before_sampler" not in run.profile.functions()
        runner = thread_of(run, report(run, "early_runner"))
        assert_matches_clock(mode, runner, report(run, "early_runner"))
        assert_is_spinning(mode, runner)
        assert_chain(mode, runner, CPU, "spin", f"{SPIN} < early_runner < {THREAD}")
        assert_wait(mode, runner, "sleep_until", f"nap < early_runner < {THREAD}")
        waiter = thread_of(run, report(run, "early_waiter"))
        parked = accuracy.matching(waiter, f"(?:@libc < )+early_waiter < {THREAD}")
        assert 300 * MS * 0.9 < parked.total(WALL), explain(mode, waiter, WALL)
        assert waiter.total(WALL) <= run.profile.duration_ns


@pytest.mark.parametrize("mode", hosts.PROFILED)
@pytest.mark.parametrize("scenario, name", [("early", "early_runner"), ("ratio", "four")],
                         ids=["older", "younger"])
def test_a_thread_computes_before_the_samplers_first_runs(sandbox, mode, scenario, name):
    # The sampler's thread begins by taking a descriptor table of its own.
    delay = ["strace", "-f", "-o", "trace", "-e", "trace=close_range",
             "-e", "inject=close_range:delay_enter=100000"]
    run = sandbox.run(*delay, hosts.products(sandbox, mode) / "rumprof", "run", "--cpu-time",
                      "--hz", accuracy.HZ, "-o", "p.pprof", "--", build("threads.c"), scenario)
    assert run.returncode == 0, run.stderr
    assert "DELAYED" in (sandbox.folder / "trace").read_text()
    reported = report(run, name)
    runner = pprof.read(sandbox.folder / "p.pprof").with_label("thread id", reported.tid)
    assert_matches_clock(mode, runner, reported)


def test_a_thread_has_its_last_name_as_valid_text(modes):
    for mode, run in modes.run(build("threads.c"), "names").items():
        names = []
        for reported in reports(run):
            thread = thread_of(run, reported)
            names += thread.label_values("thread name")
            assert_matches_clock(mode, thread, reported)
            assert_is_spinning(mode, thread)
            assert thread.total(WALL, "nap") > 0, explain(mode, thread, WALL)
        assert sorted(name.rstrip("\ufffd") for name in names) == [
            "a) R 1 (b", "half ", "new name", "two\nlines"], mode


def test_a_reused_thread_id_inherits_nothing(modes):
    for mode, run in modes.run(build("confine.c"), "pids", build("threads.c"), "reuse").items():
        assert report(run, "first").tid == report(run, "second").tid
        for name, other in ("first", "second"), ("second", "first"):
            thread = run.profile.with_label("thread name", name)
            assert f"{other}_owner" not in thread.functions(), explain(mode, thread, WALL)
            assert_matches_clock(mode, thread, report(run, name))
            assert_chain(mode, thread, CPU, "spin", f"{SPIN} < {name}_owner < {THREAD}")
            assert thread.total(WALL, "nap") > 0, explain(mode, thread, WALL)

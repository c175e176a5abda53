"""Threads that the sampler finds late, or finds with their signals blocked."""

import pytest

from support import hosts, pprof
from support.chains import SPIN, THREAD, assert_chain, explain, matching
from support.hazards import OUTSIDE, on
from support.modes import HZ, MS, assert_matches_clock, build, report, reports, thread_of
from support.pprof import CPU, WALL

PROC_TICK_NS = 10 * MS


@pytest.mark.parametrize("scenario, hz", [("births", 1), ("successions", 10)])
def test_a_thread_that_is_found_late_has_its_true_age(modes, scenario, hz):
    for mode, run in modes.run(build("threads.c"), scenario, hz=hz).items():
        # All live to the same end, so one amount must lie between each thread's two excesses.
        over_most, over_least = (
            [thread_of(run, r).total(WALL) - r.wall for r in reports(run, bound)]
            for bound in ("most", "least"))
        assert len(over_most) == len(over_least) == 8
        assert max(over_most) - min(over_least) <= PROC_TICK_NS + MS, (mode, over_most, over_least)


def test_a_thread_that_was_first_seen_with_signals_blocked_is_sampled_at_once(modes):
    for mode, run in modes.run(build("threads.c"), "unmasked", hz=10).items():
        assert len(reports(run)) == 4 and not run.profile.notes
        for reported in reports(run):
            own = thread_of(run, reported).with_label("estimated", None)
            assert_chain(mode, own, CPU, "spin", f"{SPIN} < unmask_and_spin < {THREAD}")


@pytest.mark.parametrize("mode", hosts.INSIDE)
@pytest.mark.parametrize("scenario, name", [("early", "since its birth"), ("ratio", "four")],
                         ids=["older", "younger"])
def test_a_thread_computes_before_the_samplers_first_runs(sandbox, mode, scenario, name):
    # The sampler's thread begins by taking a descriptor table of its own.
    delay = ["strace", "-f", "-o", "trace", "-e", "trace=close_range",
             "-e", "inject=close_range:delay_enter=100000"]
    run = sandbox.run(*delay, *hosts.rumprof_run(sandbox, mode), "--hz", HZ, "-o", "p.pprof", "--",
                      build("threads.c"), scenario)
    assert run.returncode == 0, run.stderr
    assert "DELAYED" in (sandbox.folder / "trace").read_text()
    reported = report(run, name)
    runner = pprof.read(sandbox.folder / "p.pprof").with_label("thread id", reported.tid)
    assert_matches_clock(mode, runner, reported)


@on(*OUTSIDE)
def test_threads_that_are_older_than_the_stub_have_stacks_and_all_of_their_time(host):
    run = host.profiled(build("threads.c"), "early")
    runner = thread_of(run, report(run, "early_runner"))
    assert_matches_clock(host.mode, runner, report(run, "since its birth"))
    assert matching(runner, f"{SPIN} < early_runner < {THREAD}").samples, runner.describe(CPU)
    assert runner.total(WALL, "nap") > 0, runner.describe()


def test_a_reused_thread_id_inherits_nothing(modes):
    for mode, run in modes.run(build("confine.c"), "pids", build("threads.c"), "reuse").items():
        assert report(run, "first").tid == report(run, "second").tid
        for name, other in ("first", "second"), ("second", "first"):
            thread = run.profile.with_label("thread name", name)
            assert f"{other}_owner" not in thread.functions(), explain(mode, thread, WALL)
            assert_matches_clock(mode, thread, report(run, name))
            assert_chain(mode, thread, CPU, "spin", f"{SPIN} < {name}_owner < {THREAD}")
            assert thread.total(WALL, "nap") > 0, explain(mode, thread, WALL)

"""Each thread's time agrees with its own clocks, and lies on the functions that spent it."""

import pytest

from support import hosts
from support.chains import SPIN, THREAD, assert_chain, assert_wait, explain, has_stack, matching
from support.modes import MS, assert_matches_clock, build, report, reports, thread_of
from support.pprof import CPU, WALL


def assert_is_spinning(mode, profile):
    assert profile.share(CPU, "spin") > 0.9, explain(mode, profile, CPU)


@pytest.mark.parametrize("scenario, threads", [("ratio", 3), ("crowd", 16)])
def test_each_threads_time_matches_its_clocks(modes, scenario, threads):
    for mode, run in modes.run(build("threads.c"), scenario).items():
        assert len(reports(run)) == threads
        for reported in reports(run):
            thread = thread_of(run, reported)
            assert_matches_clock(mode, thread, reported)
            assert_is_spinning(mode, thread)
            assert 0.99 * reported.wall <= thread.total(WALL) <= run.profile.duration_ns, mode


def test_workers_that_block_every_signal(modes):
    for mode, run in modes.run(build("threads.c"), "masked").items():
        for reported in reports(run):
            thread = thread_of(run, reported)
            assert_matches_clock(mode, thread, reported)
            if mode != hosts.UNWRAPPED:
                assert_is_spinning(mode, thread)
            elif modes.sandboxes[mode].allows_perf:
                assert thread.share(CPU, "spin") > 0.5, explain(mode, thread, CPU)
            else:
                assert thread.share(CPU, "[running: not sampled]") > 0.5, explain(mode, thread, CPU)
                assert any("block SIGURG" in note for note in run.profile.notes)


def test_threads_that_are_older_than_the_sampler(modes):
    for mode, run in modes.run(build("threads.c"), "early").items():
        runner = thread_of(run, report(run, "early_runner"))
        # Time counts from the start, though only perf outside can sample by then.
        assert mode not in hosts.INSIDE or "before_sampler" not in run.profile.functions()
        assert_matches_clock(mode, runner, report(run, "since its birth"))
        runner = runner.where(lambda s: has_stack(s) and "before_sampler" not in s.stack)
        assert runner.total(CPU) > 0.9 * report(run, "early_runner").cpu
        assert_is_spinning(mode, runner)
        assert_chain(mode, runner, CPU, "spin", f"{SPIN} < early_runner < {THREAD}")
        assert_wait(mode, runner, "sleep_until", f"nap < early_runner < {THREAD}")
        waiter = thread_of(run, report(run, "early_waiter"))
        parked = matching(waiter, f"(?:@libc < )+early_waiter < {THREAD}")
        assert 300 * MS * 0.9 < parked.total(WALL), explain(mode, waiter, WALL)
        assert waiter.total(WALL) <= run.profile.duration_ns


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

"""A profile is whole even when its program, or its window, met no sample."""

from support import hosts
from support.modes import MS, build, report, thread_of
from support.pprof import CPU


def test_a_program_that_ends_before_its_first_sample(modes):
    for mode, run in modes.run(build("family.c"), "nothing", hz=1).items():
        assert run.profile.samples and run.profile.totals["windows"] == 1, mode
        assert all(sample.stack[0] for sample in run.profile.samples)
        top = modes.sandboxes[mode].rumprof("top", hosts.output_path(modes.sandboxes[mode]))
        assert top.returncode == 0, top.stderr


def test_windows_without_a_tick_keep_their_time(modes):
    options = ["--window", "0.1"]
    for mode, run in modes.run(build("degraded.c"), hz=1, options=options).items():
        assert run.profile.totals["windows"] >= 3, mode
        first = report(run, "first")
        assert thread_of(run, first).total(CPU) >= 0.99 * first.cpu - 5 * MS, mode

"""Every process of a run is profiled, and together they add up to what the kernel charged."""

import pytest

from support import hosts
from support.chains import explain
from support.modes import MS, SLOWEST_TICK_NS, build, report, reports
from support.pprof import CPU

MAKEFILE = "all: a b c d\na b c d:\n\t@$(WORKER) work\n"

pytestmark = pytest.mark.preloaded


def assert_every_process_is_right(mode, run):
    workers = [reported for reported in reports(run) if reported.name.startswith("in_")]
    assert workers, run.stdout
    for reported in workers:
        process = run.profile.with_label("process_id", str(reported.pid))
        assert process.label_values("process_name") >= {"family"}, mode
        # Start-up has few samples or none, so its time may lie on the work.
        assert process.total(CPU, reported.name) == pytest.approx(
            reported.cpu, abs=3 * SLOWEST_TICK_NS), f"{reported}: {explain(mode, process, CPU)}"
        own = {other.name for other in workers if other.pid == reported.pid}
        assert {name for name in process.functions() if name.startswith("in_")} == own, mode


def assert_adds_up_to_wait4(mode, run):
    """The host's figure lacks its own exit, and the overseer's includes rumprof's signal witness.

    The profile's samples leave out the sampler, which the kernel charges to a host that it is in.
    """
    found = run.profile.total(CPU) + run.profile.totals["profiler_cpu_ns"] * (mode in hosts.INSIDE)
    least, most = report(run, "wait4").cpu, report(run, "children").cpu
    assert least - 2 * MS <= found <= most + 2 * MS, explain(mode, run.profile, CPU)


@pytest.mark.parametrize("scenario", ["fork", "spawn", "exec"])
def test_children_and_new_programs(modes, scenario):
    family = build("family.c")
    for mode, run in modes.run(family, "measure", family, scenario,
                               launcher=[family, "oversee"]).items():
        assert_every_process_is_right(mode, run)
        assert_adds_up_to_wait4(mode, run)


def test_a_daemon_and_its_workers(modes):
    for mode, run in modes.run(build("family.c"), "daemon", options=["--spool", "spool"]).items():
        assert len({reported.pid for reported in reports(run)}) == 3
        assert_every_process_is_right(mode, run)


@pytest.mark.parametrize("command, workers", [
    (["sh", "-c", "$WORKER work | (cat; $WORKER work) | sort"], 2), (["make", "-j4"], 4),
], ids=["pipeline", "make"])
def test_the_children_of_a_shell_and_of_make(modes, command, workers):
    family = build("family.c")
    for sandbox in modes.sandboxes.values():
        sandbox.copy(family)
        (sandbox.folder / "Makefile").write_text(MAKEFILE)
    for mode, run in modes.run("bin/family", "measure", *command, env={"WORKER": "bin/family"},
                               launcher=["bin/family", "oversee"]).items():
        assert len(reports(run, "in_new_program")) == workers
        assert command[0] in run.profile.label_values("process_name"), mode
        assert_every_process_is_right(mode, run)
        assert_adds_up_to_wait4(mode, run)

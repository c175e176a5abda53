"""perf as the source of running stacks, for root and for an ordinary user."""

import os
import pathlib
import re

import pytest

from support import pprof, programs
from support.pprof import CPU
from support.replay import replay
from support.sandbox import wait_until

NOT_SAMPLED = "[running: not sampled]"
PERF = ["--sampler", "perf"]
SETTINGS = pathlib.Path("/proc/sys/kernel")


def allowing_perf(sandbox):
    if not sandbox.allows_perf:
        pytest.skip("this machine refuses perf")
    return sandbox


def profile_of(sandbox, *command, options=PERF):
    return allowing_perf(sandbox).profile(*command, options=options)[0]


def test_a_static_program_gets_perf_unasked(either_sandbox):
    profile = profile_of(either_sandbox, programs.build("spin.c", "-static"), 400, options=[])
    assert profile.comment_values("source") == ["perf"]
    whole = profile.where(lambda sample: {"spin", "main", "_start"} <= set(sample.stack))
    assert whole.total(CPU) > profile.total(CPU) / 2, profile.describe(CPU)


def assert_states_cost(summary, profile, total, place):
    amount, unit, percent = re.search(
        rf"Sampling cost (\S+) (\S+) of CPU time {place}: (\S+)% of a core", summary).groups()
    cost_ns = profile.totals[total]
    assert float(amount) * {"s": 1e9, "ms": 1e6}.get(unit, 1e3) == pytest.approx(cost_ns, rel=0.01)
    assert float(percent) == pytest.approx(100 * cost_ns / profile.duration_ns, abs=0.006)


def test_the_summary_names_the_source_and_counts_the_observer(sandbox):
    profile, result = sandbox.profile(programs.build("spin.c"), 200)
    assert "timer" in profile.comment_values("source")
    assert profile.totals["profiler_cpu_ns"] == 0 < profile.totals["observer_cpu_ns"]
    assert "Running stacks: " in result.stderr and "Not counted: " in result.stderr
    assert_states_cost(result.stderr, profile, "observer_cpu_ns", "in the observer")


def test_the_summary_counts_a_sampler_inside(sandbox):
    profile, result = sandbox.profile("sleep", 0.2, options=["--observer", "inside"])
    assert_states_cost(result.stderr, profile, "profiler_cpu_ns", "inside the program")


def test_a_stack_past_the_limit_keeps_its_leaf(either_sandbox):
    profile = profile_of(either_sandbox, programs.build("perf_host.c"), "deep")
    deep = profile.where(lambda sample: "compute" in sample.stack)
    assert {sample.stack[-1] for sample in deep.samples} == {"[truncated]"}
    assert all(sample.stack.count("descend") > 50 for sample in deep.samples)


def test_system_time_is_on_its_own_stack_or_on_none(either_sandbox):
    profile = profile_of(either_sandbox, programs.build("perf_host.c"), "system")
    sees_kernel = (either_sandbox.run("id", "-u").stdout == "0\n"
                   or int((SETTINGS / "perf_event_paranoid").read_text()) < 2)
    holder = "read_zeros" if sees_kernel else NOT_SAMPLED
    assert profile.total(CPU, holder) > profile.total(CPU, "compute") / 2, profile.describe(CPU)
    assert any("perf_event_paranoid=1" in note for note in profile.notes) != sees_kernel


def test_no_sample_crosses_an_exec(either_sandbox):
    first, second = (programs.build(name, "-static") for name in ("perf_host.c", "spin.c"))
    profile = profile_of(either_sandbox, first, "exec", second)
    for program, function in (first, "compute"), (second, "spin"):
        own = profile.with_label("process_name", program.name)
        named = own.where(lambda sample: not sample.stack[0].startswith("["))
        assert named.share(CPU, function) > 0.5, profile.describe(CPU)
        assert not {"compute", "spin"} <= own.functions()


@pytest.mark.root
def test_a_host_of_another_user_with_a_spool_of_its_own(sandbox):
    """The observer writes that spool as that user, who could not open the event."""
    folder = allowing_perf(sandbox).folder
    folder.chmod(0o777)
    program = sandbox.copy(programs.build("spin.c", "-static"), ".")
    sandbox.rumprof("run", *PERF, "--spool", "ours", "setpriv", "--reuid=65534", "--regid=65534",
                    "--clear-groups", "env", f"RUMPROF_SPOOL={folder}/theirs", program, 400)
    (profile,) = replay(sandbox, wait_until(lambda: list(folder.glob("theirs/windows/*.window"))))
    assert profile.comment_values("source") == ["perf"] and "spin" in profile.functions()


def test_the_busiest_thread_gets_a_ring_when_they_are_scarce(user_sandbox):
    limit_kib = 512
    room_kib = limit_kib + os.cpu_count() * int((SETTINGS / "perf_event_mlock_kb").read_text())
    result = allowing_perf(user_sandbox).run(
        "prlimit", f"--memlock={limit_kib << 10}", user_sandbox.cli, "run", "--cpu-time", *PERF,
        "-o", "profile.pprof", programs.build("perf_host.c"), "crowd", room_kib // 128 + 4)
    assert result.returncode == 0, result.stderr
    profile = pprof.read(user_sandbox.folder / "profile.pprof")
    assert profile.total(CPU, "hurry") > profile.total(CPU, NOT_SAMPLED), profile.describe(CPU)
    assert any("ulimit -l" in note for note in profile.notes)

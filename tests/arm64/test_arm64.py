"""On a real arm64 kernel, profiles are true, stacks are whole, and hosts are unharmed."""

import dataclasses
import json
import math
import re

import pytest

import guest
from guest import Job
from support import hosts
from support.chains import (CLOCK, MAIN, SPIN, THREAD, assert_chain, assert_rooted, assert_wait,
                            chain, has_stack, reaches_root, thread)
from support.hazards import assert_sampled
from support.pprof import CPU, WALL
from support.programs import NO_TABLES
from support.shapes import HOT_SPOTS, SHAPES

WITH, WITHOUT = "-fno-omit-frame-pointer", "-fomit-frame-pointer"
SIGNED = "-mbranch-protection=standard"
GCC = [f"gcc {WITH}", f"gcc {WITHOUT}", f"gcc {SIGNED}"]
# For blocked threads only: clang 14's tables leave out prologues and epilogues.
CLANG = [f"clang {WITH} {SIGNED}", f"clang {WITHOUT}"]

MODES = [hosts.OUTSIDE, hosts.PRELOADED, hosts.OUTSIDE]
TRUTH = {name: [Job("truth.c", f"{name} {seconds}", recipe, mode, hz=101)
                for recipe, mode in zip(GCC, MODES)]
         for name, seconds in {"bursts": 4, "waits": 4, "busy": 4}.items()}
STATIC = [Job("truth.c", "busy 4", "gcc -static", guest.PERF, hz=101)]
ALL_SHAPES = " ".join([*SHAPES, *HOT_SPOTS])
STACKS = [*(Job("accuracy/stacks.c", ALL_SHAPES, recipe) for recipe in GCC),
          Job("accuracy/stacks.c", ALL_SHAPES, "gcc -O0", hosts.UNWRAPPED),
          Job("accuracy/stacks.c", ALL_SHAPES, " ".join(["gcc", *NO_TABLES]), hosts.UNWRAPPED)]
LEAVES = [Job("accuracy/leaves.c", recipe=recipe) for recipe in GCC + CLANG]
UNTABLED = [Job("accuracy/untabled_aarch64.c", recipe=recipe) for recipe in GCC[:2]]
STUBS = [Job("accuracy/plt.c", recipe=f"gcc {linking}")
         for linking in ("-Wl,-z,lazy", "-no-pie -Wl,-z,lazy")]
LOADER_LOCK = Job("hazards/loader_lock.c", "enable_under_the_lock",
                  f"gcc -rdynamic -L{guest.BUILD} -lrumprof -Wl,--allow-shlib-undefined",
                  hosts.BARE)

WRAPPED = [hosts.OUTSIDE, hosts.PRELOADED]
EVERY = [*WRAPPED, hosts.UNWRAPPED]
# Each host, and the function in which it must have been sampled.
HAZARDS = {
    Job(f"hazards/{source}.c", arguments, mode=mode, hz=1000): function
    for source, arguments, function, modes in [
        ("waits", "every_kind", "work", EVERY),
        ("waits", "rely_on_eintr", "work", EVERY),
        ("waits", "watch_errno", "watch_errno", [hosts.OUTSIDE]),
        ("signals", "handlers_before", "work", EVERY),
        ("signals", "block_all sigwait", "work", [hosts.OUTSIDE]),
        ("signals", "hold_sigurg unblocking", "work", [hosts.OUTSIDE]),
        ("stacks", "nearly_full", "work", WRAPPED),
        ("stacks", "tiny_alternate_stack", "work", [hosts.OUTSIDE]),
        ("stacks", "handler_on_small_stack stack_first", "work", EVERY),
        ("stacks", "switch_fibres", "run_fibre", [hosts.OUTSIDE]),
        ("storage", "fibre_below_the_stack", "work", WRAPPED),
        ("processes", "fork_often 20", "work_in_child", WRAPPED),
        ("processes", "execute_again 10", "work", [hosts.OUTSIDE]),
        ("processes", "main_exits_first", "work", WRAPPED),
    ] for mode in modes}


def bare(job):
    return dataclasses.replace(job, mode=hosts.BARE)


@pytest.fixture(scope="module")
def runs():
    jobs = [*sum(TRUTH.values(), []), *STATIC, *STACKS, *LEAVES, *UNTABLED, *STUBS, *HAZARDS,
            *map(bare, HAZARDS), LOADER_LOCK]
    return guest.run(list(dict.fromkeys(jobs)))


@pytest.fixture
def run(runs, job):
    assert runs[job].status == 0 and runs[job].profile, runs[job]
    return runs[job]


def for_each(jobs):
    return pytest.mark.parametrize("job", jobs, ids=str)


@for_each(TRUTH["bursts"])
def test_the_cpu_time_of_bursts_is_on_the_burst(run):
    assert run.profile.share(CPU, "layout") >= 0.9, run.profile.describe(CPU)
    assert "cpu_arch:arm64" in run.profile.tags


@for_each(sum(TRUTH.values(), []))
class TestTruth:
    def test_no_wait_is_interrupted(self, run, job):
        truth = json.loads(run.stdout)
        assert truth["interrupted_calls"] == 0
        assert truth["blocking_calls"] > 300 or job in TRUTH["busy"]

    def test_stacks_reach_the_root(self, run, job):
        rooted = run.profile.where(reaches_root)
        # `waits` may use too little CPU time for a single running sample.
        for kind in [WALL] if job in TRUTH["waits"] else [WALL, CPU]:
            assert rooted.total(kind) >= 0.99 * run.profile.total(kind), run.profile.describe(kind)

    def test_wall_time_is_shared_as_the_program_measured(self, run, job):
        truth = json.loads(run.stdout)
        for name, times in truth["functions"].items():
            share = times["wall_ns"] / truth["wall_ns"]
            # On so slow a CPU, the budget spaces the ticks out.
            margin = 4 * math.sqrt(share * (1 - share) / (truth["wall_ns"] / 2e7))
            # Zero must not pass, but for the work of `waits`, which may meet no sample.
            assert margin < share or (name == "parse" and job in TRUTH["waits"])
            assert run.profile.share(WALL, name) == pytest.approx(share, abs=margin), name

    def test_cpu_time_matches_the_threads_clock(self, run, job):
        used_ns = json.loads(run.stdout)["main_thread_cpu_ns"]
        (main,) = run.profile.where(lambda sample: "main" in sample.stack).label_values("thread id")
        # From outside, time counts from the process's birth, and loading is slow on this CPU.
        start_ns = 5e6 * (job.mode == hosts.OUTSIDE)
        assert 0 <= run.profile.with_label("thread id", main).total(CPU) - used_ns < (
            0.01 * used_ns + 5e6 + start_ns)


@for_each(STATIC)
def test_perf_gives_a_static_program_whole_stacks(run):
    assert run.profile.share(CPU, "_start") > 0.95, run.profile.describe(CPU)
    for name, times in json.loads(run.stdout)["functions"].items():
        assert run.profile.total(CPU, name) == pytest.approx(times["cpu_ns"], rel=0.5), name


@for_each(STACKS)
def test_every_shape_of_stack_is_whole(run, job):
    for shape, callers in SHAPES.items():
        # The kernel, not libc, has this CPU's signal trampoline.
        callers = callers.replace("on_signal < @libc", "on_signal < @vdso")
        rest = f"leaf < {callers.replace('on_trap < @libc', 'on_trap < @vdso')} < worker < {THREAD}"
        assert_chain(job, thread(run, f"run {shape}"), CPU, "spin", f"{SPIN} < {rest}")
        assert_wait(job, thread(run, f"wait {shape}"), "block", rest)
    for shape, (_, callers) in HOT_SPOTS.items():
        running = thread(run, f"run {shape}")
        assert_chain(job, running, CPU, f"via_{shape}", f"{callers} < worker < {THREAD}")
    assert_rooted(job, run.profile.where(
        lambda sample: has_stack(sample) and "phantom" not in sample.stack))


@pytest.mark.parametrize("shape", HOT_SPOTS)
def test_samples_met_the_awkward_place(runs, shape):
    assert any(chain(sample).startswith(HOT_SPOTS[shape][0])
               for job in STACKS for sample in thread(runs[job], f"run {shape}").samples)


@for_each(LEAVES)
def test_a_thread_blocked_in_a_leaf_has_its_true_callers_or_says_what_is_lost(run, job):
    lost = "[lost frames]"
    expected = {name: f"{name} < via_{name}"
                for name in ("plain", "twice", "buffer", "larger", "dynamic", "pointer")}
    expected |= {"jump": "plain < via_jump", "lock": "@libc < lock < via_lock", "routine": lost,
                 "callback": f"{lost} < via_callback", "debris": f"{lost} < via_debris"}
    if job.recipe in CLANG:  # which saves the return address above the stale frames
        expected["debris"] = "[unknown caller]"
    found = {}
    for name in expected:
        longest = max(thread(run, name).samples, key=lambda sample: sample.values[WALL])
        found[name] = re.sub(f"^(@libc|syscall) < | < {THREAD}$", "", chain(longest))
    assert found == expected


@for_each(UNTABLED)
def test_code_without_tables_keeps_its_callers(run, job):
    assert_chain(job, run.profile, CPU, "tabled",
                 f"(?:(?:bare_leaf < )?bare_frame < |{CLOCK})tabled < {MAIN}")
    assert run.profile.share(CPU, "bare_leaf") > 0.05  # of about 0.27
    assert_rooted(job, run.profile)


@for_each(STUBS)
def test_a_plt_stub_has_its_name_and_its_callers(run, job):
    stub = thread(run, "stub")
    assert_chain(job, stub, CPU, "getppid@plt", f"getppid@plt < call_through_stub < {THREAD}")
    assert stub.share(CPU, "getppid@plt") > 0.9, stub.describe(CPU)


@for_each(HAZARDS)
def test_a_host_does_what_it_would_alone(runs, run, job):
    assert (runs[bare(job)].status, runs[bare(job)].stdout) == (0, run.stdout)
    assert_sampled(run, HAZARDS[job])


def test_enabling_does_not_wait_for_the_loaders_lock(runs):
    assert runs[LOADER_LOCK].status == 0, runs[LOADER_LOCK]
    assert_sampled(runs[LOADER_LOCK])

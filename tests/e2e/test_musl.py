"""Apps that are built for musl link librumprof. `make test-musl` has all the hazards."""

import json

import pytest

from support import musl, pprof, sdk
from support.pprof import CPU, WALL
from support.sandbox import NOBODY
from support.sdk import under
from support.waits import HOLDER, longest_waits, main_thread_id

every_linking = pytest.mark.parametrize("linking", musl.LINKINGS)


@every_linking
def test_stacks_reach_their_roots(user_sandbox, linking):
    _, profile = musl.record(user_sandbox, musl.app("musl/threads.c", linking), "work_everywhere")
    sampled = profile.where(lambda sample: not sample.stack[0].startswith("["))
    rooted = sampled.where(lambda sample: not sample.stack[-1].startswith("["))
    # Of the work, a third is in a signal handler, and most of the rest in the vDSO.
    assert rooted.total(CPU) > 0.85 * sampled.total(CPU), profile.describe(CPU)
    assert under(rooted, "in_thread").total(CPU, "work_in_handler") > 0
    assert rooted.total(WALL, "in_c11_thread") > 0
    assert under(rooted, "main").total(CPU, "clock_gettime") > 0


@every_linking
@pytest.mark.parametrize("scenario", ["main_exits_first", "main_exits_alone"])
def test_the_hosts_last_thread_ends_it_with_all_its_output(user_sandbox, linking, scenario):
    result, profile = musl.record(user_sandbox, musl.app("hazards/processes.c", linking), scenario)
    assert result.stdout.startswith("buffered\n") and result.stdout.endswith("from atexit\n")
    assert profile.total(CPU, "work") > 0
    assert profile.label_values("thread name") == {"processes"} and profile.notes == []


def test_a_last_thread_that_bypasses_exit_still_ends_the_host(user_sandbox):
    app = musl.app("musl/threads.c")
    result, profile = musl.record(user_sandbox, app, "bypass_exit")
    assert result.stdout == user_sandbox.run(musl.build("musl/threads.c"), "bypass_exit").stdout
    assert profile.total(CPU, "work") > 0


@pytest.mark.root
def test_the_samplers_thread_drops_root_with_the_host(sandbox):
    result = sandbox.run(musl.app("musl/threads.c", "static"), "drop_root",
                         env={"RUMPROF_SPOOL": sandbox.spool})
    assert result.stdout == 2 * ("Uid:" + 4 * f"\t{NOBODY}" + "\n") + "finished\n"


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_a_holder_is_named_only_where_musl_records_one(user_sandbox, linking):
    app = musl.app("musl/locks.c", linking)
    _, profile = musl.record(user_sandbox, app, "wait_in_each", hz=101)
    held = dict.fromkeys(["recursive", "checking", "robust", "inheriting"],
                         ("lock", main_thread_id(profile)))
    unheld = dict.fromkeys(["normal", "shared", "reader"], ("lock", None)) | dict.fromkeys(
        ["semaphore", "condition", "joiner"], ("condition", None))
    assert longest_waits(profile).items() >= (held | unheld).items(), profile.describe()
    assert profile.where(lambda sample: HOLDER in sample.labels).label_values(
        "thread name") == set(held)
    assert profile.total(WALL, "lock_mutex") > 0


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_the_light_service_hands_over_a_profile_that_can_be_named(user_sandbox, linking):
    user_sandbox.copy(musl.LIBRARIES / "librumprof.so.1")
    app = user_sandbox.copy(musl.app("musl/uploader.c", linking, *musl.SERVICE, "-Wl,--build-id"))
    result = user_sandbox.run(app, "upload", "light.pprof",
                              env={"RUMPROF_SPOOL": user_sandbox.spool, "RUMPROF_HZ": 1000})
    assert result.returncode == 0 and not sdk.recordings(user_sandbox), result.stderr
    assert "service:uploader" in json.loads(result.stdout.splitlines()[0])["tags_profiler"]
    for command in ["validate", "light.pprof"], ["symbolize", "light.pprof", "-o", "named.pprof"]:
        result = user_sandbox.rumprof(*command)
        assert result.returncode == 0, result.stdout + result.stderr
    assert under(pprof.read(user_sandbox.folder / "named.pprof"), "main").total(CPU, "work") > 0

"""A perf map names generated code wherever its host keeps it, and only that host's code."""

import pytest

from support import hazards, hosts, stepping
from support.chains import MAIN, matching
from support.pprof import CPU
from support.service import in_namespaces
from support.stepping import in_each_way, run, with_stub_and_preloaded

# This hides the spool too, so it comes after some work, when a sampler inside has opened that.
OWN_TMP = ["mount", "/tmp"]


def assert_generated_is(profile, name):
    named = matching(profile, f"{name} < {MAIN}").total(CPU)
    others = profile.where(lambda sample: sample.frames[0].address and not sample.frames[0].mapping)
    assert named > 0 and named >= 0.9 * others.total(CPU), profile.describe(CPU)


@with_stub_and_preloaded
@pytest.mark.parametrize("afterwards", [[], ["delete-map", "unmount", "/tmp"]],
                         ids=["left", "deleted-and-unmounted"])
def test_in_a_private_tmp_and_pid_namespace(host, afterwards):
    namespaces = in_namespaces(host.sandbox, "--pid", "--fork", "--mount-proc")
    program = host.sandbox.copy(stepping.program("names/work.c"))
    profile = run(host, *namespaces, program, "work", *OWN_TMP, "generate", "name", "compiled",
                  "run-generated", *afterwards)
    assert_generated_is(profile, "compiled")


def test_written_at_exit_in_a_private_tmp(user_sandbox):
    """As by Java's -XX:+DumpPerfMapAtExit."""
    profile = run(hazards.Host(user_sandbox, hosts.OUTSIDE), *in_namespaces(user_sandbox),
                  user_sandbox.copy(stepping.program()), *OWN_TMP, "generate", "run-generated",
                  "name", "compiled")
    assert_generated_is(profile, "compiled")


@in_each_way
def test_deleted_from_the_shared_tmp(host):
    profile = run(host, stepping.program(), "generate", "name", "compiled", "run-generated",
                  "delete-map")
    assert_generated_is(profile, "compiled")


@with_stub_and_preloaded
@pytest.mark.parametrize("appends", [False, True], ids=["untouched", "appended-to"])
def test_left_by_an_earlier_process_with_the_same_id(host, appends):
    """The host is process 1 of a namespace, with a /tmp in which that one left a map."""
    box = host.sandbox
    own_tmp = box.folder / "own-tmp"
    own_tmp.mkdir()
    own_tmp.chmod(0o777)
    assert box.run("sh", "-ec", "echo 0 ffffffffffffffff stale >$0; touch -d '1 hour ago' $0",
                   own_tmp / "perf-1.map").returncode == 0
    program = box.copy(stepping.program())
    # The sandbox keeps its path.
    script = ('mkdir own-tmp/$1; mount --bind "$PWD" own-tmp/$1; mount --rbind own-tmp /tmp; '
              'shift; exec unshare --pid --fork --mount-proc "$@"')
    steps = ["generate", "run-generated", *["generate", "name", "other"] * appends]
    profile = run(host, *in_namespaces(box), "sh", "-ec", script, "sh", box.folder.name, program,
                  *steps)
    assert_generated_is(profile, r"\[generated code\]")

"""Names come from the file that ran, whatever becomes of its path, and `umount` still works."""

import os
import subprocess

import pytest

from support import attaching, hazards, hosts, stepping
from support.intake import Intake
from support.pprof import CPU
from support.sandbox import NOBODY, ROOT, USER, wait_until
from support.service import files, in_namespaces, serve_once
from support.stepping import (assert_named, in_each_way, leaves_in, library, run,
                              with_stub_and_preloaded)

OTHER_CODE = "-Dcrunch=impost"  # as long a name, so that the file's first bytes stay the same
NO_ID = "-Wl,--build-id=none"


@in_each_way
def test_libraries_that_go_just_before_the_end(host):
    box = host.sandbox
    library(box, "linked", folder="one")
    library(box, "linked", OTHER_CODE, folder="two")
    (box.folder / "current").symlink_to("one")
    (box.folder / "next").symlink_to("two")
    library(box, "relative")
    loaded = [library(box, "deleted"), library(box, "replaced"), library(box, "plain", NO_ID),
              box.folder / "current/linked", library(box, "moved", folder="old"), "lib/relative"]
    profile = run(
        host, stepping.program(), *[word for path in loaded for word in ("load", path)],
        "load-from-memory", library(box, "packed"), "chdir", "one", "work", "chdir", "..",
        "delete", "lib/deleted", "delete", "lib/relative", "rename", "next", "current",
        "rename", library(box, "a", OTHER_CODE), "lib/replaced", "rename", "old", "new",
        "rename", library(box, "b", OTHER_CODE, NO_ID), "lib/plain")
    # The descriptors of a sampler inside end with its host.
    for name in "deleted", "replaced", "plain", "moved", "relative", "unpacked":
        assert_named(profile, name, has_lines=host.mode != hosts.UNWRAPPED)
    assert_named(profile, "linked")


@hazards.on((hosts.OUTSIDE, USER), (hosts.PERF, ROOT), *hazards.PERF, (hosts.UNWRAPPED, USER))
def test_libraries_that_go_before_their_first_sample(host):
    """The stub hands them over, and root can open them. Others have the exported names."""
    box = host.sandbox
    profile = run(host, stepping.program(),
                  "load", library(box, "deleted", "-Wl,--hash-style=sysv"), "delete", "lib/deleted",
                  "load", library(box, "plain", NO_ID),
                  "rename", library(box, "other", OTHER_CODE, NO_ID), "lib/plain",
                  "load", library(box, "stays"), "work")
    has_file = host.is_root or host.mode == hosts.OUTSIDE
    for name in "deleted", "plain":
        assert_named(profile, name, has_lines=has_file,
                     leaf="crunch" if has_file else rf"(?:crunch|{name}\+0x[0-9a-f]+)")


@in_each_way
def test_a_library_without_a_build_id_that_is_rebuilt_and_loaded_again(host):
    box = host.sandbox
    plugin = library(box, "plugin", NO_ID)
    profile = run(host, stepping.program(), "load", plugin, "work", "unload",
                  "rename", library(box, "next", OTHER_CODE, NO_ID, "-O0"), plugin,
                  "load", plugin, "work")
    assert {"crunch", "impost"} <= set(profile.functions()), profile.describe(CPU)


@with_stub_and_preloaded
@pytest.mark.parametrize("shares_mounts", [True, False], ids=["beside-rumprof", "on-its-own"])
def test_a_host_unmounts_a_library_that_it_has_unloaded(host, shares_mounts):
    box = host.sandbox
    plugin = box.folder / "mounted/plugin"
    plugin.parent.mkdir()
    steps = [box.copy(stepping.program()), "mount", "mounted",
             "copy", library(box, "plugin"), plugin, "load", plugin,
             "work", "work", "unload", "unmount", "mounted"]
    namespaces = in_namespaces(box)
    profile = (run(host, *steps, launcher=namespaces) if shares_mounts
               else run(host, *namespaces, *steps))
    assert_named(profile, "plugin", has_lines=False)


@with_stub_and_preloaded
def test_a_library_in_another_root(host):
    box = host.sandbox
    library(box, "jailed", folder="jail")
    profile = run(host, *in_namespaces(box), box.copy(stepping.program()), "chroot", "jail",
                  "load", "/jailed", "work", "work")
    assert_named(profile, "jailed", has_lines=host.mode == hosts.OUTSIDE)


def test_attaching_to_a_program_that_was_replaced(user_sandbox):
    attaching.need_perf(user_sandbox)
    program = user_sandbox.copy(stepping.program("names/work.c"))
    target = user_sandbox.start(program, "load", library(user_sandbox, "late"), "await-input",
                                "work", "work", "delete", "lib/late", stdin=subprocess.PIPE)
    assert target.stdout.readline() == "ready\n"
    library(user_sandbox, "steps", OTHER_CODE, folder="bin")
    rumprof = attaching.attach(user_sandbox, "--hz", "500", target.pid)
    target.communicate("\n")
    profile, _ = attaching.detach(user_sandbox, rumprof, None)
    assert_named(profile, "steps")
    assert_named(profile, "late")


def export_later(sandbox, *command, meanwhile=lambda: None):
    """The profiles of `run --exec`, from a service that comes when the observer has gone."""
    process = sandbox.start(sandbox.cli, "run", "--exec", "--cpu-time", "--spool", "spool",
                            *stepping.OPTIONS, *command, "await-input", stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    observer = attaching.observer_of(process.pid)
    process.communicate("\n")
    wait_until(lambda: attaching.has_ended(observer) and files(sandbox, "windows/*.window"))
    meanwhile()
    with Intake() as intake:
        assert serve_once(sandbox, intake.url).returncode == 0
    return max((request.profile for request in intake.requests), key=lambda one: one.total(CPU))


def test_a_service_that_comes_after_the_observer(sandbox):
    profile = export_later(sandbox, stepping.program(), "load", library(sandbox, "deleted"),
                           "load", library(sandbox, "stays"), "work", "delete", "lib/deleted")
    assert_named(profile, "deleted", has_lines=False)
    assert_named(profile, "stays")
    assert any("deleted was gone" in note and "no lines" in note for note in profile.notes)


@pytest.mark.root
def test_root_is_not_led_to_a_file_that_the_host_may_not_read(sandbox):
    one_id = "-Wl,--build-id=0x0123456789abcdef"
    sandbox.folder.chmod(0o755)
    secret = library(sandbox, "secret", OTHER_CODE, one_id, folder="private")
    secret.parent.chmod(0o700)
    swapped = library(sandbox, "swapped", one_id)

    def swap():
        swapped.unlink()
        os.symlink(secret, swapped)

    profile = export_later(sandbox, sandbox.copy(stepping.program()), "become", NOBODY,
                           "load", swapped, "load", library(sandbox, "stays"), "work",
                           meanwhile=swap)
    assert_named(profile, "stays")
    assert leaves_in(profile, "swapped").samples and "impost" not in profile.functions()

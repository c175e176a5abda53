"""Stacks through libraries that come and go, or that say little about their frames."""

import pytest

from support import hosts, programs
from support.chains import MAIN, SPIN, assert_chain, assert_wait
from support.modes import build
from support.pprof import CPU

CALLERS = f"plugin_work < plugin_entry < use_library < {MAIN}"
WRAPPED = [hosts.OUTSIDE, hosts.PRELOADED]


def plugin(*flags, name="plugin.so"):
    return build("plugin.c", "-shared", "-fPIC", *flags, name=name)


def assert_chains(mode, profile, callers):
    own = profile.where(lambda sample: sample.stack[0] == "plugin_work")
    assert_chain(mode, own, CPU, "plugin_work", callers)
    assert_chain(mode, profile, CPU, "spin", f"{SPIN} < called_back < {callers}")
    assert_wait(mode, profile, "sleep_until", f"nap < called_back < {callers}")


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_library_from_a_relative_path_with_spaces(modes, linker):
    library = plugin(f"-fuse-ld={linker}", name="my plugin (1).so")
    for sandbox in modes.sandboxes.values():
        sandbox.copy(library, "two  spaces")
    for mode, run in modes.run(build("libraries.c"), f"two  spaces/{library.name}").items():
        assert_chains(mode, run.profile, CALLERS)
        path = modes.sandboxes[mode].folder / "two  spaces" / library.name
        assert str(path) in [mapping.file for mapping in run.profile.mappings]


def test_many_libraries_from_relative_paths_are_named_without_reading_maps_for_each(user_sandbox):
    """`maps` has some 500 bytes for each library, so reading it for each would take megabytes."""
    count, library = 200, plugin().read_bytes()
    (user_sandbox.folder / "many").mkdir()
    for number in range(count):
        (user_sandbox.folder / f"many/{number}.so").write_bytes(library)
    run = hosts.run(user_sandbox, hosts.UNWRAPPED, programs.build("hazards/many_libraries.c"),
                    "many", count, options=["--hz", "250"])
    paths = {mapping.file for mapping in run.profile.mappings if "many/" in mapping.file}
    assert paths and all(path.startswith(f"{user_sandbox.folder}/many/") for path in paths)
    assert int(run.stdout) < 500_000


@pytest.mark.parametrize("pointers", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("flags", [["-Wl,--no-eh-frame-hdr"], programs.NO_TABLES,
                                   [*programs.NO_TABLES, "-g0"]],
                         ids=["no header", "only .debug_frame", "no tables"])
def test_a_library_without_loaded_unwind_tables_keeps_its_callers(modes, flags, pointers):
    for mode, run in modes.run(build("libraries.c", pointers), plugin(*flags, pointers)).items():
        assert_chains(mode, run.profile, CALLERS)


@pytest.mark.parametrize("mode", WRAPPED)
def test_a_library_without_a_build_id_is_not_taken_for_its_successor(sandbox, mode):
    """The paths are long and unlike in length, so that freed memory keeps the end of each."""
    first, second = (
        sandbox.copy(plugin(f"-DWORK=work_{x}", "-Wl,--build-id=none", name=f"{x}.so"), x * length)
        for x, length in (("a", 100), ("b", 200)))
    profile = hosts.run(sandbox, mode, build("libraries.c"), first, second, 300).profile
    for caller, own, other in ("use_first", "a", "b"), ("use_second", "b", "a"):
        under = profile.where(lambda sample: caller in sample.stack)
        assert under.total(CPU, f"work_{own}") > 0 == under.total(CPU, f"work_{other}"), (
            profile.describe(CPU))


@pytest.mark.parametrize("mode", WRAPPED)
def test_a_call_that_was_sampled_while_it_was_being_bound_keeps_its_callers(sandbox, mode):
    library = programs.build("accuracy/lazy.c", "-shared", "-fPIC", "-DLIBRARY", name="liblazy.so")
    program = programs.build("accuracy/lazy.c", "-Wl,-z,lazy", library)
    profile = hosts.run(sandbox, mode, program).profile
    assert profile.where(lambda sample: {"spin", "main"} <= set(sample.stack)).samples
    assert_wait(mode, profile.where(lambda sample: "nap" in sample.stack),
                "sleep_until", f"nap < chosen < {MAIN}")

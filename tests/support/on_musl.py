"""A pytest plugin for `make test-musl`. It builds the hosts for musl, and keeps the tests' runs
that have the sampler inside, which then is musl's too.

`rumprof run` is built for glibc, and so are the programs that start some hosts. So a static
launcher preloads from a folder named $LIB, which glibc's loader expands and musl's does not.
"""

import fnmatch
import pathlib
import platform

import pytest

from support import chains, hosts, modes, musl, programs
from support.sandbox import Sandbox

AS_ON_ALPINE = ["-Wl,--build-id,--eh-frame-hdr"]
HOSTS = ("hazards/", "accuracy/", "shapes.c")
# Each is a pattern for a test's name, and why musl has no such run.
LEFT_OUT = {
    "test_preloaded_jemalloc*": "Debian has it only for glibc",
    "test_address_sanitizer*": "likewise",
    "test_*_static_tls*": "musl loads no plugin that needs any",
    "test_numbers_have_a_point_in_a_decimal_comma_locale*": "musl has no decimal comma",
    "test_a_sampler_inside_that_is_switched_off*": "it counts on a timer for a C11 thread",
    "test_enabling_does_not_wait_for_the_loaders_lock": "musl runs its callbacks without that",
    "test_no_time_goes_to_the_library_that_had_the_address*": "musl unloads no library",
    "test_threads_that_are_older_than_the_sampler*": "time before the constructor is left out",
    "test_a_convoy_names_its_holder*": "a plain mutex records no owner",
    "test_each_holder_held_the_lock_at_that_look*": "likewise",
}

build_for_glibc, start_command = programs.build, Sandbox.start


def like_glibc():
    return build_for_glibc("musl/like_glibc.c", "-shared", "-fPIC", "-Wl,-soname,liblike.so",
                           name="liblike.so", compiler=musl.CC)


def build(source, *flags, **options):
    if not source.startswith(HOSTS):
        return build_for_glibc(source, *flags, **options)
    flags = [flag for flag in flags if flag not in ("hazards/exceptions.cc", "-lstdc++")]
    return build_for_glibc(source, *flags, *musl.HEADERS, *AS_ON_ALPINE, "-w", like_glibc(),
                           **options | {"compiler": musl.CC})


def place_libraries(sandbox, mode):
    """Returns the folder to preload from. libfirst.so matters only under musl."""
    folder, preload = pathlib.Path(f"preload-{mode}"), sandbox.preload.name
    if not (sandbox.folder / folder).exists():
        for_glibc = folder / "lib" / f"{platform.machine()}-linux-gnu"
        (sandbox.folder / for_glibc).mkdir(parents=True)
        for name in preload, "librumprof.so.1":
            sandbox.copy(hosts.products(sandbox, mode) / name, for_glibc)
        sandbox.copy(build_for_glibc("hazards/plugin.c", "-shared", "-fPIC", name="libfirst.so"),
                     for_glibc)
        sandbox.copy(musl.LIBRARIES / "librumprof.so.1", folder / "$LIB")
        sandbox.copy(musl.LIBRARIES / preload if mode == hosts.PRELOADED else build_for_glibc(
            "unwrapped.c", "-shared", "-fPIC", *musl.LINKINGS["shared"], name=preload,
            compiler=musl.CC), folder / "$LIB")
        (sandbox.folder / folder / "$LIB/libfirst.so").symlink_to("../../musl/liblike.so")
    return sandbox.folder / folder / "$LIB"


def launcher(sandbox, command):
    """The service takes the command's name. Unreadable, it draws no warning that it is static."""
    path = sandbox.folder / "launch" / pathlib.Path(command).name
    if not path.exists():
        sandbox.copy(build_for_glibc("musl/launch.c", "-static", compiler=musl.CC, name=path.name),
                     path.parent).chmod(0o111)
    return path


def start(sandbox, *command, env=None, **options):
    def mode_of(product):
        return hosts.UNWRAPPED if product.parent.name == hosts.UNWRAPPED else hosts.PRELOADED

    if not (sandbox.folder / "musl").exists():
        sandbox.copy(like_glibc(), "musl")
    command = [place_libraries(sandbox, mode_of(word)) / word.name
               if getattr(word, "name", None) == sandbox.preload.name else word for word in command]
    if "inside" in command:
        folder = place_libraries(sandbox, mode_of(command[command.index("run") - 1]))
        at = command.index("--") + 1
        command[at:at] = [launcher(sandbox, command[at]),
                          f"{folder}/libfirst.so:{folder}/{sandbox.preload.name}"]
    env = {"LD_LIBRARY_PATH": sandbox.folder / "musl"} | (env or {})
    return start_command(sandbox, *command, env=env, **options)


def as_user_inside(*names):
    return [modes.Mode(name, modes.USER) for name in (hosts.BARE, *names) if name != hosts.OUTSIDE]


def pytest_load_initial_conftests():
    programs.build, Sandbox.start, modes.as_user = build, start, as_user_inside
    chains.LIBC, chains.MAIN, chains.THREAD = "/ld-musl-", "main < @libc", "@libc"


def is_wanted(item):
    given = item.callspec.params if hasattr(item, "callspec") else {}
    mode = given["host"][0] if "host" in given else given.get("mode")
    is_inside = mode in hosts.INSIDE or given.get("modes") == "user" or (
        mode is None and item.path.name.startswith(("test_hazards_", "test_musl_")))
    return is_inside and not any(fnmatch.fnmatchcase(item.name, each) for each in LEFT_OUT)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)

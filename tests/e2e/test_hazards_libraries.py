"""rumprof gets along with the dynamic loader and with the host's other libraries."""

import re
import shutil
import subprocess

import pytest

from support import hosts, modes, programs
from support.hazards import (EVERY_HOST, OUTSIDE, PERF, SHORT_WINDOWS, Host, assert_sampled, build,
                             on)
from support.pprof import WALL
from support.sandbox import FILTERED, USER
from support.steady import assert_exact_totals, run_steady


def place_loader(sandbox):
    """The host, with its plugins in a folder that only its RUNPATH names."""
    loader = sandbox.copy(build("loader.c", "hazards/exceptions.cc", "-lstdc++",
                                "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins"))
    plugin = sandbox.copy(build("plugin.c", "-shared", "-fPIC", name="libplugin.so"), "bin/plugins")
    shutil.copy(plugin, plugin.with_name("libother.so"))
    greedy = build("plugin.c", "-shared", "-fPIC", "-DSTATIC_TLS")
    for index in range(64):
        shutil.copy(greedy, plugin.with_name(f"libtls{index}.so"))
    return f"./{loader.relative_to(sandbox.folder)}"


def run_loading_sdk(sandbox, *command, **options):
    """Nothing is preloaded into the host. It is given the library to load as its last argument."""
    library = hosts.products(sandbox, hosts.UNWRAPPED) / sandbox.preload.name
    return Host(sandbox, hosts.PRELOADED).profiled(
        "env", "-u", "LD_PRELOAD", "DD_PROFILING_ENABLED=true", *command, library, **options)


@on(*EVERY_HOST, *PERF)
def test_threads_in_the_allocator_loader_and_unwinder(host):
    host.same(place_loader(host.sandbox), "contend", sampled="hold_every_lock")


def test_a_plugin_is_found_through_origin(host):
    host.same(place_loader(host.sandbox), "find_through_runpath", sampled="plugin_call")


def test_as_many_static_tls_plugins_fit(host):
    host.same(place_loader(host.sandbox), "tls_alone")


@pytest.mark.parametrize("scenario", ["tls_before_sdk", "tls_after_sdk"])
def test_loading_the_sdk_needs_no_static_tls(user_sandbox, scenario):
    loader = place_loader(user_sandbox)
    run = run_loading_sdk(user_sandbox, loader, scenario)
    assert run.stdout == hosts.run(user_sandbox, hosts.BARE, loader, "tls_alone").stdout
    assert_sampled(run)


def test_unloading_the_sdk_keeps_status_output_and_window(user_sandbox):
    run = run_loading_sdk(user_sandbox, place_loader(user_sandbox), "unload_sdk", status=7)
    assert run.stdout == "buffered\nbuffered again\n"
    assert_sampled(run)


@on(*OUTSIDE)
def test_the_time_of_a_librarys_constructor_is_in_the_profile(host):
    library = modes.build("steady.c", "-shared", "-fPIC", "-DLIBRARY", name="libslow.so")
    host.sandbox.copy(library)
    program = host.sandbox.copy(build("processes.c", f"-L{library.parent}", "-Wl,--no-as-needed",
                                      "-lslow", "-Wl,-rpath,$ORIGIN"))
    run = run_steady(host, f"bin/{program.name}", "do_nothing")
    assert_exact_totals(host, run)
    constructor = run.profile.where(lambda sample: "construct" in sample.stack)
    assert constructor.total(WALL, "nap") > 0, run.profile.describe()
    assert_sampled(run, "spin")


@on((hosts.OUTSIDE, USER))
@pytest.mark.parametrize("function", ["pthread_key_create", "dl_iterate_phdr"])
def test_a_wrapper_of_libc_is_not_called_before_its_constructor(host, function):
    shim = build("shim.c", "-shared", "-fPIC", f'-DWRAPPED="{function}"', name="libshim.so")
    host.sandbox.copy(shim)
    program = build("shim.c", f"-L{shim.parent}", "-Wl,--no-as-needed", "-lshim",
                    "-Wl,-rpath,$ORIGIN")
    assert_sampled(host.profiled(host.sandbox.copy(program), "work"))


@on((hosts.OUTSIDE, FILTERED))
def test_a_librarys_constructor_has_running_stacks_under_musl(host):
    library = modes.build("steady.c", "-shared", "-fPIC", "-DLIBRARY", name="libslow.so",
                          compiler="musl-gcc")
    host.sandbox.copy(library)
    program = modes.build("steady.c", "-Wl,--no-as-needed", f"-L{library.parent}", "-lslow",
                          "-Wl,-rpath,$ORIGIN", compiler="musl-gcc")
    assert_sampled(host.profiled(host.sandbox.copy(program)), "construct")


def test_enabling_does_not_wait_for_the_loaders_lock(sandbox):
    program = build("loader_lock.c", "-rdynamic", f"-L{programs.BUILD}", "-lrumprof",
                    f"-Wl,-rpath,{programs.BUILD}")
    run = hosts.run(sandbox, hosts.BARE, program, "enable_under_the_lock",
                    env={"RUMPROF_SPOOL": sandbox.spool})
    assert run.stdout == "finished\n" and list((sandbox.spool / "windows").iterdir())


def test_preloaded_jemalloc(host):
    run = host.same(build("surroundings.c"), "show_allocator",
                    env={"LD_PRELOAD": "libjemalloc.so.2"})
    assert "malloc from libjemalloc" in run.stdout


def test_address_sanitizer(host):
    run = host.same(build("surroundings.c", "-fsanitize=address"), "show_allocator")
    assert "malloc from libasan" in run.stdout and "Sanitizer" not in run.stderr


def test_a_hosts_own_deflate_curl_and_ssl_are_never_called(host):
    host.same(build("surroundings.c", "-rdynamic"), "let_windows_pass", options=SHORT_WINDOWS)


@pytest.mark.parametrize("library", ["librumprof.so", "librumprof-preload.so"])
def test_the_libraries_need_and_export_nothing_of_the_service(library):
    def readelf(option):
        return subprocess.check_output(["readelf", "-W", option, programs.BUILD / library],
                                       text=True)

    needed = set(re.findall(r"\(NEEDED\).*\[([a-z]+)", readelf("--dynamic")))
    assert "libc" in needed and needed <= {"libc", "ld", "librumprof"}
    symbols = readelf("--dyn-syms")
    assert "rumprof_" in symbols
    assert not re.findall(r" (?:deflate|inflate|crc32|curl_|SSL_|rp_)\w*", symbols)

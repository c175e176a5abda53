"""Every way to get the libraries into a program, and what they export."""

import errno
import re

import pytest

from support import pprof, sdk
from support.installing import install
from support.intake import Intake
from support.programs import BUILD, ROOT, SOURCES
from support.sandbox import Sandbox, wait_until
from support.sdk import CONTINUOUS, LAUNCH, ON, PICKED, App, deliver, holding, under

PRELOAD = ["-Wl,--no-as-needed", "-lrumprof-preload", "-lrumprof"]
ALIASES = {"__ppoll_chk", "__sysv_signal"}  # what `signal` becomes in strict ISO C
SETUID_FAMILY = {f"set{kind}{who}id" for kind in ("", "e", "re", "res") for who in "ug"} | {
    "initgroups"}


@pytest.fixture(scope="module")
def prefix():
    with Sandbox() as box:
        yield install(box, box.folder / "usr")


def exported(sandbox, library):
    lines = sandbox.run("nm", "-D", "--defined-only", BUILD / library).stdout.splitlines()
    return {name for _, kind, name in map(str.split, lines) if kind != "A"}


def declared(header):
    text = (ROOT / "sdk/include" / header).read_text()
    return set(re.findall(r"^(?:int |const char \*)(rumprof_\w+)\(", text, re.M))


def test_the_libraries_export_their_headers_functions_with_versions(sandbox):
    assert exported(sandbox, "librumprof.so") == {
        "rumprof_preload_interface@@RUMPROF_PRIVATE",
        *(f"{name}@@RUMPROF_1" for name in declared("rumprof.h"))}
    assert exported(sandbox, "librumprof-service.so") == {
        f"{name}@@RUMPROF_SERVICE_1" for name in declared("rumprof_service.h")}


def test_the_preload_library_exports_its_documented_wrappers(sandbox):
    text = (ROOT / "docs/internals/sampler.md").read_text()
    table = text.partition("wraps these, and nothing else:\n\n")[2].partition("\n\n")[0]
    calls = "".join(row.split("|")[1] for row in table.splitlines())
    assert exported(sandbox, "librumprof-preload.so") == {
        "rumprof_preload_is_loaded", *re.findall(r"`(\w+)`", calls), *SETUID_FAMILY, *ALIASES}


@pytest.mark.parametrize("compiler", ["gcc -std=gnu99", "g++ -std=c++11 -x c++"])
@pytest.mark.parametrize("is_static", [False, True], ids=["shared", "static"])
def test_an_app_builds_against_the_installed_files(sandbox, prefix, compiler, is_static):
    query = sandbox.run("pkg-config", *["--static"] * is_static, "--cflags", "--libs", "rumprof",
                        "rumprof-service", env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"})
    archives = ["-Wl,--as-needed", "-l:librumprof.a", "-l:librumprof-service.a"] * is_static
    result = sandbox.run(*compiler.split(), "-Wall", "-Wextra", "-pedantic", "-Werror",
                         SOURCES / "sdk/minimal.c", *archives, *query.stdout.split(), "-o", "app")
    assert result.returncode == 0, query.stderr + result.stderr
    loader = {} if is_static else {"LD_LIBRARY_PATH": prefix / "lib"}
    with Intake() as intake:
        result = sandbox.run("./app", env={"RUMPROF_ENDPOINT": intake.url} | loader)
        assert (result.returncode, result.stderr) == (0, "")
        (upload,) = intake.accepted
    resting = upload.profile.where(lambda sample: {"rest", "rest()"} & set(sample.stack))
    assert resting.label_values("trace endpoint") == {"Home"}


def test_the_library_is_loaded_with_dlopen_and_survives_dlclose(sandbox):
    result = sandbox.run(sdk.build("sdk/loader.c"), BUILD / "librumprof.so",
                         env={"RUMPROF_SPOOL": sandbox.spool})
    assert (result.returncode, result.stderr) == (0, "")
    (upload,) = deliver(sandbox)
    for function in "before_dlclose", "after_dlclose":
        assert under(upload.profile, function).label_values("loaded") == {"late"}


def test_a_second_copy_stays_inert(sandbox):
    app = App(sandbox).enable(app_launch_sample_rate=100).work()
    timer_count = wait_until(lambda: app.timer_count)
    copy = sandbox.copy(BUILD / "librumprof.so")
    assert app.call("enable_other_copy", copy) == -errno.EBUSY
    assert app.work("compute_b").timer_count == timer_count
    app.exit()
    (upload,) = deliver(sandbox)
    assert {"compute_a", "compute_b"} <= upload.profile.functions()
    assert App(sandbox).state == LAUNCH


def test_an_app_that_links_the_preload_library_stays_in_charge(sandbox):
    first = App(sandbox, sdk.script(*PRELOAD)).work("compute_b")
    assert (first.state, first.timer_count) == (sdk.DISABLED, 0)
    first.enable(record_cpu_time=ON, app_launch_sample_rate=100)
    first.do("thread", "job", "brief", "compute_a", 1).exit()
    (upload,) = deliver(sandbox)
    threads = upload.profile.by_label(pprof.CPU, "thread id")
    (brief,) = set(threads) - {first.process.pid, None}
    assert threads[brief] >= 10**6 and not holding([upload], "compute_b")
    assert App(sandbox, sdk.script(*PRELOAD)).state == LAUNCH


def test_an_sdk_app_under_rumprof_run_is_profiled_with_its_context(sandbox):
    output = sandbox.folder / "profile.pprof"
    app = App(sandbox, sandbox.cli, "run", "-o", output, "--", sdk.script())
    assert (app.try_enable(), app.state) == (-errno.EALREADY, CONTINUOUS)
    app.session(PICKED).do("view", "home", "Home").work().exit()
    work = under(pprof.read(output), "compute_a")
    assert (work.label_values("rum.session_id"), work.label_values("rum.view_id")) == (
        {PICKED}, {"home"})

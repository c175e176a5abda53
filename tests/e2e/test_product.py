"""The build's products as a newcomer meets them: help, the demo, the libraries, the set-up."""

import re
import shutil
import signal

import pytest

from support import pprof
from support.programs import BUILD, ROOT


@pytest.mark.parametrize("library, others", [("librumprof.so", set()),
                                             ("librumprof-preload.so", {"librumprof"})])
def test_a_host_loads_only_libc(sandbox, library, others):
    needed = set(re.findall(r"^\s*(lib\S*?)\.so", sandbox.run("ldd", BUILD / library).stdout, re.M))
    assert needed == {"libc"} | others


def test_the_library_that_an_app_ships_is_under_300_kb(sandbox):
    sandbox.run("strip", "-o", "stripped.so", BUILD / "librumprof.so")
    assert 0 < (sandbox.folder / "stripped.so").stat().st_size < 300_000


def test_the_demo_tells_waiting_from_computing(sandbox):
    result = sandbox.rumprof("demo", "-o", "demo.pprof", env={"RUMPROF_HZ": "not the demo's"})
    assert result.returncode == 0, result.stderr
    assert int(re.search(r"received (\d+) profiles", result.stdout)[1]) >= 3
    rows = re.findall(r"^  (\w+) .*? (\d+) ms .*? (\d+) ms", result.stdout, re.M)
    times = {function: (int(wall), int(cpu)) for function, wall, cpu in rows}
    profile = pprof.read(sandbox.folder / "demo.pprof")
    for function in "fetch_feed", "parse_feed", "lay_out_views", "decode_image", "update_cache":
        assert times[function] == pytest.approx(
            [profile.total(kind, function) / 1e6 for kind in (pprof.WALL, pprof.CPU)], abs=1)
    for function in "fetch_feed", "update_cache":
        assert times[function][0] > 5 * times[function][1]
    assert "computes most in decode_image" in result.stdout, result.stdout
    assert re.search(r"view Feed\n  fetch_feed .*view Photo\n  decode_image ", result.stdout, re.S)
    hang = "\n".join(sandbox.rumprof("why", "demo.pprof", "--event", "hang").stdout.splitlines())
    assert f"\n\n{hang}\n\n" in result.stdout and hang.startswith("The main thread hung for ")
    assert re.search(r"for a lock in update_cache\.\n.*cache-writer held it.* in compress_cache",
                     hang), hang
    page = sandbox.folder / "rumprof-demo.html"
    assert result.stdout.endswith(f"  {page}\n") and "compress_cache" in page.read_text()
    assert list(sandbox.tmp.iterdir()) == list(sandbox.home.iterdir()) == []


def test_an_interrupted_demo_cleans_up(sandbox):
    process = sandbox.start(sandbox.cli, "demo")
    assert "profiling a small app" in process.stderr.readline()
    process.terminate()
    assert process.wait(20) == -signal.SIGTERM
    assert list(sandbox.tmp.iterdir()) == []


@pytest.mark.parametrize("command", ["run", "demo", "top", "why", "intake"])
def test_every_command_is_listed_and_has_help(sandbox, command):
    assert f"\n  {command} " in sandbox.rumprof("--help").stdout
    result = sandbox.rumprof(command, "--help")
    assert result.returncode == 0 and result.stdout.startswith(f"Usage: rumprof {command}")
    assert sandbox.rumprof("help", command).stdout == result.stdout


def test_the_manual_has_every_option_and_variable_of_run(sandbox):
    names = re.findall(r"--[a-z]+[-a-z]*|(?:RUMPROF|DD)_\w+",
                       sandbox.rumprof("run", "--help").stdout.partition("Options, ")[2])
    manual = (ROOT / "docs/reference/run.md").read_text()
    assert names and [name for name in names if f"`{name}" not in manual] == []


@pytest.mark.parametrize("arguments, status", [([], 2), (["frob"], 2), (["top"], 2),
                                               (["demo", "extra"], 2), (["run"], 125)])
def test_wrong_usage(sandbox, arguments, status):
    result = sandbox.rumprof(*arguments)
    assert (result.returncode, result.stdout) == (status, "") and "--help" in result.stderr


def test_plain_make_names_a_missing_library_and_its_cure(sandbox):
    result = sandbox.run("make", "-C", ROOT, f"BUILD={sandbox.folder}/build",
                         env={"PKG_CONFIG_LIBDIR": sandbox.tmp})
    assert result.returncode != 0
    assert "libplist-2.0" in result.stderr and "tools/setup.sh build" in result.stderr


def test_on_another_system_the_set_up_only_lists_packages(sandbox):
    for tool in "sed", "tr":
        (sandbox.tmp / tool).symlink_to(shutil.which(tool))
    result = sandbox.run(ROOT / "tools/setup.sh", "build", env={"PATH": sandbox.tmp})
    assert result.returncode == 0
    assert "nothing is installed" in result.stderr and "libplist-dev" in result.stderr


def test_the_set_up_installs_only_what_is_missing_and_leaves_no_service(user_sandbox):
    """Every change to the system goes through sudo, which here only writes it down."""
    mocks = {"sudo": 'echo "$*" >>log; [ "$1" != tee ] || cat >/dev/null', "apt-get": "exit 1",
             "systemctl": "exit 1", "dpkg-query": "cat packages"}
    for name, script in mocks.items():
        (user_sandbox.tmp / name).write_text(f"#!/bin/sh\n{script}\n")
        (user_sandbox.tmp / name).chmod(0o755)
    packages, log = user_sandbox.folder / "packages", user_sandbox.folder / "log"
    packages.write_text("installed golang-go \nconfig-files redis-server \n"
                        "installed renamed other (= 1), libgoogle-perftools4 (= 2)\n")
    command = [user_sandbox.copy(ROOT / "tools/setup.sh"), "peers"]
    variables = {"PATH": f"{user_sandbox.tmp}:/usr/bin:/bin"}
    result = user_sandbox.run(*command, env=variables)
    assert result.returncode == 0, result.stderr
    named = re.search("Installing with apt-get: (.*)", result.stderr)[1]
    assert "redis-server" in named and "golang-go" not in named and "perftools" not in named
    assert f" install {named}\nsystemctl disable redis-server\n" in log.read_text()

    log.unlink()
    packages.write_text(packages.read_text() + f"installed {named}\n")
    result = user_sandbox.run(*command, env=variables)
    assert (result.returncode, result.stderr) == (0, "") and not log.exists()

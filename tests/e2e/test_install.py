"""What `make install` leaves, wherever it is told to. tests/packages starts from the sources."""

import re

import pytest

from support.installing import install, try_make
from support.programs import BUILD, ROOT, SOURCES


def files_under(folder):
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())


def test_uninstall_removes_all_that_was_installed_and_nothing_else(sandbox):
    places = {"PREFIX": "/opt", "LIBDIR": "/opt/lib/cpu", "DESTDIR": sandbox.folder / "stage"}
    others = [places["DESTDIR"] / "opt" / name for name in ("bin/a", "share/doc/rumprof/notes")]
    for path in others:
        path.parent.mkdir(parents=True)
        path.touch()
    for _ in range(2):
        assert try_make(sandbox, "install", **places).returncode == 0
    installed = files_under(places["DESTDIR"])
    assert {"rumprof", "librumprof.so.1", "rumprof.pc", "rumprof.1"} < {f.name for f in installed}
    for path in installed:
        assert path.exists() and path.resolve().is_relative_to(places["DESTDIR"])
        assert path.is_dir() or bytes(places["DESTDIR"]) not in path.read_bytes()
    for _ in range(2):
        assert try_make(sandbox, "uninstall", **places).returncode == 0
        assert files_under(places["DESTDIR"]) == others


@pytest.mark.parametrize("prefix", ["usr", "~/.local", "", "/a'b", "/a%b"])
def test_an_unusable_prefix_is_refused(sandbox, prefix):
    result = try_make(sandbox, "install", PREFIX=prefix, DESTDIR=f"{sandbox.tmp}/")
    assert result.returncode != 0 and f"PREFIX={prefix}: it must start with /" in result.stderr
    assert files_under(sandbox.tmp) == []


@pytest.mark.parametrize("libdir", ["lib", "lib64/cpu", "../elsewhere"])
def test_the_command_finds_its_parts_after_a_move(sandbox, libdir):
    install(sandbox, "/opt/a", LIBDIR=f"/opt/a/{libdir}", DESTDIR=sandbox.folder)
    sandbox.cli = (sandbox.folder / "opt").rename(sandbox.folder / "moved") / "a/bin/rumprof"
    profile, result = sandbox.profile("sh", "-c", "sleep 0.5; ps -o comm= --ppid $PPID")
    assert "clock_nanosleep" in profile.functions() and "signal-witness" in result.stdout


def test_pkg_config_gives_a_prefix_with_odd_characters(sandbox):
    prefix = install(sandbox, sandbox.folder / "R&D tools|é")
    result = sandbox.run("sh", "-c", 'eval cc "$0" "$(pkg-config --cflags --libs rumprof '
                         'rumprof-service)"', SOURCES / "sdk/minimal.c",
                         env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}, errors="replace")
    assert result.returncode == 0, result.stderr


def configure(sandbox, lines):
    prefix = install(sandbox, sandbox.folder / "my prefix")
    (sandbox.folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.19)\n{lines}\n")
    return sandbox.run("cmake", ".", f"-DCMAKE_PREFIX_PATH={prefix}")


@pytest.mark.parametrize("suffix, needed", [
    ("", ["librumprof.so.1", "librumprof-service.so.1"]), ("_static", [])])
def test_cmake_links_the_example(sandbox, suffix, needed):
    result = configure(sandbox, f"""project(app C)
        find_package(rumprof REQUIRED)
        find_package(rumprof REQUIRED)
        add_executable(app {ROOT}/examples/shop.c)
        target_link_libraries(app rumprof::rumprof{suffix} rumprof::service{suffix})""")
    assert result.returncode == 0, result.stderr
    result = sandbox.run("cmake", "--build", ".")
    assert result.returncode == 0, result.stderr
    assert re.findall(r"\[(librumprof.*)\]", sandbox.run("readelf", "-d", "app").stdout) == needed
    assert sandbox.run("./app").stderr.startswith("usage: shop")


@pytest.mark.parametrize("wanted, is_found", [
    ("0.0.1", True), ("{} EXACT", True), ("0.0.1...{}", True), ("0.0.1...<{}", False),
    ("0.0.1...0.0.2", False), ("0.0.1 EXACT", False), ("999", False)])
def test_cmake_takes_this_release_for_any_earlier_one(sandbox, wanted, is_found):
    wanted = wanted.format(sandbox.rumprof("--version").stdout.split()[1])
    result = configure(sandbox, f"project(app C)\nfind_package(rumprof {wanted} REQUIRED)")
    assert (result.returncode == 0) == is_found, result.stderr
    assert is_found or "requested version" in " ".join(result.stderr.split())


def test_the_man_page_has_all_that_the_help_has(sandbox):
    result = sandbox.run("groff", "-man", "-Tutf8", "-ww", "-P-cbou", BUILD / "rumprof.1")
    assert (result.returncode, result.stderr) == (0, "")
    page = " ".join(result.stdout.split())
    assert sandbox.rumprof("--version").stdout.strip() in page
    surface = (ROOT / "tests/compat/releases/0.1.0/surface.txt").read_text()
    commands = re.findall(r"^command rumprof (.+)", surface, re.M)
    assert len(commands) >= 18
    for command in commands:
        text = sandbox.rumprof(*command.split(), "--help").stdout
        usage = text.partition("\n")[0].removeprefix("Usage: ")
        assert usage.startswith(f"rumprof {command}")
        names = re.findall(r"--[-a-z]+|\b(?:RUMPROF|DD|profiling)_\w+", text)
        assert [each for each in [usage, *names] if each not in page] == []

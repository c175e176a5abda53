"""Each way to get rumprof gives one that an ordinary user can use, once the sources are gone."""

import hashlib
import os
import shutil
import subprocess

import pytest

from support.programs import BUILD, ROOT

BUILD_TIMEOUT = 900
JOBS = f"-j{os.cpu_count()}"


def succeed(sandbox, *command, **options):
    result = sandbox.run(*command, timeout=BUILD_TIMEOUT, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def tarball():
    version = subprocess.check_output([BUILD / "rumprof", "--version"], text=True).split()[1]
    return BUILD / f"rumprof-{version}.tar.gz"


def unpack(sandbox, tarball):
    succeed(sandbox, "tar", "-xf", tarball)
    return sandbox.folder / tarball.name.removesuffix(".tar.gz")


def use(sandbox, prefix, libdir, **variables):
    variables |= {"PATH": f"{prefix}/bin:/usr/bin:/bin", "PKG_CONFIG_PATH": libdir / "pkgconfig"}
    scripts = [sandbox.copy(ROOT / f"tests/packages/use_{part}.sh") for part in ("command", "sdk")]
    succeed(sandbox, scripts[0], env=variables)
    succeed(sandbox, scripts[1], env=variables | {"LD_LIBRARY_PATH": libdir})


def test_from_the_tarball_with_the_users_flags(user_sandbox, tarball):
    sources, prefix = unpack(user_sandbox, tarball), user_sandbox.home / ".local"
    succeed(user_sandbox, "make", JOBS, "-C", sources, "install", f"PREFIX={prefix}", env={
        "CFLAGS": "-O1 -frecord-gcc-switches", "LDFLAGS": "-Wl,--build-id=0x5eed5eed"})
    shutil.rmtree(sources)
    for file in [prefix / "bin/rumprof", *prefix.glob("lib/*.so"), *prefix.glob("libexec/*/*-*")]:
        notes = succeed(user_sandbox, "readelf", "-n", "-p", ".GCC.command.line", file)
        assert "Build ID: 5eed5eed" in notes and " -O1 " in notes, file
        # The stub's bound on its use of the stack needs its own level.
        assert (" -O2 " in notes) == (file.name == "librumprof-stub.so"), file
    use(user_sandbox, prefix, prefix / "lib")


def test_from_a_git_url_with_clang(user_sandbox):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout, and this is a tarball")
    remote, prefix = user_sandbox.folder / "rumprof.git", user_sandbox.home / ".local"
    subprocess.run(["git", "clone", "-q", "--bare", "--no-local", ROOT, remote], check=True)
    owner = user_sandbox.folder.stat()
    subprocess.run(["chown", "-R", f"{owner.st_uid}:{owner.st_gid}", remote], check=True)
    succeed(user_sandbox, "git", "clone", f"file://{remote}", "clone")
    succeed(user_sandbox, "make", JOBS, "-C", "clone", "install", f"PREFIX={prefix}", "CC=clang",
            "WERROR=1", f"LIBDIR={prefix}/lib/private")
    for folder in remote, user_sandbox.folder / "clone":
        shutil.rmtree(folder)
    assert "clang" in succeed(user_sandbox, "readelf", "-p", ".comment", prefix / "bin/rumprof")
    use(user_sandbox, prefix, prefix / "lib/private",
        CMAKE_PREFIX_PATH=prefix / "lib/private/cmake")


def test_from_the_debian_packages(user_sandbox, tarball):
    """They are only unpacked here. `make test-fresh` installs them."""
    sources, root = unpack(user_sandbox, tarball), user_sandbox.folder / "root"
    succeed(user_sandbox, "make", "-C", sources, "deb")
    needs = {}
    for package in sources.glob("build/deb/*.deb"):
        succeed(user_sandbox, "dpkg-deb", "-x", package, root)
        depends = succeed(user_sandbox, "dpkg-deb", "-f", package, "Depends")
        needs[package.name.partition("_")[0]] = [each.split()[0] for each in depends.split(",")]
    assert needs.keys() == {"rumprof", "librumprof1", "librumprof-service1", "librumprof-dev"}
    assert needs["librumprof1"] == ["libc6"]
    shutil.rmtree(sources)
    (library,) = root.glob("usr/lib/*/librumprof.so.1")
    use(user_sandbox, root / "usr", library.parent, PKG_CONFIG_SYSROOT_DIR=root)


def test_an_unpacked_tarball_packs_to_the_same_bytes(sandbox, tarball):
    sources = unpack(sandbox, tarball)
    (sources / "stray.pprof").write_text("not a source")
    (sources / "Makefile").chmod(0o600)
    succeed(sandbox, "make", "-C", sources, "dist")
    assert len({hashlib.sha256(file.read_bytes()).digest()
                for file in (tarball, sources / "build" / tarball.name)}) == 1

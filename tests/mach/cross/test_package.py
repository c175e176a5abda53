"""What an Apple app's build reads: Package.swift, CMake's files, the module map and the privacy
manifest. SwiftPM itself does not run here."""

import json
import os
import plistlib
import re

import pytest

from support import macho
from support.programs import BUILD, ROOT

MANIFEST = (ROOT / "Package.swift").read_text()
# Apple's lists of the C functions that need a declared reason. The clock is mach_absolute_time's.
NEEDS_A_REASON = {
    "FileTimestamp": r"f?stat|fstatat|lstat|getattrlistbulk|f?getattrlist(at)?",
    "DiskSpace": r"f?statv?fs|f?getattrlist(at)?",
    "SystemBootTime": r"mach_absolute_time|clock_gettime",
}


def strings(name):
    return re.findall(r'"(.*?)"', re.search(rf'\b{name}: (\[.*?\]|".*?")', MANIFEST, re.S)[1])


def package_sources():
    """SwiftPM compiles every file but the headers under `sources`, unless `exclude` covers it."""
    excluded = {ROOT / path for path in strings("exclude")}
    assert all(path.exists() for path in excluded)
    return sorted(str(path.relative_to(ROOT)) for folder in strings("sources")
                  for path in (ROOT / folder).rglob("*")
                  if path.is_file() and path.suffix != ".h"
                  and not excluded & {path, *path.parents})


def makefile_sources(library, cpu="aarch64"):
    plan = macho.run("make", "-C", ROOT, "-nB", "BUILD=unbuilt", f"MACHINE={cpu} apple",
                     f"unbuilt/{library}.a")
    return sorted(re.findall(r" -c (?!unbuilt)(\S+)", plan))


def flags(system, cpu="arm64"):
    """For the package's oldest release of that system, whose limits macOS's headers also state."""
    release = re.search(rf"\.{system}\(\.v(\d+)\)", MANIFEST)[1]
    folders = strings("publicHeadersPath") + strings("cSettings")
    return [f"--target={cpu}-apple-{system.lower()}{release}",
            "-std=" + re.search(r"cLanguageStandard: \.(\w+)", MANIFEST)[1], "-nostdlibinc",
            "-isystem", macho.apple_headers(), "-Wall", "-Wunguarded-availability", "-Werror",
            *(f"-I{ROOT / folder}" for folder in folders)]


def check(sources, *arguments):
    """Compiles without making code, and all in one process."""
    macho.llvm("clang-check", *sources, "--", *arguments)


@pytest.mark.parametrize("cpu", macho.CPUS)
def test_the_package_has_the_sources_of_the_makefiles_library(cpu):
    assert package_sources() == makefile_sources("librumprof", cpu)


def test_cmake_chooses_the_makefiles_sources_and_the_headers_for_either_cpu(tmp_path):
    macho.run("cmake", "-S", ROOT, "-B", tmp_path, "-DCMAKE_SYSTEM_NAME=Darwin",
              "-DCMAKE_C_COMPILER=clang", "-DCMAKE_C_COMPILER_TARGET=arm64-apple-macos13",
              "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
              "-DCMAKE_INSTALL_NAME_TOOL=false", "-DRUMPROF_WITH_SERVICE=ON",
              "-DRUMPROF_MBEDTLS_HEADERS=" + str(BUILD / "mach/packages"),
              "-DRUMPROF_LIBRARY_mbedcrypto=mbedcrypto", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    steps = [step for step in json.loads((tmp_path / "compile_commands.json").read_text())
             if not step["file"].startswith(str(tmp_path))]
    assert ({os.path.relpath(step["file"], ROOT) for step in steps}
            == {*makefile_sources("librumprof"), *makefile_sources("librumprof-service")})
    assert all("sampler/mach/either_cpu" in step["command"] for step in steps)


def test_the_service_calls_nothing_that_the_oldest_ios_lacks():
    sources = set(makefile_sources("librumprof-service")) - set(package_sources())
    assert "service/service.c" in sources
    check([ROOT / source for source in sources], *flags("iOS"),
          "-isystem", BUILD / "mach/packages", "-I", BUILD / "generated")


@pytest.mark.parametrize("system, cpu", [("iOS", "arm64"), ("macOS", "x86_64")])
def test_the_sources_compile_and_call_nothing_that_the_oldest_system_lacks(system, cpu):
    check([ROOT / source for source in package_sources()], *flags(system, cpu))


@pytest.mark.parametrize("system, call", [("iOS", 'system("")'), ("macOS", 'strchrnul("", 0)')])
def test_a_call_that_a_system_lacks_would_be_found(system, call, tmp_path):
    (tmp_path / "a.c").write_text(
        f"#include <stdlib.h>\n#include <string.h>\nvoid f(void) {{ (void){call}; }}\n")
    with pytest.raises(AssertionError, match="available"):
        check([tmp_path / "a.c"], *flags(system))


def test_an_sdk_without_open_file_locks_gives_the_same_code(tmp_path):
    (tmp_path / "old.h").write_text("#include <fcntl.h>\n#undef F_OFD_SETLK\n#undef F_OFD_GETLK\n")
    for name, more in {"new": [], "old": ["-include", tmp_path / "old.h"]}.items():
        macho.llvm("clang", *flags("macOS"), *more, "-S", ROOT / "base/darwin/files.c", "-o",
                   tmp_path / name)
    assert (tmp_path / "old").read_text() == (tmp_path / "new").read_text()


def test_the_module_map_gives_both_headers(tmp_path):
    """Freestanding, because zig lacks the module maps of Apple's own headers."""
    (tmp_path / "a.m").write_text("@import rumprof;\n@import rumprof.service;\n"
                                  "void *used[] = {rumprof_enable, rumprof_service_start};\n")
    macho.llvm("clang", "--target=arm64-apple-ios", "-ffreestanding", "-nostdlibinc", "-Werror",
               "-fmodules", f"-fmodules-cache-path={tmp_path}", "-fsyntax-only",
               "-I", ROOT / strings("publicHeadersPath")[0], tmp_path / "a.m")


def test_the_privacy_manifest_gives_a_reason_for_just_the_calls_that_need_one():
    (resource,) = strings("resources")
    entries = plistlib.loads((ROOT / resource).read_bytes())["NSPrivacyAccessedAPITypes"]
    declared = {entry["NSPrivacyAccessedAPIType"].removeprefix("NSPrivacyAccessedAPICategory")
                for entry in entries if entry["NSPrivacyAccessedAPITypeReasons"]}
    imported = macho.llvm("llvm-nm", "-ju", *(BUILD / "mach/aarch64").glob("*.dylib"))
    assert declared == {category for category, calls in NEEDS_A_REASON.items()
                        if re.search(rf"^_({calls})$", imported, re.M)}

"""Apps that get rumprof's sources from a git URL through CMake, as an SDK's author would."""

import email
import json
import os
import re
import shutil

import pytest

from support import pprof, sdk
from support.intake import Request
from support.manual import pages, reader
from support.manual.shell import Shell
from support.programs import BUILD, ROOT, SOURCES
from support.sandbox import Sandbox
from support.waits import HOLDER, WAIT

# Optimizing, debug information and a process for each line of progress would triple the time.
QUICK = """set(CMAKE_BUILD_TYPE Debug CACHE STRING "")
set(CMAKE_C_FLAGS_DEBUG "" CACHE STRING "")
set(CMAKE_RULE_MESSAGES OFF CACHE BOOL "")
"""

APP = """cmake_minimum_required(VERSION 3.16)
project(app C)
include(FetchContent)
FetchContent_Declare(rumprof GIT_REPOSITORY "file://{repository}" GIT_TAG main)
FetchContent_MakeAvailable(rumprof)
if(TARGET rumprof::service)
  message(FATAL_ERROR "Nobody asked for the service.")
endif()
add_executable(app {source})
target_link_libraries(app PRIVATE rumprof::rumprof)
install(TARGETS app)
"""


def succeed(box, *command, **options):
    result = box.run(*command, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def quickly(sandbox):
    (sandbox.folder / "quick.cmake").write_text(QUICK)
    return {"CMAKE_TOOLCHAIN_FILE": sandbox.folder / "quick.cmake"}


@pytest.fixture(scope="module")
def repository():
    """Of the files as they are now, whether or not this tree is a checkout."""
    with Sandbox() as box:
        path = box.folder / "rumprof.git"
        succeed(box, "git", "init", "-q", "--bare", "-b", "main", path)
        git = ["git", f"--git-dir={path}", f"--work-tree={ROOT}", "-c", "user.name=Test",
               "-c", "user.email=test@example.invalid"]
        tops = [top.name for top in ROOT.iterdir() if not BUILD.resolve().is_relative_to(top)
                and not top.name.startswith((".", "build", "tests"))]
        succeed(box, *git, "add", "--", *tops, cwd=ROOT)
        succeed(box, *git, "commit", "-qm", "Snapshot", cwd=ROOT)
        yield path


def packages_of_headers(sandbox):
    """Debian's, of every header that the compiler read outside the sandbox."""
    headers = {os.path.realpath(word) for path in sandbox.folder.glob("build/**/*.o.d")
               for word in path.read_text().split() if word.startswith("/usr/")}
    return set(re.findall(r"^[^:]+", succeed(sandbox, "dpkg-query", "-S", *headers), re.M))


def test_an_app_with_only_a_compiler_and_cmake_records(sandbox, repository):
    tools = sandbox.folder / "tools"
    tools.mkdir()
    # git's own scripts need the last four.
    for name in "cc as ld ar ranlib cmake make git sh basename sed uname".split():
        (tools / name).symlink_to(shutil.which(name))
    env = quickly(sandbox) | {"PATH": tools, "CMAKE_EXPORT_COMPILE_COMMANDS": "1"}
    (sandbox.folder / "CMakeLists.txt").write_text(
        APP.format(repository=repository, source=SOURCES / "sdk/recording_app.c"))
    succeed(sandbox, "cmake", "-B", "build", "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF", env=env)
    succeed(sandbox, "cmake", "--build", "build", "-j2", env=env)
    assert [name for name in packages_of_headers(sandbox) if not re.fullmatch(
        r"(libc6|linux-libc|libgcc-\d+)-dev", name)] == []
    (library,) = sandbox.folder.glob("build/**/librumprof.so.1")
    assert re.findall(r"\(NEEDED\).*\[(lib[^.]+)", succeed(sandbox, "readelf", "-d", library)) == [
        "libc"]

    # Nothing of rumprof's build reaches the app's but the public headers.
    commands = json.loads((sandbox.folder / "build/compile_commands.json").read_text())
    (own,) = (entry["command"] for entry in commands if "recording_app" in entry["file"])
    assert re.search(r" -isystem \S+/sdk/include ", own), own
    assert set(re.findall(r" (-\S+)", own)) == {"-isystem", "-o", "-c"}
    succeed(sandbox, "cmake", "--install", "build", "--prefix", "installed", env=env)
    assert [path.name for path in sandbox.folder.glob("installed/**/*")] == ["bin", "app"]
    assert list(sandbox.folder.glob("build/**/librumprof*.a")) == []

    succeed(sandbox, "build/app", env={"RUMPROF_SPOOL": sandbox.spool})
    (upload,) = sdk.deliver(sandbox)
    assert sdk.under(upload.profile, "rest").label_values("trace endpoint") == {"Home"}


def test_cmake_never_overwrites_the_makefile(sandbox):
    shutil.copy(ROOT / "CMakeLists.txt", sandbox.folder)
    result = sandbox.run("cmake", ".")
    assert "another folder" in result.stderr and not (sandbox.folder / "Makefile").exists()


def read_request(path):
    head, _, body = path.read_bytes().partition(b"\r\n\r\n")
    return Request("", email.message_from_bytes(head.partition(b"\r\n")[2]), body, None, 0, None)


def test_the_guide_builds_the_cpp_example_and_validates_its_upload(sandbox, repository):
    succeed(sandbox, "git", "clone", "-q", repository, sandbox.home / "rumprof")
    blocks = [block for block in pages.blocks("docs/guide/embedding.md") if "notes" in block.text]
    for command, _ in blocks[0].commands:
        succeed(sandbox, "sh", "-c", command, cwd=sandbox.home, env=quickly(sandbox))
    with Shell(sandbox) as shell:
        for command, shown in (pair for block in blocks[1:] for pair in block.commands):
            status, output = shell.type(command)
            assert reader.went_as_shown(status, output, shown), f"{command}\n{output}"

    app, requests = sandbox.home / "notes-build/notes", sandbox.home / "notes-uploads"
    assert not re.search("curl|elf|dw|rumprof\\.so", " ".join(
        re.findall(r"^\s*(lib\S+)", succeed(sandbox, "ldd", app), re.M)))
    uploads = sorted(map(read_request, requests.iterdir()), key=lambda upload: upload.start_ns)
    # The first was recorded while consent was pending. The next may begin before the view changes.
    first, second = (upload.event["view.name"] for upload in uploads)
    assert first == ["List"] and second in (["Editor"], ["List", "Editor"])
    (session,) = {upload.event["session.id"] for upload in uploads}
    assert uploads[1].profile.label_values("rum.session_id") == {session}
    assert "error" in {event["type"] for event in sdk.rum_events(uploads[1]).values()}
    named = pprof.read(sandbox.home / "notes.pprof")
    waiting = named.where(lambda sample: any(name.endswith("save_note") for name in sample.stack))
    assert waiting.with_label(WAIT, "lock").label_values(HOLDER)

    # The shared library comes from the same objects.
    succeed(sandbox, "cmake", "--build", app.parent, "--target", "rumprof_service")
    assert "libcurl" not in succeed(sandbox, "ldd", *app.parent.glob("**/librumprof-service.so.1"))

    assert succeed(sandbox, app, requests, "no").endswith("note saved\n")
    assert list(requests.iterdir()) == []
    assert [path for path in sandbox.home.glob(".*/**/*") if path.suffix in (
        ".window", ".open", ".entry")] == []

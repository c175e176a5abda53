"""An app's CMake project builds librumprof for musl, given only the compiler."""

import os
import subprocess

from support import musl
from support.pprof import CPU
from support.programs import ROOT, SOURCES

PROJECT = f"""cmake_minimum_required(VERSION 3.16)
project(app C)
add_subdirectory({ROOT} rumprof)
add_executable(app {SOURCES}/musl/threads.c {SOURCES}/musl/enable.c)
target_link_libraries(app rumprof::rumprof)
"""


def test_the_app_records_and_the_service_delivers(sandbox):
    build = sandbox.folder / "build"
    (sandbox.folder / "CMakeLists.txt").write_text(PROJECT)
    for command in ["-S", sandbox.folder, "-B", build], ["--build", build, "-j2"]:
        subprocess.run(["cmake", *command], check=True, env=os.environ | {"CC": musl.CC})
    assert b"/ld-musl-" in (build / "app").read_bytes()
    _, profile = musl.record(sandbox, build / "app", "work_everywhere")
    assert profile.total(CPU, "work_in_handler") > 0

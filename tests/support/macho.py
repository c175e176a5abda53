"""Builds Mach-O files with zig, and looks into them with LLVM's tools. For `make test-mach`."""

import os
import pathlib
import re
import shutil
import subprocess

CPUS = {"aarch64": "arm64", "x86_64": "x86_64"}  # as zig and as Apple call them


def run(*command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def zig_cc(cpu, *arguments):
    run(os.environ["ZIG"], "cc", "-target", f"{cpu}-macos", *arguments)


def apple_headers():
    library = re.search(r'lib_dir[" =:]*([^"]*)', run(os.environ["ZIG"], "env"))[1]
    return pathlib.Path(library).resolve() / "libc/include/any-macos-any"


def llvm(tool, *arguments):
    """Debian puts some of the tools only in LLVM's own folder."""
    return run(pathlib.Path(shutil.which("llvm-nm")).resolve().with_name(tool), *arguments)


def commands(file):
    return llvm("llvm-objdump", "--macho", "--private-headers", file)


def uuid(file):
    return re.search(r"uuid (\S+)", commands(file))[1]


def text_segment(file):
    """Its address and size."""
    found = re.search(r"segname __TEXT\s+vmaddr (\S+)\s+vmsize (\S+)", commands(file))
    return int(found[1], 16), int(found[2], 16)


def addresses(file):
    rows = map(str.split, llvm("llvm-nm", "--defined-only", file).splitlines())
    return {name: int(address, 16) for address, _, name in rows}

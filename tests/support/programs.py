"""Compiles the programs in tests/programs, once for each set of flags.

    programs.build("bursts.c", "-fno-omit-frame-pointer")    # the executable's path
    programs.build("plugin.c", "-shared", "-fPIC", name="libplugin.so")
"""

import fcntl
import functools
import hashlib
import os
import pathlib
import re
import subprocess

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("TEST_BUILD", ROOT / "build"))
SOURCES = ROOT / "tests" / "programs"
# With -g, which `build` gives, the rules then go into .debug_frame.
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


@functools.cache
def build(source, *flags, name=None, compiler=None):
    """`flags` follow -O2 -g, so they can undo those, and may name libraries and more sources."""
    path = SOURCES / source
    command = [compiler or ("gcc" if path.suffix == ".c" else "g++"), "-O2", "-g", "-pthread",
               "-D_GNU_SOURCE", f"-I{ROOT}", str(path), *map(str, flags)]
    digest = hashlib.sha256(repr(command).encode())
    included = re.findall(r'^#include "(.+)"', path.read_text(), re.M)
    for file in [*sorted(path.parent.glob("*.h")), *(ROOT / header for header in included),
                 *(SOURCES / word for word in command)]:
        if file.is_file():
            digest.update(file.read_bytes())
    program = BUILD / "programs" / digest.hexdigest()[:16] / (name or path.stem)
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        # Tests that run side by side would each compile it.
        with open(program.parent.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not program.exists():
                partial = program.with_name(f"{program.name}.partial")
                subprocess.run([*command, "-o", partial], check=True, cwd=SOURCES)
                partial.rename(program)
            # A child that another thread has forked would keep the lock.
            fcntl.flock(lock, fcntl.LOCK_UN)
    return program

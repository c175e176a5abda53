"""Puts windows through the exporter, with no live host. The windows themselves stay as they are.

    profiles = replay(sandbox, paths)                  # oldest first
    make replay WINDOWS=FOLDER                         # the same, into build/replay/
"""

import pathlib
import shutil
import struct
import sys
import time

from support import pprof, programs, service
from support.sandbox import Sandbox

HEADER_SIZE, PROFILE_SECTION = 12, 3


def profile_in(entry):
    data, at = entry.read_bytes(), HEADER_SIZE
    while True:
        kind, size = struct.unpack_from("<II", data, at)
        at += 8 + size
        if kind == PROFILE_SECTION:
            return pprof.parse(data[at - size:at])


def export(sandbox, windows):
    """The outbox's entries. The clock is set back, so that no window is too old."""
    sandbox.spool.mkdir(mode=0o700)
    (sandbox.spool / "windows").mkdir(mode=0o700)
    for window in windows:
        shutil.copy(window, sandbox.spool / "windows")
    newest_s = max(int(window.name.partition("-")[0]) for window in windows) // 10**9
    result = sandbox.rumprof("service", "--once", "--spool", sandbox.spool, env={
        "LD_PRELOAD": programs.build("compat/clock.c", "-shared", "-fPIC"),
        "CLOCK_SHIFT_SECONDS": newest_s + 600 - int(time.time())})
    assert not service.files(sandbox, "windows/*") + service.files(sandbox, "aside/*"), (
        result.stderr)
    return service.files(sandbox, "outbox/*.entry")


def replay(sandbox, windows):
    return [profile_in(entry) for entry in export(sandbox, windows)]


def main(folder, output):
    windows = [path for path in pathlib.Path(folder).glob("*")
               if path.suffix in (".window", ".open")]
    if not windows:
        sys.exit(f"{folder!r} holds no windows: name a folder of them with WINDOWS=")
    with Sandbox() as sandbox:
        export(sandbox, windows)
        shutil.rmtree(output, ignore_errors=True)
        shutil.copytree(sandbox.spool / "outbox", output)
        print(sandbox.rumprof("top", pathlib.Path(output).resolve()).stdout)
    print(f"The profiles are in {output}, for rumprof top, view and validate.")


if __name__ == "__main__":
    main(*sys.argv[1:])

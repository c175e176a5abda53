"""Builds apps that link librumprof under musl, and collects what they record.

    app = musl.app("hazards/processes.c", "static")    # it enables the SDK as it starts
    result, profile = musl.record(sandbox, app, "main_exits_first")
"""

import itertools
import json
import pathlib
import platform

from support import programs, quiet, sdk
from support.pprof import CPU, WALL
from support.programs import BUILD, ROOT
from support.sandbox import Sandbox
from support.shares import Shares, count_running_samples, count_ticks

CC = "musl-gcc"
LIBRARIES = BUILD / "musl"
SYSTEM = pathlib.Path(f"/usr/lib/{platform.machine()}-linux-musl")
ARCHIVE = LIBRARIES / "librumprof.a"
LINKINGS = {
    "shared": [LIBRARIES / "librumprof.so.1", "-Wl,-rpath,$ORIGIN"],
    "static": ["-static", ARCHIVE],
    # What -static gives on Alpine. musl-gcc has no such option.
    "static-pie": ["-static", "-nostartfiles", SYSTEM / "rcrt1.o", SYSTEM / "crti.o", ARCHIVE,
                   SYSTEM / "crtn.o", "-Wl,-pie,--no-dynamic-linker"]}
SERVICE = [LIBRARIES / "librumprof-service.a", f"-L{LIBRARIES}/debian", "-ljansson", "-lmbedcrypto",
           "-lprotobuf-c", "-lz"]
# The hosts use the kernel's headers, and a few of glibc's names.
HEADERS = ["-idirafter", ROOT / "tests/programs/musl/include", "-idirafter", "/usr/include",
           "-idirafter", f"/usr/include/{platform.machine()}-linux-gnu", "-DMADV_POPULATE_WRITE=23"]


def build(source, *flags):
    return programs.build(source, *HEADERS, *flags, compiler=CC)


def app(source, linking="shared", *flags):
    return build(source, "musl/enable.c", *sdk.HEADERS, *LINKINGS[linking], *flags)


def record(sandbox, program, *arguments, hz=1000, status=0):
    """The app's result, and the one profile that `rumprof service` then delivers."""
    sandbox.copy(LIBRARIES / "librumprof.so.1")
    result = sandbox.run(sandbox.copy(program), *arguments,
                         env={"RUMPROF_SPOOL": sandbox.spool, "RUMPROF_HZ": hz})
    assert result.returncode == status, result.stderr
    (upload,) = sdk.deliver(sandbox)
    return result, upload.profile


def judge_truth(record_property, scenario, kinds):
    """Holds truth.c's shares to 2 points, with each linking in turn until they are decided."""
    def run(program):
        with Sandbox(ordinary_user=True) as sandbox:
            return record(sandbox, program, scenario, 3)

    shares = {kind: Shares(kind, 0.02, may_be_zero=["rest"] * (kind == CPU)) for kind in kinds}
    for linking in itertools.cycle(LINKINGS):
        result, profile = quiet.run(run, app("truth.c", linking))
        truth = json.loads(result.stdout)
        assert truth["interrupted_calls"] == 0
        rooted = profile.where(lambda sample: not sample.stack[-1].startswith("["))
        assert rooted.total(WALL) > 0.99 * profile.total(WALL), profile.describe()
        for kind, each in shares.items():
            key, count = ("wall_ns", count_ticks) if kind == WALL else (
                "cpu_ns", count_running_samples)
            each.add({name: times[key] for name, times in truth["functions"].items()},
                     {name: profile.total(kind, name) for name in truth["functions"]},
                     count(profile))
        if all(each.is_decided() for each in shares.values()):
            break
    for each in shares.values():
        record_property("shares", str(each))
        each.check()

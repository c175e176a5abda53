"""Names in programs from other toolchains, and as go tool pprof shows them."""

import pathlib
import re
import subprocess

import pytest

from support import pprof, programs
from support.waits import longest_waits

SOURCES = programs.SOURCES / "names"


def go_pprof(sandbox, *arguments):
    result = sandbox.run("go", "tool", "pprof", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def first_row(report):
    return re.search(r"cum%\n(.*)", report)[1].split(maxsplit=5)[5]


def test_pprof_shows_our_names_and_hides_our_bookkeeping(sandbox):
    sandbox.profile(programs.build("names/chain.c"))
    report = go_pprof(sandbox, "-top", "profile.pprof")
    assert first_row(report) == "leaf"
    assert "Type: wall-time" in report and "inlined (inline)" in report
    assert "total.windows" not in report
    assert "#total.windows=1" in go_pprof(sandbox, "-comments", "profile.pprof")


@pytest.mark.parametrize("flags", [(), ("-no-pie",)], ids=["pie", "fixed"])
def test_pprof_names_a_stripped_function_from_a_debug_file(sandbox, flags):
    original = programs.build("names/chain.c", *flags)
    program = sandbox.copy(original)
    subprocess.run(["strip", program], check=True)
    sandbox.profile(program)
    assert re.fullmatch(r"chain\+0x\w+", first_row(go_pprof(sandbox, "-top", "profile.pprof")))
    subprocess.run(["objcopy", "--only-keep-debug", original, sandbox.folder / "debug"], check=True)
    assert first_row(go_pprof(sandbox, "-top", "debug", "profile.pprof")) == "leaf"


def test_pprof_merges_the_profile_of_a_program_that_did_nothing(sandbox):
    sandbox.profile("true")
    (sandbox.folder / "profile.pprof").rename(sandbox.folder / "nothing.pprof")
    sandbox.profile(programs.build("names/chain.c"))
    assert first_row(go_pprof(sandbox, "-top", "nothing.pprof", "profile.pprof")) == "leaf"


def test_clang_and_lld(sandbox):
    program = sandbox.folder / "chain"
    subprocess.run(["clang", "-O2", "-g", "-fuse-ld=lld", SOURCES / "chain.c", "-o", program],
                   check=True)
    profile, _ = sandbox.profile(program)
    chain = profile.where(lambda sample: sample.stack[:4] == ["leaf", "inlined", "outer", "main"])
    assert chain.total(pprof.CPU) > 0.7 * profile.total(pprof.CPU), profile.describe(pprof.CPU)


@pytest.mark.parametrize("flags", [["-g"], ["-Csymbol-mangling-version=v0"]], ids=["legacy", "v0"])
def test_rust(sandbox, flags):
    built = sandbox.run("rustc", "-O", *flags, SOURCES / "spin.rs", "-o", "spin")
    assert built.returncode == 0, built.stderr
    profile, _ = sandbox.profile(sandbox.folder / "spin")
    [fill] = [name for name in profile.functions()
              if re.fullmatch(r"<?spin::geometry::Grid<u64>>?::fill", name)]
    assert profile.share(pprof.CPU, fill) > 0.7 and profile.share(pprof.CPU, "spin::main") > 0.7


def test_a_lock_of_rust_has_no_holder(sandbox):
    built = sandbox.run("rustc", "-O", programs.SOURCES / "waits/holders.rs", "-o", "holders")
    assert built.returncode == 0, built.stderr
    profile, _ = sandbox.profile(sandbox.folder / "holders")
    found = longest_waits(profile)
    assert (found["mutex"], found["condition"]) == (("lock", None), ("condition", None))


def test_node_with_a_perf_map(sandbox):
    script = """console.log(process.pid);
        function hotLoop() { let x = 0; for (let i = 0; i < 1e7; i++) x ^= i; return x; }
        while (process.cpuUsage().user < 1e6) hotLoop();"""
    profile, result = sandbox.profile("node", "--perf-basic-prof", "-e", script)
    pathlib.Path(f"/tmp/perf-{int(result.stdout)}.map").unlink()
    hot = profile.where(lambda sample: "hotLoop" in sample.stack[0])
    assert hot.total(pprof.CPU) > 0.5 * profile.total(pprof.CPU), profile.describe(pprof.CPU)

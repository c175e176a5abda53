"""Profiles that node and gperftools wrote themselves."""

import json
import os
import re
import shutil

from support import pprof
from support.top import figures, top_json

SCRIPT = """function spin() { for (const end = Date.now() + 200; Date.now() < end;); }
setTimeout(spin, 100);
"""
PROGRAM = """#include <time.h>
volatile long sum;
__attribute__((noinline)) void spin(void) { for (int i = 0; i < 1000000; i++) sum += i; }
int main(void) { while (clock() < CLOCKS_PER_SEC / 4) spin(); }
"""


def test_nodes_cpuprofile(sandbox):
    (sandbox.folder / "app.js").write_text(SCRIPT)
    assert sandbox.run("node", "--cpu-prof", "--cpu-prof-dir=runs", "app.js").returncode == 0
    theirs = json.loads(next((sandbox.folder / "runs").iterdir()).read_text())
    report = top_json(sandbox, "runs")
    span_us = max(theirs["endTime"] - theirs["startTime"], sum(theirs["timeDeltas"]))
    assert report["types"][0]["total"] == span_us * 1000
    assert figures(report["functions"], "total")["spin"] > 0
    assert " in spin" in sandbox.rumprof("why", "runs").stdout


def test_gperftools_profile_is_named_only_from_the_program_that_ran(sandbox):
    (sandbox.folder / "app.c").write_text(PROGRAM)
    (sandbox.folder / "old").mkdir()
    assert sandbox.run("cc", "-O1", "-g", "app.c", "-o", "app").returncode == 0
    shutil.copy(sandbox.folder / "app", sandbox.folder / "old")
    ran = sandbox.run("./app", env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "app.prof"})
    report = top_json(sandbox, "app.prof")
    count = int(re.search(r"interrupts/evictions/bytes = (\d+)", ran.stderr)[1])
    assert (report["types"][0]["total"], report["notes"]) == (count * 10**7, [])
    theirs = sandbox.run("go", "tool", "pprof", "-top", "-unit=ns", "app", "app.prof").stdout
    spin_ns = int(re.search(r"^ *(\d+)ns .* spin$", theirs, re.M)[1])
    assert figures(report["functions"], kind=pprof.CPU)["spin"] == spin_ns

    later_ns = (sandbox.folder / "app.prof").stat().st_mtime_ns + 10**9
    os.utime(sandbox.folder / "app", ns=(later_ns, later_ns))
    rebuilt = top_json(sandbox, "app.prof")
    assert "spin" not in figures(rebuilt["functions"], kind=pprof.CPU)
    assert "may not be the file that ran" in rebuilt["notes"][0]
    cured = top_json(sandbox, "app.prof", "--debug-dir", "old")
    assert figures(cured["functions"], kind=pprof.CPU)["spin"] == spin_ns
    assert len(cured["notes"]) == 1 and "come from old/app" in cured["notes"][0]

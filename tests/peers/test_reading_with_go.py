"""Fixtures and `rumprof top`, against Go's pprof and a profile of Go's own."""

import random
import re

import pytest

from support.fixtures import NAMES, expected_totals, write_fixtures
from support.top import top_json
from support.validation import Draft, save

ALLOCATOR = """package main
import ("os"; "runtime"; "runtime/pprof")
var kept [][]byte
func grow(size int) { kept = append(kept, make([]byte, size)) }
func main() {
    runtime.MemProfileRate = 1
    for size := 1; size < 1000; size++ { grow(size) }
    runtime.GC()
    out, _ := os.Create("heap.out")
    pprof.WriteHeapProfile(out)
}
"""


def go_top(sandbox, path, kind, unit):
    """The total, and each function's own share."""
    result = sandbox.run("go", "tool", "pprof", "-symbolize=none", "-top", "-nodefraction=0",
                         f"-sample_index={kind}", f"-unit={unit}", path)
    assert result.returncode == 0, result.stderr
    rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +\S+ +\S+% +(\S+)", result.stdout, re.M)
    return (int(re.search(r"of (\d+)\S* total", result.stdout)[1]),
            {name: int(flat) for flat, name in rows if flat != "0"})


@pytest.mark.parametrize("name", NAMES)
def test_pprof_finds_each_fixtures_totals(sandbox, name):
    folder = write_fixtures(sandbox) / name
    expected = expected_totals(folder)
    for kind, total in expected["total"].items():
        assert go_top(sandbox, folder / expected["profile"], kind, "ns")[0] == total


def test_top_agrees_with_pprof_on_a_go_profile(sandbox):
    (sandbox.folder / "main.go").write_text(ALLOCATOR)
    assert sandbox.run("go", "run", "main.go", timeout=300).returncode == 0
    for kind, unit in ("alloc_space", "B"), ("alloc_objects", "count"):
        ours = {}
        folded = sandbox.rumprof("top", "--folded", "--by", kind, "heap.out").stdout
        for line in folded.splitlines():
            stack, value = line.rsplit(" ", 1)
            leaf = stack.split(";")[-1]
            ours[leaf] = ours.get(leaf, 0) + int(value)
        assert "main.grow" in ours
        assert (sum(ours.values()), ours) == go_top(sandbox, "heap.out", kind, unit)


def random_profile():
    """With recursion, inlining, two lines in each function, and files that read like functions."""
    chance, draft = random.Random(1), Draft(types=["wall-time"])
    names = ["load", "reload", "save", "draw", "a.b", "axb", "parse+lex", "lock"]
    for _ in range(300):
        thread = chance.randrange(4)
        stack = [chance.choice(names) + chance.choice(["", " "])
                 for _ in range(chance.randint(1, 6))]
        draft.sample(";".join(stack), chance.randrange(1, 1000), thread=100 + thread, labels={
            "thread name": f"t{thread % 3}", "tenant": chance.choice("xyz")})
    for function in draft.message.function:
        name = draft.message.string_table[function.name].decode().strip()
        function.name = draft.string(name)
        function.filename = draft.string("/src/save.c" if name == "lock" else "/src/app.c")
    for location in draft.message.location:
        for line in location.line:
            line.line = line.function_id
    return draft


def go_report(sandbox, *options):
    result = sandbox.run("go", "tool", "pprof", "-symbolize=none", "-nodefraction=0",
                         "-edgefraction=0", "-unit=ns", "-relative_percentages", *options,
                         "0.pprof")
    assert result.returncode == 0, result.stderr
    return result.stdout.replace(" (inline)", "").replace(" (partial-inline)", "")


@pytest.mark.parametrize("ours, theirs", [
    (["--thread", "t0"], ["-tagfocus=thread name=^t0$"]),
    (["--thread", "101"], ["-tagfocus=thread id=101"]),
    (["--tag", "tenant:x", "--tag", "tenant:z"], ["-tagfocus=tenant=x,z"]),
    (["--focus", "load"], ["-focus=load"]),
    (["--focus", "a.b", "--focus", "lex"], [r"-focus=a\.b|lex"]),
    (["--ignore", "save"], ["-ignore=save"]),
    (["--focus", "draw", "--ignore", "parse", "--thread", "t1"],
     ["-focus=draw", "-ignore=parse", "-tagfocus=thread name=^t1$"]),
    (["--lines", "--focus", "draw"], ["-lines", "-focus=draw"]),
], ids=" ".join)
def test_each_filter_gives_pprofs_figures(sandbox, ours, theirs):
    report = top_json(sandbox, *save(sandbox, [random_profile()]), *ours)
    text = go_report(sandbox, "-top", *theirs)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(.+)", text, re.M)
    assert len(rows) > 5
    assert {row["name"] + (f" {row['file']}:{row['line']}" if row["line"] else ""):
            (row["self"]["wall-time"], row["total"]["wall-time"])
            for row in report["functions"]} == {name: (int(a), int(b)) for a, b, name in rows}
    assert f"of {report['types'][0]['total']}ns total" in text


def test_callers_have_the_figures_of_pprofs_peek(sandbox):
    report = top_json(sandbox, *save(sandbox, [random_profile()]), "--callers", "load")
    above = re.split(r"\| load\n", go_report(sandbox, "-peek=^load$"))[0]
    theirs = {name: int(time) for time, name in re.findall(r"(\d+)ns +\S+% \|   (\S+)", above)}
    ours = {row["name"]: row["value"]["wall-time"] for row in report["callers"]}
    assert ours.pop("[no caller]") > 0 and len(ours) > 5 and ours == theirs

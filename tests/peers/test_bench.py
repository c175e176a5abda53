"""The benchmark runs, and reports what it found. Nothing here depends on how fast anything is."""

import json
import sys

import pytest

from support.programs import BUILD, ROOT

FOLDER = ROOT / "bench"
sys.path.append(str(FOLDER))

import figures  # noqa: E402 (found through the line above)
import readers  # noqa: E402


def bench(sandbox, *flags):
    return sandbox.run(sys.executable, "-B", FOLDER / "bench.py", "--build", BUILD,
                       "--output", sandbox.folder, "--scale", "0.002", *flags, timeout=600)


def saved_sections(sandbox):
    return json.loads((sandbox.folder / "bench.json").read_text())["sections"]


def test_every_section_gives_figures(sandbox):
    result = bench(sandbox, "--threads", "1000", "--scenarios", "busy,churn")
    sections = saved_sections(sandbox)
    assert list(sections) == [
        "cost", "workers", "busy", "switching", "slowdown", "startup", "children", "sdk", "builds",
        "flags", "memory", "windows", "eintr", "kill", "export", "symbols", "reading",
        "comparing", "page",
        "drain", "wakeups", "intake", "threads", "accuracy", "pool", "lockstep", "latch",
        "why"], result.stderr
    for name, section in sections.items():
        assert not section["failed"], section["notes"]
        has_perf = any("perf" in row["figures"] for row in section["rows"])
        steady = "cost", "workers", "busy", "switching"
        assert has_perf == (name in (*steady, "symbols") and sandbox.allows_perf), section
        # That section's limit is perf's figure.
        assert any(row["verdict"] for row in section["rows"]) == (name != "busy" or has_perf)
        assert all("rumprof" in row["figures"] for row in section["rows"])
        compared = any("gperftools" in row["figures"] for row in section["rows"])
        alone = ("sdk", "flags", "export", "reading", "page", "drain", "wakeups", "intake",
                 "symbols", "threads", "pool", "why", "builds", "comparing")
        assert compared == (name not in alone), section
    missed = any(row["verdict"] == "MISSED" for s in sections.values() for row in s["rows"])
    assert result.returncode == int(missed)
    assert result.stdout.strip() == (sandbox.folder / "bench.md").read_text().strip()


def test_a_peer_that_writes_nothing_gets_a_note_and_no_figure(sandbox):
    bench(sandbox, "--only", "threads", "--peer", "mute", "libm.so.6", "collapsed-wall")
    section = saved_sections(sandbox)["threads"]
    assert not section["failed"]
    assert section["notes"] == ["mute: `host uneven 400` left no profile"]
    assert [list(row["figures"]) for row in section["rows"]] == [["rumprof"], ["rumprof"]]


@pytest.mark.parametrize("flags, complaint", [
    (["--only", "speed"], "'speed' is not one of cost"),
    (["--scale", "0"], "not a positive number"),
    (["--peer", "other", "./absent.so", "none"], "absent.so cannot be preloaded"),
    (["--peer", "other", "libm.so.6", "jfr"], "'jfr' is not one of pprof"),
    (["--peer", "rumprof", "libm.so.6", "none"], "a one-word name of its own"),
])
def test_wrong_usage_is_named(sandbox, flags, complaint):
    result = bench(sandbox, *flags)
    assert result.returncode == 2 and complaint in result.stderr


def test_a_limit_is_judged_on_rumprof_alone():
    def verdict(value, **limit):
        found = {"rumprof": figures.Figure(value), "peer": figures.Figure(50)}
        return figures.Row("cost", "ms", found, **limit).verdict

    assert [verdict(3, at_most=3), verdict(3.001, at_most=3)] == ["held", "MISSED"]
    assert [verdict(99, at_least=99), verdict(98, at_least=99)] == ["held", "MISSED"]
    assert verdict(3) == ""


@pytest.mark.parametrize("count, ranks", [(5, None), (6, (1, 6)), (10, (2, 9)), (100, (40, 61))])
def test_the_interval_of_a_median_is_the_sign_tests(count, ranks):
    assert figures.median(range(count, 0, -1)).interval == ranks


def test_collapsed_stacks_are_read():
    text = b"[ui tid=7];main;draw(int, int) 202\r\n\r\n[io tid=8];main;read 101\r\n"
    profile = readers.parse_collapsed(text, readers.WALL)
    assert profile.total(readers.WALL, "main") == 3 * 10**9
    assert profile.total(readers.WALL, "draw(int, int)") == 2 * 10**9
    assert profile.thread_total(readers.WALL, 8) == 10**9

"""Other profilers' formats. tests/peers/test_imports_with_peers.py has files that they wrote."""

import gzip
import json
import struct

import pytest

from support import pprof
from support.intake import Intake
from support.top import figures, top_json
from support.validation import MS, Draft

FOLDED = "[unknown];<module>;load 1\nmain;operator new(long);Thread 2 30\nmain;a\\x3bb 4\n"
MAPS = b"1000-2000 r-xp 00004000 00:00 12 /absent/my app\n3000-4000 rw-p 0 00:00 0 [heap]\n"


def node(number, name, url="", line=-1, **more):
    return {"id": number, "callFrame": {"functionName": name, "url": url, "lineNumber": line},
            **more}


def cpuprofile(**members):
    """In order of time: 1 ms of nothing, 2 of `draw`, 3 of its caller, and 4 idle."""
    nodes = [node(1, "(root)", children=[5, 2]), node(2, "(idle)"),
             node(5, "", "file:///my%20app/ui.js", 6), node(3, "draw", parent=5)]
    return json.dumps({"nodes": nodes, "startTime": 500, "endTime": 10500, "samples": [5, 3, 2],
                       "timeDeltas": [3000, -2000, 5000]} | members).encode()


def gperftools(form="<Q", end=(0, 1, 0), period=4000):
    """The first stack has its leaf twice."""
    words = [0, 3, 0, period, 0, 7, 3, 0x1010, 0x1010, 0x1020, 2, 1, 0x3000, *end]
    return struct.pack(f"{form[0]}{len(words)}{form[1]}", *words) + (MAPS if end else b"")


def write(sandbox, data, name="input"):
    (sandbox.folder / name).parent.mkdir(exist_ok=True)
    (sandbox.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def folded(sandbox, data, *options):
    result = sandbox.rumprof("top", "--folded", write(sandbox, data), *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


SAVED = {
    "plain": FOLDED,
    "BOM and CRLF": "\ufeff" + FOLDED.replace("\n", "\r\n"),
    "CR": FOLDED.replace("\n", "\r"),
    "UTF-16": FOLDED.encode("utf-16"),
    "comments and blanks": "# of build 12\n\n" + FOLDED.replace("\n", " \n\n").rstrip(),
    "tabs and fractions": FOLDED.replace(" 30", "\t30.0"),
    "repeated": FOLDED.replace(" 30", " 10") + "main;operator new(long);Thread 2 20",
    "gzip": gzip.compress(FOLDED.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_folded_stacks_read_back(sandbox, form):
    assert folded(sandbox, SAVED[form]) == FOLDED


@pytest.mark.parametrize("text", ["GET /cart;load 3\n", "frame;" * 2000 + "leaf 1\n", "main -1\n",
                                  "{main};f 1\n"],
                         ids=["like a request", "long", "negative", "PHP"])
def test_unusual_first_lines(sandbox, text):
    assert folded(sandbox, text) == text


@pytest.mark.parametrize("left, right, kind, margin", [
    (200, 200, "samples", 22),
    (200 * 10101010, 199 * 10101010, "weight", pytest.approx(21.6 * 10101010, rel=0.01)),
    (2_000_000_123, 1_999_999_877, "weight", None),
], ids=["counts", "one period", "nanoseconds"])
def test_folded_values_have_margins_if_their_samples_can_be_counted(sandbox, left, right, kind,
                                                                    margin):
    report = top_json(sandbox, write(sandbox, f"a;left {left}\na;right {right}\n"))
    assert report["functions"][0]["self_margin"] == {kind: margin}


def test_a_cpuprofile_has_wall_time_until_each_next_sample(sandbox):
    busy = f"[unobserved] {MS}\n[anonymous] ui.js:7;draw {2 * MS}\n[anonymous] ui.js:7 {3 * MS}\n"
    assert folded(sandbox, cpuprofile()) == busy + f"(idle) {4 * MS}\n"
    assert folded(sandbox, cpuprofile().decode().encode("utf-16"), "--hide-idle") == busy
    report = top_json(sandbox, "input", "--lines")
    rows = {row["name"]: row for row in report["functions"]}
    assert report["duration_ns"] == report["types"][0]["total"] == 10 * MS
    assert rows["[anonymous] ui.js:7"]["file"] == "/my app/ui.js"
    assert rows["draw"]["self_margin"][pprof.WALL] > 2 * MS
    assert rows["[unobserved]"]["self_margin"][pprof.WALL] is None


@pytest.mark.parametrize("form", ["<Q", ">Q", "<I", ">I"])
def test_gperftools_words_of_any_size_and_order(sandbox, form):
    assert folded(sandbox, gperftools(form)) == (
        f"my app+0x4020;my app+0x4010 {28 * MS}\n0x3000 {8 * MS}\n")
    report = top_json(sandbox, "input")
    assert report["functions"][0]["self_margin"][pprof.CPU] > 4 * MS
    assert [note.split(",")[0] for note in report["notes"]] == ["/absent/my app is gone"]


REFUSED = [
    ("Stacks of today\na;b 1\n", "line 1 ends in 'today'"),
    ("a;b 1\r\n\r\na;c 1,234\r\n", "line 3 ends in '1,234'"),
    ("a;b 0.5\n", "a whole number"),
    (f"a;b {2**63}\n", "below 2^63"),
    ("a;b 1 2\na;c 3 4\n", "difffolded.pl"),
    (FOLDED.encode("utf-16")[:-1], "UTF-16 text is damaged"),
    (cpuprofile()[:-9], "JSON is damaged or cut short"),
    (cpuprofile(samples=[5, 3]), "of one length"),
    (cpuprofile(samples=[5, 3, 9]), "sample 3 has a node that does not exist"),
    (cpuprofile(timeDeltas=[1, 1e300, 1]), "sample 2 has an impossible time"),
    (cpuprofile(nodes=[node(5, "a", parent=3), node(3, "b", parent=5)]), "its own ancestor"),
    (cpuprofile(nodes=[node(5, "a"), node(5, "b")]), "an id of its own"),
    (cpuprofile(endTime=None), "endTime is missing"),
    (gperftools(end=()), "ended without calling exit"),
    (gperftools(period=0), "period is impossible"),
    (b"PERFILE2h\0\0\0", "perf script report stackcollapse"),
    ("# ===\napp 5007 [001] 11441.172434:   2004008 cpu-clock:ppp: \n", "`perf script`"),
    ("# To display\n#\n# Samples: 502 of event\n279 main;heavy\n", "`perf report`"),
    ("heap profile: 1: 2 [3: 4] @ heapprofile\n", "go tool pprof -proto"),
    ("goroutine profile: total 4\n", "debug=1"),
    ("--- contention:\ncycles/second=1\n", "old text profiles"),
    (b"FLR\0\0\2\0\1", "jfrconv"),
    ('{"$schema":"https://www.speedscope.app/file-format-schema.json"}', "speedscope"),
    ('{"traceEvents":[{"nodes":[{"callFrame":{}}]}]}', "Chrome"),
    ('{"head":{"callFrame":{},"selfSize":0}}', "heap profile"),
    ('{\n"total": 12\n}', "it is JSON"),
]


@pytest.mark.parametrize("data, cause", REFUSED, ids=[cause for _, cause in REFUSED])
def test_what_cannot_be_read_is_named(sandbox, data, cause):
    result = sandbox.rumprof("top", write(sandbox, data))
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("rumprof: input: ") and cause in result.stderr


def test_a_folder_stands_for_other_formats_only_without_a_pprof(sandbox):
    for name, data in {"a.txt": "main;f 1\n", "b.folded": "g 2\n", "VERSION": "version 3\n",
                       "code.c": "f(); // 1\nreturn;\n"}.items():
        write(sandbox, data, f"runs/{name}")
    assert figures(top_json(sandbox, "runs")["functions"], kind="samples") == {"f": 1, "g": 2}
    assert "holds no pprof profile" in sandbox.rumprof("validate", "runs").stderr
    write(sandbox, bytes(Draft().sample("work")), "runs/a.pprof")
    write(sandbox, gperftools(), "runs/a.prof")
    result = sandbox.rumprof("top", "--folded", "runs")
    assert result.stdout == "work 2000000000\n" and "passed over 5 files" in result.stderr


@pytest.mark.parametrize("data, name", [(FOLDED, "folded stacks"), (cpuprofile(), ".cpuprofile"),
                                        (gperftools(), "gperftools")],
                         ids=["folded", "v8", "gperftools"])
def test_other_formats_are_viewed_and_converted_but_are_no_uploads(sandbox, data, name):
    stacks = folded(sandbox, data)
    assert sandbox.rumprof("view", "input", "-o", "page.html").returncode == 0
    with Intake() as intake:
        for command in ["validate"], ["send", "--endpoint", intake.url]:
            result = sandbox.rumprof(*command, "input")
            assert result.returncode == 1 and name in result.stdout + result.stderr
    assert intake.requests == []
    assert sandbox.rumprof("symbolize", "input", "-o", "out.pprof").returncode == 0
    assert sandbox.rumprof("validate", "--strict", "out.pprof").returncode == 0
    assert sandbox.rumprof("top", "--folded", "out.pprof").stdout == stacks

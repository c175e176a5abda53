"""Two functions are never one row, and one function is never two."""

import pytest

from support import programs
from support.functions import Code, folded, self_values, sighted, table_names
from support.validation import save
from support.why import explanations

TALLY = Code("tally", "/one/src/parse.c", 3)
BARE = Code("tally")
INLINE = Code("hash", "/one/include/hash.h", 7)
SCALE = Code("scale", "/one/a.cc", 3, "_Z5scalei")
SCRIPT = Code("handle", "/srv/1/routes/index.js", line=9, module="")
GO = Code("main.work", "/one/main.go", 9, build="")
LATER = {"build": "bbbb"}


def rust(name, digit, start=0, file="/one/src/main.rs", **more):
    return Code(name, file if start else "app.1f-cgu.0", start,
                f"_ZN3app1f17h{str(digit) * 16}E", **more)


def closure(digit, start=0, **more):
    return rust("app::main::{{closure}}", digit, start, **more)


def versions(*lists):
    """A profile for each list. The times go on doubling from one to the next."""
    return [sighted(*codes, first_ms=1 << sum(map(len, lists[:index])))
            for index, codes in enumerate(lists)]


ONE_PROFILE = {
    "two files": ([TALLY, TALLY.but(file="/one/src/draw.c")],
                  {"tally (parse.c)": 1, "tally (draw.c)": 2}),
    "one base name": ([TALLY, TALLY.but(file="/one/lib/parse.c"), TALLY.but(file="/one/src/x.c")],
                      {"tally (src/parse.c)": 1, "tally (lib/parse.c)": 2, "tally (x.c)": 4}),
    "symbols only": ([BARE.but(file="u.c"), BARE.but(file="u.c#2"), BARE,
                      BARE.but(file="u.c", symbol="tally.cold")],
                     {"tally (u.c)": 9, "tally (u.c#2)": 2, "tally (app)": 4}),
    "pieces": ([BARE, *(BARE.but(file="u.c", symbol=f"tally.{end}")
                        for end in ("cold", "part.0", "constprop.0.isra.0", "llvm.12"))],
               {"tally": 31}),
    "link-time optimized": ([BARE.but(symbol=f"tally.lto_priv.{end}") for end in (0, 1, "1.cold")],
                            {"tally (#1)": 1, "tally (#2)": 6}),
    "overloads": ([SCALE, SCALE.but(symbol="_Z5scaled", start=9), SCALE.but(symbol=""),
                   SCALE.but(symbol="_Z5scalei.isra.0.cold")],
                  {"scale(int)": 13, "scale(double)": 2}),
    "long parameters": (
        [SCALE.but(symbol=symbol) for symbol in
         ("_Z5scaleSt6vectorIiSaIiEE", "_Z5scaleSt4pairIiiE", "_Z5scaleSt4pairIccE")],
        {"scale(std::vector<>)": 1, "scale(std::pair<int, int>)": 2,
         "scale(std::pair<char, char>)": 4}),
    "anonymous namespaces": (
        [Code("(anonymous namespace)::f", file, 0, "_ZN12_GLOBAL__N_11fEv")
         for file in ("a.cc", "b.cc")],
        {"(anonymous namespace)::f (a.cc)": 1, "(anonymous namespace)::f (b.cc)": 2}),
    "constructor variants": ([Code("A::A", symbol="_ZN1AC1Ev"), Code("A::A", symbol="_ZN1AC2Ev")],
                             {"A::A": 3}),
    "a template's clones": ([Code("f<int>", file, 0, "_Z1fIiEvv.isra.0")
                             for file in ("a.cc", "b.cc")], {"f<int>": 3}),
    "a lambda's copies": (
        [Code("f::{lambda#1}::operator()", "/a.cc", 4, ""),
         Code("f(int)::{lambda()#1}::operator()", "/a.cc", 4, "_ZZ1fiENKUlvE_clEv")],
        {"f(int)::{lambda()#1}::operator()": 3}),
    "closures": ([closure(1, 10), closure(2, 20), closure(3, 20)],
                 {"app::main::{{closure}} (main.rs:10)": 1,
                  "app::main::{{closure}} (main.rs:20)": 6}),
    "closures without lines": ([closure(1), closure(2)],
                               {"app::main::{{closure}} (#1)": 1,
                                "app::main::{{closure}} (#2)": 2}),
    "instances": ([rust("app::f", 1), rust("app::f", 2).but(file="app.1f-cgu.1")], {"app::f": 3}),
    "two modules": ([BARE, BARE.but(module="/srv/libx.so.1", **LATER)],
                    {"tally (app)": 1, "tally (libx.so.1)": 2}),
    "two modules of one name": ([BARE.but(module="/srv/a/p.so"),
                                 BARE.but(module="/srv/b/p.so", **LATER)],
                                {"tally (a/p.so)": 1, "tally (b/p.so)": 2}),
    "a header in two modules": (
        [INLINE, INLINE.but(module="/srv/libx.so", file="/one/x/../include/hash.h", **LATER)],
        {"hash": 3}),
    "lines of an included file": (
        [TALLY.but(address=100), TALLY.but(file="/one/b.c", address=900),
         *(Code("tally", "/one/ops.def", line=1, address=at) for at in (120, 880))],
        {"tally (parse.c)": 5, "tally (b.c)": 10}),
    "an included file in 0.1.0": ([TALLY, TALLY.but(file="/one/src/parse.y")], {"tally": 3}),
    "the profiler's wrapper": (
        [Code("poll", module="/lib/libc.so.6"),
         Code("poll", module="/lib/librumprof-stub.so", **LATER)],
        {"poll": 1, "poll (librumprof-stub.so)": 2}),
    "the vdso": ([Code("time", module="/lib/libc.so.6"), Code("time", module="[vdso]", **LATER)],
                 {"time": 3}),
    "scripts": ([SCRIPT, SCRIPT.but(file="/srv/1/admin/index.js")],
                {"handle (routes/index.js)": 1, "handle (admin/index.js)": 2}),
    "a name like a label": ([TALLY, TALLY.but(file="/b.c"), Code("tally (b.c)")],
                            {"tally (parse.c)": 1, "tally (/b.c)": 2, "tally (b.c)": 4}),
}

MOVED = {"file": "/two/src/parse.c", "start": 30, **LATER}
VERSIONS = {
    "moved": ([[TALLY], [TALLY.but(**MOVED)]], {"tally": 3}),
    "renamed program": ([[TALLY.but(module="/a/app-1.2")],
                         [TALLY.but(module="/b/app.new", **MOVED)]],
                        {"tally": 3}),
    "library": ([[BARE.but(module="/a/libx.so.1")], [BARE.but(module="/a/libx.so.2", **LATER)]],
                {"tally": 3}),
    "one base name": ([[TALLY, TALLY.but(file="/one/lib/parse.c")],
                       [TALLY.but(**MOVED | {"file": "/two/lib/parse.c"}), TALLY.but(**MOVED)]],
                      {"tally (src/parse.c)": 9, "tally (lib/parse.c)": 6}),
    "debug information on one side": (
        [[TALLY, TALLY.but(file="/one/src/global.c")],
         [BARE.but(**LATER), BARE.but(file="parse.c", **LATER)]],
        {"tally (parse.c)": 9, "tally (global.c)": 6}),
    "one build, stripped on one side": ([[TALLY], [BARE]], {"tally": 3}),
    "a header's copies": ([[INLINE], [Code("hash", file, **LATER) for file in ("a.c", "b.c")]],
                          {"hash": 7}),
    "overloads": ([[SCALE, SCALE.but(symbol="_Z5scaled", start=9)],
                   [Code("scale", symbol="_Z5scaled", **LATER)]],
                  {"scale(int)": 1, "scale(double)": 6}),
    "closures that moved onto each other's lines": (
        [[closure(1, 10), closure(2, 20)], [closure(3, 20, **LATER), closure(4, 30, **LATER)]],
        {"app::main::{{closure}} (main.rs:20)": 5, "app::main::{{closure}} (main.rs:30)": 10}),
    "a closure that only one side ran": (
        [[[rust("app::main", 7, 5), closure(1, 10)], closure(2, 20)],
         [[rust("app::main", 8, 15, **LATER), closure(4, 20, **LATER)]]],
        {"app::main::{{closure}} (#1)": 2, "app::main::{{closure}} (#2)": 5}),
    "new hashes": ([[rust("app::f", 1)], [rust("app::f", 2, 9, **LATER)]], {"app::f": 3}),
    "no guess": ([[TALLY, TALLY.but(file="/one/b.c")], [BARE.but(**LATER)]],
                 {"tally (parse.c)": 1, "tally (b.c)": 2, "tally (app)": 4}),
    "offsets": ([[Code("app+0x10")], [Code("app+0x10", **LATER)]],
                {"app+0x10 (build aaaa)": 1, "app+0x10 (build bbbb)": 2}),
    "two programs": ([[Code("main", "/a/main.c", 1)],
                      [Code("main", "/b/main.c", 1, module="/srv/tool", **LATER)]],
                     {"main (app)": 1, "main (tool)": 2}),
    "go": ([[GO], [GO.but(file="/two/work.go", start=30)]], {"main.work": 3}),
    "scripts": ([[SCRIPT], [SCRIPT.but(file="/srv/2/routes/index.js", line=20)]], {"handle": 3}),
}
CASES = ({name: ([codes], rows) for name, (codes, rows) in ONE_PROFILE.items()} |
         {f"versions: {name}": case for name, case in VERSIONS.items()})


@pytest.mark.parametrize("lists, rows", CASES.values(), ids=CASES)
def test_rows(sandbox, lists, rows):
    profiles = versions(*lists)
    assert self_values(sandbox, *profiles) == rows
    assert set(rows) <= set(table_names(sandbox, 0, *profiles))


def test_why_reads_one_profile_at_a_time_and_agrees(sandbox):
    lists, rows = VERSIONS["debug information on one side"]
    [whole] = explanations(sandbox, *save(sandbox, versions(*lists)))
    assert {cause["function"]: cause["time_ns"] // 10**6 for cause in whole["causes"]} == rows


def test_very_many_namesakes(sandbox):
    builds = [sighted([TALLY.but(file=f"/{root}/{n}.c", build=root) for n in range(300)])
              for root in ("one", "two")]
    assert sorted(table_names(sandbox, 0, *builds)) == sorted(f"tally ({n}.c)" for n in range(300))


def record(sandbox, program, name):
    sandbox.profile(program)
    return (sandbox.folder / "profile.pprof").rename(sandbox.folder / name)


def waiting_functions(sandbox, *files):
    return {stack[-2] for stack in folded(sandbox, *files) if stack[-1] == "poll"}


def test_a_c_program_in_three_builds(sandbox):
    others = ["namesakes/net/util.c", "namesakes/disk/util.c"]
    first, moved, bare = (
        record(sandbox, programs.build("namesakes/statics.c", *others, *flags), f"{n}.pprof")
        for n, flags in enumerate([[], ["-DLATER_VERSION", f"-ffile-prefix-map={programs.ROOT}=/b"],
                                   ["-g0", "-static"]]))
    whole = {"in_two_files", "also_inlined", "in_two_pieces", "tally (statics.c)"}
    apart = {"tally (net/util.c)", "tally (disk/util.c)"}
    assert waiting_functions(sandbox, first) == whole | apart
    assert waiting_functions(sandbox, first, moved) == whole | apart
    # Without debug information, an inlined function's time is its caller's.
    assert waiting_functions(sandbox, bare) == whole | {
        "main", "tally (util.c)", "tally (util.c#2)"}
    assert {stack[-3:-1] for stack in folded(sandbox, bare, moved)
            if stack[-1] == "poll" and stack[-3].startswith("from_")} == {
        ("from_net", "tally (net/util.c)"), ("from_disk", "tally (disk/util.c)")}
    assert "in_two_files (in poll)" in table_names(sandbox, 1, bare)


def test_a_cxx_program(sandbox):
    sandbox.profile(programs.build("namesakes/overloads.cc"))
    assert waiting_functions(sandbox, "profile.pprof") == {
        "scale(int)", "scale(double)", "shift (overloads.cc:16)", "shift (overloads.cc:21)",
        "main::{lambda#1}::operator()", "main::{lambda()#2}::operator()", "Shape::Shape"}

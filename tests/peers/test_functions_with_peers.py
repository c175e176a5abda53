"""Namesakes and the program's own functions in Rust, with GLib, and in the pages."""

import re

from support import programs
from support.functions import Code, labels, sighted, table_names
from support.validation import MS, save

SOURCES = programs.SOURCES / "namesakes"


def test_rust_in_two_versions_of_which_one_has_debug_information(sandbox):
    for name, flags in [("new", ["-g"]), ("old", ["-Cmetadata=old"])]:
        built = sandbox.run("rustc", "-O", *flags, SOURCES / "closures.rs", "-o", name)
        assert built.returncode == 0, built.stderr
        sandbox.profile(sandbox.folder / name)
        (sandbox.folder / "profile.pprof").rename(sandbox.folder / f"{name}.pprof")
        assert any("hashbrown::" in label for label in labels(sandbox, f"{name}.pprof"))
        rows = table_names(sandbox, 1, f"{name}.pprof")
        assert any(row.startswith("closures::") and "(in " in row for row in rows)
        assert not [row for row in rows if re.match("<?(hashbrown|core|alloc)::", row)]
    assert {label for label in labels(sandbox, "new.pprof") if "closures::main::{" in label} == {
        "closures::main::{{closure}} (closures.rs:31)",
        "closures::main::{{closure}} (closures.rs:32)"}
    both = labels(sandbox, "old.pprof", "new.pprof")
    assert {label for label in both if re.match("closures::(generic|count_words)( |$)", label)} == {
        "closures::generic", "closures::count_words"}


def test_time_in_glib_goes_to_its_caller(sandbox):
    sandbox.profile(programs.build("namesakes/with_glib.c", "-l:libglib-2.0.so.0"))
    assert {"rest (in g_usleep)", "digest (in g_compute_checksum_for_data)"} <= set(
        table_names(sandbox, 1, "profile.pprof"))


def test_the_page_keeps_namesakes_apart_and_compares_each_with_itself(sandbox, page):
    def version(root, start, first_ms):
        codes = [Code("tally", f"/{root}/{file}", start, build=root) for file in ("a.c", "<i>b.c")]
        return sighted(*([Code("main", build=root), code] for code in codes), first_ms=first_ms)

    files = save(sandbox, [version("one", 3, 100), version("two", 30, 400)])
    page.view(sandbox, *files, fragment="#tab=compare")
    assert page.functions == {"tally (a.c)": [100 * MS, 400 * MS],
                              "tally (<i>b.c)": [200 * MS, 800 * MS]}
    page.open(sandbox.folder / "page.html", "#tab=functions&search=b.c")
    assert page.functions == {"tally (<i>b.c)": [1000 * MS]}
    assert any("tally (<i>b.c)" in line for line in page.explanation)

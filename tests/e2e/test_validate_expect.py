"""`rumprof validate --expect` reads and judges as Datadog's prof-correctness does."""

import json

import pytest

from support.pprof import CPU, WALL
from support.validation import MS, SECOND, START, Draft, findings, ids, save, validate


def profile():
    """Of its 3 s of CPU time, a has 1 and b has 2."""
    return (Draft().sample("main;?;a", labels={"thread name": "ui", "span_id": 12})
            .sample("main;run+b", cpu=2 * SECOND, thread=8, labels={"end_timestamp_ns": START}))


def expectation(*entries, top=None, **more):
    return {"stacks": [{"profile-type": CPU, "stack-content": list(entries)} | more]} | (top or {})


def entry(pattern, **more):
    return {"regular_expression": pattern} | more


@pytest.mark.parametrize("pattern, labels, seconds", [
    ("^main;a$", None, 1), ("^main;run;b$", None, 2), ("main", None, 3), ("b;run", None, 0),
    (r"(?i)^MAIN;(?P<leaf>[[:lower:]])\z", None, 1), (r"\Qrun;\E\pL", None, 2),
    (".*", [{"key": "thread name", "values": ["ui"]}], 1),
    (".*", [{"key": "thread name", "values": ["ui", "io"]}], 0),
    (".*", [{"key": "thread id", "values": ["8"]}], 2),
    (".*", [{"key": "thread id", "values_regex": "^[78]$"}], 3),
    (".*", [{"key": "thread id", "values": ["8"]}, {"key": "thread name", "values_regex": "."}], 0),
    (".*", [{"key": "span id", "values": ["12"]}], 1),
    (".*", [{"key": "end_timestamp_ns", "values_regex": "^179"}], 2),
])
def test_which_samples_match(sandbox, pattern, labels, seconds):
    expect = expectation(entry(pattern, value=1, labels=labels))
    finding, = findings(validate(sandbox, profile(), expect=expect))
    assert finding["figures"]["actual"] == seconds * SECOND


@pytest.mark.parametrize("expect, failed", [
    (expectation(entry(";a", percent=33), entry(";b", percent=66)), []),
    (expectation(entry(";b", percent=67)), ["expect-percent"]),
    (expectation(entry(";b", percent=70), **{"error-margin": 4}), []),
    (expectation(entry(";b", percent=70, error_margin=0), **{"error-margin": 4}),
     ["expect-percent"]),
    (expectation(entry(";a", value=800 * MS, error_margin=25)), []),
    (expectation(entry(";a", value=800 * MS, error_margin=24)), ["expect-value"]),
    (expectation(entry(";a", value=100 * MS), top={"scale_by_duration": True}), []),
    (expectation(entry(";c", value=0)), []),
    (expectation(entry(";a", value=0, error_margin=1000)), ["expect-value"]),
    (expectation(entry(";a"), entry("main"), **{"value-matching-sum": 4 * SECOND}), []),
    (expectation(entry(";a", percent=50), **{"profile-type": WALL}), []),
    ({"stacks": [], "note": "nothing yet"}, []),
])
def test_the_arithmetic(sandbox, expect, failed):
    assert ids(validate(sandbox, profile(), expect=expect)) == failed


@pytest.mark.parametrize("expect, warnings, held", [
    (expectation(entry(";c", percent=2, error_margin=3)), 1, 0),
    (expectation(entry(";c", value=5, error_margin=100)), 1, 0),
    (expectation(entry(";c", value=5, percent=2, error_margin=100)), 1, 0),
    (expectation(entry(";a", percent=2, error_margin=3, labels=[{"key": "k", "values": ["v"]}])),
     1, 0),
    (expectation(entry(";c", percent=0), **{"value-matching-sum": 5, "error-margin": 100}), 1, 1),
    (expectation(entry(";a"), entry(";c"), **{"value-matching-sum": SECOND}), 1, 1),
    (expectation(entry(";c", percent=0, value=0, error_margin=3)), 0, 2),
    (expectation(entry(";c"), **{"value-matching-sum": 0}), 0, 1),
])
def test_a_margin_does_not_cover_a_pattern_that_matches_nothing(sandbox, expect, warnings, held):
    report = validate(sandbox, profile(), expect=expect)
    assert ids(report) == ids(report, "warning") == ["expect-no-match"] * warnings
    assert report["expectations"]["held"] == held
    strict = sandbox.rumprof("validate", "--strict", "--expect", "expected.json", "0.pprof")
    assert strict.returncode == warnings


def test_a_profile_without_names_does_not_show_that_a_function_is_absent(sandbox):
    expect = expectation(entry("leak", percent=0),
                         entry(".*", value=0, labels=[{"key": "thread id", "values": ["9"]}]))
    report = validate(sandbox, Draft().sample("?"), expect=expect)
    finding, = findings(report, "warning")
    assert "/leak/" in finding["message"] and "no function names" in finding["message"]
    assert report["expectations"] == {"checked": 2, "held": 1}


def test_each_chosen_file_is_judged_alone_and_only_the_first_by_name_is_excused(sandbox):
    top = {"allow_first_profile_failure": True, "pprof-regex": "^none"}
    expect = expectation(entry(";a", percent=1), top=top, **{"pprof-regex": r"^[12]\."})
    report = validate(sandbox, *reversed(save(sandbox, [profile()] * 3)), expect=expect)
    assert ids(report) == ["expect-percent", "expect-excused"]
    assert [len(file["findings"]) for file in report["files"]] == [1, 1, 0]
    assert report["expectations"] == {"checked": 2, "held": 0}


def test_a_file_whose_name_is_no_utf8_is_chosen_too(sandbox):
    (path,) = save(sandbox, [profile()])
    renamed = (sandbox.folder / path).rename(sandbox.folder / "caf\udce9.pprof")
    expect = expectation(entry(";a", percent=1), **{"pprof-regex": r"^caf.\.pprof$"})
    assert ids(validate(sandbox, renamed, expect=expect)) == ["expect-percent"]


def test_a_pattern_that_defeats_backtracking_is_still_answered(sandbox):
    deep = ";".join(["a"] * 200)
    draft = Draft().sample(f"z;{deep};y").sample(f"{deep};z", thread=8)
    expect = expectation(entry(".*a.*a.*a.*a.*a.*a;z", percent=50),
                         entry("(a;|a;a;)+z$", percent=50))
    assert validate(sandbox, draft, expect=expect)["expectations"] == {"checked": 2, "held": 2}


def run(sandbox, data):
    (sandbox.folder / "e.json").write_bytes(data)
    return sandbox.rumprof("validate", "--expect", "e.json", *save(sandbox, [profile()]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(sandbox, encoding):
    text = json.dumps(expectation(entry("é|;a", percent=33)), indent=2, ensure_ascii=False)
    result = run(sandbox, text.replace("\n", "\r\n").encode(encoding))
    assert result.returncode == 0 and "1 of 1 expectations held" in result.stdout


@pytest.mark.parametrize("expect, cause", [
    ('{"stacks": [,]}', "line 1, column 13"),
    ({}, "stacks is missing"),
    ({"stacks": []}, "no note says why"),
    (expectation(), "stacks[0].stack-content is missing or empty"),
    (expectation(entry("a")), "stacks[0].stack-content[0].value or percent must be given"),
    (expectation(entry("a", percent=33.3)), "percent must be a whole number"),
    (expectation(entry("a", value=1), entry("(", value=1)),
     "stack-content[1].regular_expression is not a regular expression"),
    (expectation(entry("a", value=1, labels=[{"key": "k"}])), "labels[0].values or values_regex"),
    (expectation(entry(";a", percent=30), error_margin=5),
     "stacks[0].error_margin is ignored; here it is spelt error-margin"),
])
def test_a_bad_file_is_explained(sandbox, expect, cause):
    result = run(sandbox, (expect if isinstance(expect, str) else json.dumps(expect)).encode())
    assert result.returncode == 1 and cause in result.stderr

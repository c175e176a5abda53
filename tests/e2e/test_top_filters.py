"""The filters and forms of `rumprof top`. tests/peers/test_reading_with_go.py compares figures."""

import json

import pytest

from support import pprof
from support.fixtures import saved_request, write_fixtures
from support.top import figures, top_json
from support.validation import MS, SECOND, Draft, request, save, window


def named(name, **more):
    return {"thread name": name, **more}


def shop():
    """Each leaf has a time of its own."""
    return (window(0, "#tag=env:prod", "#tag=profiling_cohort:cpu")
            .sample("main;draw;a.b", 1, 0, 1, named("shop", **{"trace endpoint": "Cart"}))
            .sample("main;draw;axb", 2, 0, 1, named("shop", env="test"))
            .sample("work;parse+lex", 4, 0, 2, named("worker", size=10))
            .sample("work;save", 8, 0, 3, named("worker", url="http://a,b")))


def leaves(sandbox, inputs, *options, **run_options):
    result = sandbox.rumprof("top", "--folded", *save(sandbox, inputs), *options, **run_options)
    assert result.returncode == 0, result.stderr
    return " ".join(line.split()[0].split(";")[-1] for line in result.stdout.splitlines())


@pytest.mark.parametrize("options, kept", [
    ("--thread worker", "lex save"),
    ("--thread 3", "save"),
    ("--thread main", "a.b axb"),
    ("--thread main --thread 2", "a.b axb lex"),
    ("--tag env:prod", "a.b lex save"),
    ("--tag env:test", "axb"),
    ("--tag env:test --tag env:prod", "a.b axb lex save"),
    ("--tag cohort:cpu --tag size:10", "lex"),
    ("--tag view:Cart", "a.b"),
    ("--tag url:http://a,b", "save"),
    ("--tag process_name:app --ignore draw", "lex save"),
    ("--focus a.b", "a.b"),
    ("--focus parse --focus axb", "axb lex"),
    ("--focus work --ignore lex", "save"),
])
def test_what_a_filter_keeps(sandbox, options, kept):
    assert leaves(sandbox, [shop()], *options.split()) == kept


def test_no_variable_sets_a_filter_or_a_form(sandbox):
    variables = {"DD_TAGS": "env:test", "RUMPROF_TAGS": "env:test", "RUMPROF_JSON": "1"}
    assert leaves(sandbox, [shop()], env=variables) == "a.b axb lex save"


def test_tags_belong_to_each_input(sandbox):
    one = Draft(comments=["#tag=version:1", "note=of the first"]).sample("first")
    two = request(Draft().sample("second"), {"tags_profiler": "service:shop,version:2"})
    three = saved_request(bytes(Draft().sample("third")),
                          line="POST /ingest?name=shop%7Bversion=3%7D&format=pprof HTTP/1.1")
    for version, kept in enumerate(["first", "second", "third"], 1):
        assert leaves(sandbox, [one, two, three], "--tag", f"version:{version}") == kept
    report = top_json(sandbox, "0.pprof", "1.pprof", "--tag", "version:2")
    assert report["notes"] == []
    assert (report["types"][0]["total"], report["types"][0]["unfiltered"]) == (2e9, 4e9)


def test_a_merged_file_is_not_divided_by_a_tag(sandbox):
    merged = Draft(comments=["#tag=version:1", "#tag=version:2"]).sample("both")
    assert leaves(sandbox, [merged], "--tag", "version:1", "--tag", "version:2") == "both"
    result = sandbox.rumprof("top", "0.pprof", "--tag", "version:1")
    assert (result.returncode, result.stdout) == (1, "")
    assert "0.pprof: it was merged from profiles with different values of the tag version" \
        in result.stderr


def test_threads_are_judged_over_all_inputs_even_from_a_pipe(sandbox):
    early = window(0).sample("start", thread=2, labels=named("app")).sample("loop", thread=1)
    late = window(1).sample("serve", thread=2, labels=named("main"))
    save(sandbox, [late])
    piped = sandbox.rumprof("top", "--folded", "--thread", "main", "-", "0.pprof",
                            input=bytes(early), text=False)
    assert piped.stdout.split()[::2] == [b"start", b"serve"]


def test_a_thread_of_any_sample_type_can_be_chosen(sandbox):
    heap = Draft(types=["space"], unit="bytes").sample("a", thread=1).sample("b", thread=2)
    assert leaves(sandbox, [heap], "--thread", "2") == "b"


@pytest.mark.parametrize("options, status, said", [
    ("--thread ui", 1, "no thread 'ui'. There are:\n  1  shop\n  2  worker\n  3  worker\n"),
    ("--tag env:dev", 1, "label 'env:dev'. There are:\n  env:prod\n  env:test\n"),
    ("--tag team:a", 1, "These are the keys:\n  runtime-id\n"),
    ("--focus SAV", 1, "contains 'SAV'. These are like it:\n  save\n"),
    ("--focus a.*", 1, "These are the largest:\n  save\n  lex\n  axb\n  a.b\n"),
    ("--callers dra", 1, "no function is named 'dra'. These are like it:\n  draw\n"),
    ("--thread worker --focus draw", 1, "no sample is left by these filters together"),
    ("--ignore absent", 0, "contains 'absent'"),
    ("--thread ui --thread worker", 0, "no thread 'ui'"),
    ("--tag env=prod", 2, "--tag: 'env=prod' is not KEY:VALUE"),
    ("--json --folded", 2, "--json cannot be combined with --folded"),
])
def test_what_matches_nothing_says_what_there_is(sandbox, options, status, said):
    result = sandbox.rumprof("top", *save(sandbox, [shop()]), *options.split())
    assert (result.returncode, bool(result.stdout)) == (status, status == 0)
    assert said in result.stderr


def test_a_filter_takes_a_row_of_namesakes_by_its_label(sandbox):
    drafts = [Draft().sample("tally", wall) for wall in (1, 2)]
    for draft, file in zip(drafts, ["parse.c", "net.c"]):
        draft.message.function[0].filename = draft.string(file)
        draft.message.function[0].start_line = 1
    files = save(sandbox, drafts)
    assert figures(top_json(sandbox, *files)["functions"]) == {
        "tally (parse.c)": 1, "tally (net.c)": 2}
    assert top_json(sandbox, *files, "--focus", "tally (net.c)")["types"][0]["total"] == 2


@pytest.mark.parametrize("thread", [[], ["--thread", "main"]])
def test_hidden_idle_time_is_what_why_leaves_out(sandbox, thread):
    folder = write_fixtures(sandbox) / "wall-and-cpu"
    why = json.loads(sandbox.rumprof("why", "--json", folder, *thread).stdout)["explanations"][-1]
    all_wall, all_cpu = top_json(sandbox, folder, *thread)["types"]
    wall, cpu = top_json(sandbox, folder, "--hide-idle", *thread)["types"]
    assert (wall["total"], all_wall["total"] - wall["total"]) == (why["total_ns"], why["idle_ns"])
    assert why["idle_ns"] > 0 and cpu["total"] == all_cpu["total"]


def test_an_idle_sample_without_a_state_keeps_its_computing(sandbox):
    files = save(sandbox, [Draft().sample("main;poll", SECOND, 10 * MS)] * 2)
    assert [kind["total"] for kind in top_json(sandbox, *files, "--hide-idle")["types"]] == [
        20 * MS, 20 * MS]


def test_a_selection_of_stacks_keeps_its_margins(sandbox):
    """Only whole threads have measured totals."""
    files = save(sandbox, [Draft(period=10 * MS).sample("left").sample("right")])
    whole = top_json(sandbox, *files)
    part = top_json(sandbox, *files, "--focus", "left")
    margin = whole["functions"][0]["self_margin"]
    assert 210 * MS < margin[pprof.WALL] < 220 * MS
    assert part["functions"] == whole["functions"][:1]
    assert part["threads"][0]["margin"] == margin
    assert part["types"][0]["margin"] == margin[pprof.WALL]
    thread = top_json(sandbox, *files, "--thread", "7")
    assert thread == whole and thread["types"][0]["margin"] is None
    assert sandbox.rumprof("top", *files, "--focus", "left").stdout.splitlines()[:2] == [
        "2.00 s ±220 ms of wall time and 1.00 s ±160 ms of CPU time in 1 thread, over 10.0 s.",
        "The filters kept 50.0% of 4.00 s and 50.0% of 2.00 s. Shares are of what they kept."]


def test_callers_and_lines_as_text(sandbox):
    draft = (Draft(types=[pprof.WALL], period=0).sample("main;walk;walk;leaf", 3 * SECOND)
             .sample("walk", SECOND).sample("main", 4 * SECOND))
    draft.message.function[0].filename = draft.string("/src/./app.c")
    draft.message.location[0].line[0].line = 12
    result = sandbox.rumprof("top", *save(sandbox, [draft]), "--callers", "walk", "--lines")
    assert [" ".join(line.split()) for line in result.stdout.splitlines()[1:]] == [
        "", "wall self wall total function", "1.00 s 12.5% 4.00 s 50.0% walk",
        "", "wall time caller of walk", "3.00 s 37.5% main /src/app.c:12",
        "1.00 s 12.5% [no caller]"]


def test_the_members_of_json(sandbox):
    draft = window(0, "note=a note", "#total.loss.stacks_truncated=2", types=["cpu"], period=0)
    draft.sample('"\x1b', 5, labels=named("ui", process_id="1"))
    row = {"name": '"\x1b', "file": None, "line": None}
    five, none = {pprof.CPU: 5}, {pprof.CPU: None}
    assert top_json(sandbox, *save(sandbox, [draft])) == {
        "format": 1, "duration_ns": 10 * SECOND, "is_difference": False,
        "types": [{"name": pprof.CPU, "unit": "nanoseconds", "total": 5, "margin": None,
                   "whole": 5, "unfiltered": 5}],
        "functions": [row | {"self": five, "self_margin": none, "total": five,
                             "total_margin": none}],
        "own_functions": [row | {"call": None, "value": five, "margin": none}],
        "threads": [{"name": "ui", "id": "7", "process_id": "1", "value": five, "margin": none}],
        "callers": None, "notes": ["a note"], "losses": {"stacks_truncated": 2}}

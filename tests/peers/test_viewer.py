"""The page in Chromium, on profiles whose contents are known."""

import json
import pathlib

import pytest
from selenium.webdriver import ActionChains, Keys

from support import pprof, programs
from support.local_intake import SECOND, START_NS, LocalIntake
from support.margins import time_ns, top_margins
from support.page import go_pprof, go_top
from support.pprof import CPU, WALL
from support.validation import Draft, save

MS = 10**6
GO_PROGRAM = pathlib.Path(__file__).parents[1] / "programs" / "validate" / "profiles.go"
HOSTILE = ["</script><script>window.hacked=1</script>", "<!--<script>", "__proto__",
           "<img src=x onerror=window.hacked=1>", "a=b&c#d%;'\"\\\u2028é", "constructor"]


def write(sandbox, samples, name="made.pprof", comments=(), types=(WALL, CPU)):
    """Each sample is (stack from its root, thread, end_ms, wall_ms, cpu_ms[, labels])."""
    message = pprof.message_class()(time_nanos=START_NS, duration_nanos=SECOND)
    strings, functions, threads = {"": 0}, {}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    for kind in types:
        message.sample_type.add(type=string(kind), unit=string("nanoseconds"))
    for stack, thread, end_ms, wall_ms, cpu_ms, *labels in samples:
        sample = message.sample.add(
            location_id=[functions.setdefault(frame, len(functions) + 1) for frame in stack][::-1],
            value=[wall_ms * MS, cpu_ms * MS][:len(types)])
        sample.label.add(key=string("thread id"), num=threads.setdefault(thread, len(threads) + 1))
        sample.label.add(key=string("end_timestamp_ns"), num=START_NS + end_ms * MS)
        for key, value in {"thread name": thread, **dict(*labels)}.items():
            sample.label.add(key=string(key), str=string(value))
    for frame, number in functions.items():
        message.function.add(id=number, name=string(frame))
        message.location.add(id=number).line.add(function_id=number)
    message.comment.extend(map(string, comments))
    message.string_table.extend(text.encode() for text in strings)
    (sandbox.folder / name).write_bytes(message.SerializeToString())
    return name


def event(kind, name, start_ms, duration_ms):
    return json.dumps({"id": name, "type": kind, "name": name,
                       "start_ns": START_NS + start_ms * MS, "duration_ns": duration_ms * MS})


def in_ms(rows):
    return {name: [value / MS for value in values] for name, values in rows.items()}


APP = [(["main", "parse", "parse", "scan"], "ui", 200, 200, 200, {"trace endpoint": "Feed"}),
       (["main", "draw", "scan"], "ui", 300, 100, 50, {"trace endpoint": "Feed"}),
       (["main", "save", "lock"], "ui", 1000, 700, 0, {"trace endpoint": "Photo"}),
       (["pool", "sleep"], "worker", 1000, 1000, 0)]


def test_the_table_sorts_and_counts_recursion_once(sandbox, page):
    page.view(sandbox, write(sandbox, APP), fragment="#tab=functions&scope=total")
    assert list(page.functions)[-1] == "draw"
    assert in_ms(page.functions)["parse"] == [200, 200, 0]
    page.click("[data-key='sort:gap']")
    assert list(page.functions)[:2] == ["scan", "parse"]
    assert page.text("[data-column=gap]") == "+85.0"  # all of the CPU time, 15% of the wall time
    page.click("[data-key='sort:name']")
    assert list(page.functions) == sorted(page.functions)
    page.click("[data-key='row:scan']")
    assert in_ms(page.rows("#callers tr")) == {"parse": [200, 200], "draw": [100, 50]}
    page.click("[data-key='Callers:parse']")
    assert in_ms(page.rows("#callees tr")) == {"parse": [200, 200], "scan": [200, 200]}


def margins_in(page):
    cells = [time_ns(cell.text) for cell in page.all("#panel .card:has(.switch) .margin")]
    return dict(zip(page.functions, cells, strict=True))


def test_margins_are_those_of_top_also_after_a_merge_by_go(sandbox, page):
    seldom = {"rumprof.interval_ns": 2 * SECOND}
    queued = {"rumprof.interval_ns": 20 * MS}
    files = save(sandbox, [
        Draft().sample("query", 8 * SECOND, 0, 8, seldom).sample("park", 90 * SECOND, 0, 8, seldom),
        Draft().sample("draw", labels=queued | {"rumprof.doubt_permille": 50})
        .sample("parse", labels=queued).sample("poll", cpu=0)])
    go_pprof(sandbox, "-proto", "-output=merged.pprof", *files)
    expected = top_margins(sandbox, *files)
    assert top_margins(sandbox, "merged.pprof") == expected
    page.view(sandbox, *files, fragment="#tab=functions")
    assert margins_in(page) == {name: wall[1] for name, (wall, _) in expected.items()}
    page.click("[data-key='sort:cpu']")
    assert margins_in(page) == {name: cpu[1] for name, (_, cpu) in expected.items()}
    assert "95% margin" in page.text("#panel") and "rumprof." not in page.text("body")
    # The total of a selected thread is measured, which leaves its only function little room.
    page.view(sandbox, *save(sandbox, [Draft().sample("draw").sample("park", cpu=0, thread=8)]),
              fragment="#tab=functions")
    assert margins_in(page)["draw"] == 220 * MS
    page.open(sandbox.folder / "page.html", "#tab=functions&where=thread+id%3D7")
    assert margins_in(page) == {"draw": 39 * MS}


def test_each_filter_narrows_everything(sandbox, page):
    operation = "#rum_event=" + event("vital", "pay", 250, 250)
    page.view(sandbox, write(sandbox, APP, comments=[operation]))
    assert page.totals == [2000 * MS, 250 * MS]
    page.click("[data-key=idle]")
    assert page.totals == [1000 * MS, 250 * MS] and "worker" not in page.text("#timeline")
    page.press("]", "3")
    assert page.totals == pytest.approx([250 * MS, 25 * MS], abs=1000)
    assert list(page.functions) == ["lock", "scan"]
    page.press("4")
    # Per second, outside the operation and in it: 225 ms in 750, and 25 in 250.
    assert page.figures("#answer-cpu") == pytest.approx([300 * MS, 100 * MS], abs=1000)
    page.press(Keys.ESCAPE)
    page.choose("Only", "view: Photo")
    assert page.totals == [700 * MS, 0]
    page.click(".chip")

    lane = page.find(".thread .track")
    ActionChains(page.driver, duration=0).move_to_element(lane).click_and_hold().move_by_offset(
        lane.size["width"] // 4, 0).release().perform()
    assert page.totals == pytest.approx([500 * MS, 0], abs=5 * MS)
    page.press(*[Keys.LEFT] * 30, on="#timeline")
    assert page.totals == pytest.approx([500 * MS, 225 * MS], abs=5 * MS)


def test_work_after_a_wait_is_not_put_inside_it(sandbox, page):
    samples = [(["wait"], "ui", 500, 400, 0), (["work"], "ui", 550, 100, 100)]
    hang = "#rum_event=" + event("error", "hang", 100, 400)
    page.view(sandbox, write(sandbox, samples, comments=[hang]))
    assert page.totals == [500 * MS, 100 * MS]
    page.press("h")
    assert page.totals == pytest.approx([400 * MS, 0], abs=1000)


@pytest.mark.parametrize("types", [(WALL, CPU), (WALL,)])
@pytest.mark.parametrize("work_ends_ms", [[505], [200, 300, 505]], ids=["woken", "polling"])
def test_brief_work_inside_a_wait_does_not_move_the_wait(sandbox, page, types, work_ends_ms):
    # A wait is seen to end only at the next tick, and waits at one stack are joined.
    samples = [(["wait"], "ui", 510, 400, 0),
               *((["work"], "ui", end_ms, 5, 5) for end_ms in work_ends_ms)]
    hang = "#rum_event=" + event("error", "hang", 120, 350)
    page.view(sandbox, write(sandbox, samples, comments=[hang], types=types))
    page.press("h", "3")
    assert page.functions["wait"][0] == pytest.approx(350 * MS, abs=1000)


def test_a_cohort_without_cpu_time_is_not_taken_for_waiting(sandbox, page):
    page.view(sandbox, write(sandbox, APP, "a.pprof", ["#tag=profiling_cohort:cpu"]),
              write(sandbox, APP[:2], "b.pprof", ["#tag=profiling_cohort:control"], [WALL]))
    assert page.totals == [2300 * MS, 250 * MS] and page.figures("#total-waiting") == [1750 * MS]
    assert "CPU time was off in 1 of the 2 profiles" in page.text()
    page.press("4")
    assert "A has no CPU time to compare" in page.text("#panel")
    assert in_ms(page.functions)["scan"] == [300, 300]


def test_names_stay_text(sandbox, page):
    samples = [(HOSTILE[:i + 1], name, 100 * (i + 1), 100, 50, {"trace endpoint": name, name: name})
               for i, name in enumerate(HOSTILE)]
    comments = [comment for i, name in enumerate(HOSTILE) for comment in (
        f"#tag=service:{name}", f"#tag={name}:{name}", f"note={name}",
        "#view=" + event("view", name, 100 * i, 100), "#rum_event=" + event(name, name, 0, 1))]
    page.view(sandbox, write(sandbox, samples, "<img src=x>.pprof", comments))
    for selector in ".thread .name", "button.event":
        assert {e.get_attribute("textContent") for e in page.all(selector)} == set(HOSTILE)
    assert any(f"in {HOSTILE[0]}." in line for line in page.explanation)
    page.press(Keys.DOWN, on=".flame")
    assert page.text("#tooltip .name") == page.text("h1").split(", ")[0] == HOSTILE[0]
    page.press(*[Keys.DOWN] * 4, Keys.ENTER)
    page.driver.refresh()
    page.press(Keys.DOWN, on=".flame")
    assert page.text("#tooltip .name") == HOSTILE[5]
    for tab in "12453":
        page.press(tab)
        assert page.all("#panel .card") and not page.all("img") and len(page.all("script")) == 3
    assert set(page.functions) == set(HOSTILE)
    page.choose("Only", f"view: {HOSTILE[4]}")
    assert list(page.functions) == [HOSTILE[4]]
    assert page.driver.execute_script("return window.hacked") is None


def test_the_page_saves_the_folded_stacks_that_the_command_prints(sandbox, page):
    file = write(sandbox, APP + [(["semi;colon", "new\nline"], "other", 10, 10, 10)])
    page.view(sandbox, file)
    page.click("[data-key='folded:cpu']")
    saved = page.folder / "cpu.folded"
    page.wait(lambda: saved.exists() and saved.read_text())
    printed = sandbox.rumprof("view", "--folded", "--by", "cpu", file).stdout
    assert f"main;draw;scan {50 * MS}\n" in printed
    assert sorted(saved.read_text().splitlines()) == sorted(printed.splitlines())


def test_it_shows_what_the_validator_finds(sandbox, page):
    file = write(sandbox, [(["main"], "ui", 100, 100, 900)])
    page.view(sandbox, file, fragment="#tab=findings")
    assert "thread-cpu-over-wall" in sandbox.rumprof("validate", file).stdout
    assert "thread-cpu-over-wall" in page.text("#panel") and page.all(".advice")
    assert not page.all("[data-key='tab:findings'] .good")


def test_the_kernels_count_includes_a_child_that_was_not_profiled(sandbox, page):
    script = f"env -i {programs.build('truth.c')} busy 1; true"
    profile, _ = sandbox.profile("sh", "-c", script)
    totals = profile.totals
    assert totals["outside_cpu_ns"] > totals["process_cpu_ns"]
    page.view(sandbox, "profile.pprof", fragment="#tab=findings")
    kernel, sampled, own, difference, observer = page.figures("#accounts")
    assert observer == totals["observer_cpu_ns"]
    assert kernel == totals["process_cpu_ns"] + totals["outside_cpu_ns"]
    assert (sampled, own) == (profile.total(CPU), totals["profiler_cpu_ns"])
    assert difference == kernel - sampled - own and abs(difference) < kernel / 10


def test_the_kernels_count_is_not_set_against_a_part_of_its_samples(sandbox, page):
    own = ["#process=1 app", "#total.process_cpu_ns=2000000000"]
    for name, comments in ("a", [*own, "#part=0+1/2"]), ("b", [own[0], "#part=1+1/2"]):
        (sandbox.folder / f"{name}.pprof").write_bytes(bytes(Draft(comments=comments).sample()))
    for files, is_shown in (["a.pprof"], False), (["a.pprof", "b.pprof"], True):
        page.view(sandbox, *files, fragment="#tab=findings")
        assert bool(page.all("#accounts")) == is_shown


def test_every_fixture_shows_its_totals_and_every_tab(sandbox, page):
    assert sandbox.rumprof("fixtures", "fixtures").returncode == 0
    folders = sorted((sandbox.folder / "fixtures").iterdir())
    assert {"ios", "wall-only", "zero-cpu"} <= {folder.name for folder in folders}
    for folder in folders:
        expected = json.loads((folder / "totals.json").read_text())
        page.view(sandbox, folder)
        assert page.totals == list(expected["total"].values())
        assert {e.get_attribute("textContent") for e in page.all(".thread .name")} >= set(
            expected["threads"])
        assert ("run --cpu-time" in page.text("#panel")) == (CPU not in expected["total"])
        page.press("2", "4", "5", "3")
        assert set(page.functions) == {stack.split(";")[-1] for stack in expected["stacks"]}
        if folder.name == "ios":
            page.press("h")
            assert page.totals[0] == pytest.approx(2 * 2 * SECOND, rel=0.02)


def test_it_shows_the_profiles_of_go(sandbox, page):
    result = sandbox.run("go", "run", GO_PROGRAM, timeout=300)
    assert result.returncode == 0, result.stderr
    page.view(sandbox, "cpu.pprof")
    assert page.totals == [go_top(sandbox, "cpu.pprof", "cpu")[0]]
    assert "no timeline" in page.text() and "No wall time" in page.text("#panel")
    page.view(sandbox, "allocs.pprof")
    assert page.totals == [go_top(sandbox, "allocs.pprof", "alloc_space", "B")[0]]
    page.choose("Measure", "alloc_objects/count")
    assert page.totals == [pprof.read(sandbox.folder / "allocs.pprof").total("alloc_objects")]
    page.press("2", "4", "5", "3", on=".tab")
    assert "main.work" in page.functions


def test_the_intake_s_page_follows_uploads_filters_and_compares(sandbox, page):
    intake = LocalIntake(sandbox)
    page.open(intake.url + "/")
    assert intake.endpoint in page.text()
    intake.add("service:shop,version:1", [{"function": "old", "cpu": 5 * MS}])
    intake.add("service:shop,version:2", [{"function": "new", "cpu": 7 * MS}], at=1)
    intake.add(f"service:{HOSTILE[3]}", at=2, session=None)
    page.wait(lambda: len(page.all("#uploads tbody tr")) == 3
              and len(page.all("[data-key=Service] option")) == 3
              and HOSTILE[3] in page.text("#sessions"))
    page.choose("Service", "shop")
    page.wait(lambda: len(page.all("#uploads tbody tr")) == 2)
    page.click("a[href*='by=version']")
    page.wait(lambda: page.functions)
    assert in_ms(page.functions) == {"old": [1000, 0, 5, 0], "new": [0, 1000, 0, 7]}

    intake.add("service:shop,version:2", [{"function": "new", "cpu": 1 * MS}], at=3)
    page.click("[data-key=news]")
    page.wait(lambda: page.totals == [3 * SECOND, 13 * MS])
    page.driver.back()
    page.click("#sessions a")
    page.wait(lambda: page.totals == [3 * SECOND, 13 * MS])

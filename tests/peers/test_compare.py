"""The viewer's Compare tab, which must answer as `rumprof diff` does."""

import random

import pytest

from support.comparing import (PERIOD, diff, drawn, operations, pooled, profile, save, save_all,
                               server)
from support.pprof import CPU, WALL
from support.validation import MS, SECOND, START

TAB = "#tab=compare"


def changes(page, selector):
    """By the name that leads each row: its tone, size and margin."""
    return dict(page.driver.execute_script("""
        return [...document.querySelectorAll(arguments[0])].map(change => [
            change.closest('tr').querySelector('.name')?.textContent ?? '',
            [change.classList[1], Number(change.dataset.size), Number(change.dataset.margin)]]);
        """, f"{selector} .change"))


def sides(page):
    return [page.text(f"#side-{name} option:checked") for name in "ab"]


def test_a_function_is_slower_although_its_share_fell_and_chance_has_no_colour(sandbox, page):
    old = profile({"main;layout": 1000, "main;parse": 1000, "main;log": 100}, "#tag=version:1")
    new = profile({"main;layout": 1460, "main;parse": 2600, "main;log": 80}, "#tag=version:2")
    page.view(sandbox, save_all(sandbox, "all", [old, new]), fragment=TAB)
    assert {name: row[0] for name, row in changes(page, "[data-column=wall-change]").items()} == {
        "layout": "more", "parse": "more", "log": "same"}
    assert "B is slower" in page.text("#answer-wall")
    page.choose("Show", "as a share")
    assert changes(page, "[data-column=wall-change]")["layout"][0] == "less"


@pytest.mark.parametrize("tags, expected", [
    (["version:1.10.0", "version:1.9.0", "version:1.10.0-rc1"],
     ["version: 1.10.0-rc1", "version: 1.10.0"]),
    (["version:f00d123", "version:0a1b2c3"], ["version: f00d123", "version: 0a1b2c3"]),
    (["profiling_cohort:cpu", "profiling_cohort:control", "profiling_cohort:wall"],
     ["cohort: control", "cohort: cpu"]),
    (["env:prod", "env:prod"], ["profile: z0.pprof", "profile: z1.pprof"]),
])
def test_the_usual_sides_do_not_depend_on_the_files_order(sandbox, page, tags, expected):
    files = [save(sandbox, f"z{n}.pprof", profile({"f": 5}, f"#tag={tag}", start=START + n * MS))
             for n, tag in enumerate(tags)]
    page.view(sandbox, *reversed(files), fragment=TAB)
    assert sides(page) == expected


def test_an_added_sleep_comes_before_the_pool_that_waited_through_it(sandbox, page):
    page.view(sandbox, save_all(sandbox, "all", [
        pooled({"main;parse": 1000}, {"worker;pthread_cond_wait": 1000}, "#tag=version:1"),
        pooled({"main;parse": 1000, "main;save;usleep": 300}, {"worker;pthread_cond_wait": 1300},
               "#tag=version:2")]), fragment=TAB)
    said = page.text("#answer-wall")
    assert said.index("usleep") < said.index("pthread_cond_wait")


def test_a_larger_pool_of_idle_threads_is_not_called_slower(sandbox, page):
    page.view(sandbox, save_all(sandbox, "all", [
        pooled({"main;parse": 1000}, {"worker;pthread_cond_wait": 1000}, workers=count)
        for count in (1, 4)]), fragment=TAB)
    assert "B has more idle time" in page.text("#answer-wall")


def test_a_link_holds_its_sides(sandbox, page):
    versions = [profile({"main": 5}, f"#tag=version:{n}") for n in (1, 2, 3)]
    page.view(sandbox, save_all(sandbox, "all", versions[:2]), fragment=TAB)
    link = page.wait(lambda: "a=" in page.driver.current_url and page.driver.current_url)
    page.view(sandbox, save_all(sandbox, "all", versions), fragment=link[link.index("#"):])
    assert sides(page) == ["version: 1", "version: 2"]


def test_profiles_without_cpu_time_are_left_out_of_it_and_named(sandbox, page):
    profiles = [profile({"main;work": 100}, "#tag=version:1"),
                profile({"main;work": 300}, "#tag=version:1", types=[WALL]),
                profile({"main;work": 100}, "#tag=version:2")]
    page.view(sandbox, save_all(sandbox, "all", profiles), fragment=TAB)
    assert page.figures("#answer-cpu .whole") == [SECOND, SECOND]
    assert page.figures("#answer-wall .whole") == [2 * SECOND, SECOND]
    assert "Left out: 1 of A's 2 profiles, for lack of CPU time." in page.text("#answer-cpu")


def test_cohorts_show_the_profilers_cost(sandbox, page):
    page.view(sandbox, save_all(sandbox, "all", [
        server(f"{cohort}{n}", 1, {"main;loop;query": 100}, f"#tag=profiling_cohort:{cohort}",
               f"#total.observer_cpu_ns={(cost + n) * MS}", types=types)
        for cohort, cost, types in [("cpu", 79, [WALL, CPU]), ("control", 49, [WALL])]
        for n in range(3)]), fragment=TAB)
    assert page.text("#cost") == (
        "The profiler used 0.50% of a core in A and 0.80% in B (+0.30 ±0.05 points).")


def scenes(per, count):
    chance = random.Random(count)
    for version in 1, 2:
        weights = {f"main;loop;step{n % 3};leaf{n % 7};step{n % 2}": 1 + version * (n == 1)
                   for n in range(12)}
        tag = f"#tag=version:{version}"
        for n in range(count):
            work = drawn(chance, weights, chance.randint(500, 600))
            if per == "run":
                yield profile(work, tag)
            elif per == "second":
                yield server(f"p{version}", n + 1, work, tag, seconds=10 + n)
            else:
                # The page knows an event's start to 256 ns, of which 20 ms is a multiple.
                lengths = [2 * chance.randint(10, 15) * version for _ in range(n + 2)]
                yield operations(f"p{version}.{n}", lengths, tag)


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("per", ["run", "second", "operation"])
def test_the_page_agrees_with_diff(sandbox, page, per, count):
    def expected(change):
        return pytest.approx([change["new"] - change["old"], change["margin"]], abs=PERIOD / 1e4)

    folder = save_all(sandbox, "all", scenes(per, count))
    answer = diff(sandbox, folder, "--old", "version:1", "--new", "version:2")
    assert answer["per"] == per
    page.view(sandbox, folder, fragment=TAB)
    lines = changes(page, "#answer-wall")
    assert lines.pop("")[1:] == expected(answer["whole"])
    assert list(lines) == [line["function"] for line in answer["changes"] if line["scope"] == "own"]
    for scope in "self", "total":
        page.click(f"[data-key='scope:{scope}']")
        rows = changes(page, "[data-column=wall-change]")
        assert {name: row[1:] for name, row in rows.items()} == {
            each["name"]: expected(each[scope]) for each in answer["functions"]
            if each[scope]["old"] or each[scope]["new"]}

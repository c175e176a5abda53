"""The page's figures and conclusions, in Chromium, on profiles that once misled it."""

import pytest

from support.validation import MS, SECOND, START, save
from support.why import PARK, POLL, Story, explanations


def waits(page):
    """The rows above the graph of wall time."""
    return page.driver.execute_script("""
        return [...document.querySelectorAll('#culprits-wall button')].map(row => [
            [...row.querySelectorAll('.name')].map(name => name.textContent).join(' in '),
            row.querySelector('data').value / 1e6, row.querySelector('.bar small').textContent]);
        """)


def three_waits(times=1):
    steps = [("main;fetch;usleep;nanosleep", 400, "sleep"), ("main;fetch;poll", 300, "sleep"),
             ("main;fetch;select", 300, "sleep")]
    return Story().thread(1, "app", *steps * times)


@pytest.mark.parametrize("times", [1, 2], ids=["once", "in a loop"])
def test_three_waits_of_one_function_are_three_rows(sandbox, page, times):
    page.view(sandbox, *save(sandbox, [three_waits(times)]))
    assert waits(page) == [["fetch in usleep", 400 * times, "40.0%"],
                           ["fetch in poll", 300 * times, "30.0%"],
                           ["fetch in select", 300 * times, "30.0%"]]


def test_cpu_time_without_wall_time_takes_nothing_from_the_waits(sandbox, page):
    story = Story().thread(1, "app", ("main;save;fsync", 1000, "disk"))
    page.view(sandbox, *save(sandbox, [story.sample("[unobserved]", 0, 250 * MS, thread=None)]))
    assert page.figures("#total-waiting") == [SECOND]
    assert waits(page) == [["save in fsync", 1000, "100.0%"]]
    assert [page.text(f"#total-{kind} small") for kind in ("cpu", "waiting")] == ["20.0%", "80.0%"]


@pytest.mark.parametrize("kind", ["error", "long_task"])
def test_a_hang_on_a_quiet_thread_names_that_thread_s_wait(sandbox, page, kind):
    story = (Story().thread(1, "ui", (POLL, 30000, "poll"),
                            ("main;run_loop;load;recv", 300, "network"), (POLL, 30000, "poll"))
             .thread(2, "writer", ("start_thread;flush;pack", 20000, "running"),
                     ("start_thread;flush;fsync", 40300, "disk"))
             .event(kind, "h", 30000, 300))
    page.view(sandbox, *save(sandbox, [story]), fragment="#idle=hide")
    page.press("]")
    assert waits(page) == [["load in recv", pytest.approx(300), "100.0%"]]
    assert page.all("[data-key^='thread:1@']")


@pytest.mark.parametrize("is_merged", [False, True], ids=["windows", "merged"])
def test_an_operation_that_never_ended_ends_with_its_process(sandbox, page, is_merged):
    work = ("main;work", 1000, "running")
    files = save(sandbox, [Story().thread(1, "app", work).event("vital", "op", 500, name="pay"),
                           Story(start=START + SECOND).thread(1, "app", work, at_ms=1000),
                           Story(process=2).thread(2, "other", (PARK, 9000, "condition"))])
    if is_merged:
        assert sandbox.rumprof("symbolize", *files, "-o", "all.pprof").returncode == 0
        files = ["all.pprof"]
    page.view(sandbox, *files)
    page.press("]")
    assert page.text(".chip") == "pay: operation unfinished after 1.50 s"
    assert page.totals == [1500 * MS, 1500 * MS]
    (printed,) = explanations(sandbox, *files, "--event", "op")
    assert printed["event"]["duration_ns"] == 1500 * MS and page.explanation == printed["lines"]


def test_a_search_is_plain_text(sandbox, page):
    names = ["Bits::operator|", "Bits::operator|=", "Bits::operator&", "mask<1|2>", "scan",
             "rescan"]
    story = Story().thread(1, "app", *((name, 100, "running") for name in names))
    page.view(sandbox, *save(sandbox, [story]), fragment="#tab=functions")
    for text, found in [("operator|", names[:2]), ("operator||", []), ("1|2", ["mask<1|2>"]),
                        ("mask | SCAN", names[3:]), ("operator|=|rescan", [names[1], "rescan"]),
                        ("s.an", []), ('"scan"', ["scan"])]:
        page.search(text)
        assert set(page.functions) == set(found), text
    page.click("[data-key='row:scan']")
    page.search("")
    page.click("[data-key=find]")
    assert page.figures(".matched") == [100 * MS, 100 * MS]

"""The page's explanation and its timeline of activities, in Chromium."""

import re

import pytest
from selenium.webdriver import ActionChains

from support.validation import MS, save
from support.why import Story, chain_of_holders, deadlock, scattered, why


@pytest.mark.parametrize("story, event, thread", [
    (chain_of_holders(), "stall", 2), (chain_of_holders(has_states=False), "op", 4),
    (deadlock(), "last", 2),
    (scattered().event("error", "part", 133, 1001, thread_id=2), "part", 2),
], ids=["chain", "unlabelled", "deadlock", "scattered"])
def test_its_lines_are_the_command_s(sandbox, page, story, event, thread):
    def printed(*options):
        return [line.strip() for line in why(sandbox, story, options=options)]

    page.view(sandbox, *save(sandbox, [story]))
    assert page.explanation == "\n".join(printed()).split("\n\n")[1].splitlines()
    page.click(f"button.event[data-key$=':{event}']")
    assert page.explanation == printed("--event", event)
    page.click(f"button.label[data-key^='thread:{thread}@']")
    assert page.explanation == printed("--event", event, "--thread", thread)
    page.click(".chip")
    assert page.explanation == printed("--thread", thread)


def colours(page, lane, *times_ms):
    """At each time, those of four pixels above one another."""
    return list(map(set, page.driver.execute_script("""
        const canvas = document.querySelectorAll('.thread canvas')[arguments[0]];
        const {data, width} = canvas.getContext('2d').getImageData(0, 0, canvas.width, 4);
        return arguments[1].map(time => [0, 1, 2, 3]
            .map(y => 4 * (y * width + Math.floor(width * time / 2000)))
            .map(at => data[at + 3] ? data.slice(at, at + 3).join(', ') : 'blank'));
        """, lane, times_ms)))


def legend_colours(page, *activities):
    marks = (page.find(f"[data-key='activity:{key}'] i") for key in activities)
    return [re.search(r"\d+, \d+, \d+", mark.value_of_css_property("background-color"))[0]
            for mark in marks]


def test_the_timeline_is_coloured_and_filtered_by_activity(sandbox, page):
    page.view(sandbox, *save(sandbox, [chain_of_holders()]))
    assert list(page.rows("#culprits-wall button")) == ["update_cache", "flush_log", "log_line"]
    ui = [label.text.split()[0] for label in page.all("button.label")].index("ui")
    for _theme in "light", "dark":
        poll, running, lock = legend_colours(page, "poll", "running", "lock")
        assert colours(page, ui, 250, 550, 800) == [{poll, "blank"}, {running}, {lock}]
        assert len({poll, running, lock}) == 3
        page.press("t")
    page.click("[data-key='activity:lock']")
    assert page.totals == [500 * MS, 0]
    assert page.explanation[0] == "2 threads spent 500 ms of wall time."
    poll, running, lock = colours(page, ui, 250, 550, 800)
    assert poll == running and lock == set(legend_colours(page, "lock"))
    page.click("[data-key='activity:running']")
    assert page.totals == [450 * MS, 450 * MS]


def test_a_wait_leads_to_its_holder_s_stacks(sandbox, page):
    page.view(sandbox, *save(sandbox, [chain_of_holders()]), fragment="#tab=functions")
    held = {"malloc": [300 * MS, 300 * MS, 0], "futex_wait": [100 * MS, 0, 100 * MS]}
    page.press("h")
    page.click("#why button")
    assert page.functions == held and "thread decoder" in page.text("#summary")
    page.click("[data-key=clear]")
    lane = page.find(".thread:has([data-key^='thread:1@']) canvas")
    ActionChains(page.driver, duration=0).move_to_element_with_offset(
        lane, -lane.size["width"] // 10, 0).click().perform()
    assert page.functions == held


def test_only_a_thread_that_waits_for_work_is_idle(sandbox, page):
    rest = ("loop;poll", 60000, "poll")
    story = Story().event("error", "h", 0, 100, thread_id=5)
    for number, activity in enumerate(["running", "lock", "disk", "queued", "poll"], 1):
        story.thread(number, activity, ("loop;step", 20, activity), rest)
    page.view(sandbox, *save(sandbox, [story]))
    assert [label.text.split()[0] for label in page.all("button.label")
            if "idle" in label.text] == ["running"]

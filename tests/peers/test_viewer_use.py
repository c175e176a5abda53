"""Finding one's way in the page, in Chromium: lines, long names, many processes, keys and Back."""

import os

import pytest
from selenium.webdriver import ActionChains, Keys

from support.sources import with_lines
from support.validation import MS, save
from support.why import PARK, Story

LONG = ("llvm::DenseMapBase<llvm::DenseMap<{0} const*, std::unique_ptr<llvm::{1}, "
        "std::default_delete<llvm::{1}>>>, llvm::DenseMapInfo<{0} const*, void>>::{2}")
NAMES = [LONG.format(key, value, method) for key in ("llvm::Value", "llvm::Instruction")
         for value in ("Loop", "Region") for method in ("grow", "LookupBucketFor")]


@pytest.fixture
def narrow(page):
    page.resize(900, 700)
    yield page
    page.resize(1280, 900)


def computing(*stacks):
    return Story().thread(1, "app", *((stack, 100, "running") for stack in stacks))


def test_a_function_shows_its_hot_lines_and_on_request_their_text(sandbox, page):
    source = sandbox.folder / "shop.c"
    source.write_text("int secret;\nvoid price() {\n    tax();\n    a </script> <b>b;\n}\n")
    os.utime(source, (0, 0))
    files = save(sandbox, [with_lines(source, {
        "main:9;price:3;tax:0": 300, "main:9;price:4": 100, "main:9;price:3;price:4": 50})
        .sample("main", 70 * MS, 0, thread=8)])
    page.view(sandbox, *files, fragment="#tab=functions&function=price")
    hot = {"shop.c:3": [300 * MS] * 2, "shop.c:4": [150 * MS] * 2}
    assert page.rows("#lines tr") == hot and str(source) in page.text("#function")
    assert "tax();" not in (sandbox.folder / "page.html").read_text()

    page.view(sandbox, *files, "--source", fragment="#tab=functions&function=price")
    assert [code.text for code in page.all("#lines code")] == ["tax();", "a </script> <b>b;"]
    assert "secret" not in (sandbox.folder / "page.html").read_text()
    assert "newer" not in page.text("#function")
    os.utime(source, (2**32, 2**32))
    page.view(sandbox, *files, "--source", fragment="#tab=functions&function=price")
    assert "newer than the profile" in page.text("#function")


def test_long_names_can_be_told_apart_and_copied(sandbox, narrow):
    page = narrow
    files = save(sandbox, [computing(*NAMES)])
    page.view(sandbox, *files, fragment="#tab=functions")
    # What fits of each name, as it is drawn.
    seen = page.wait(lambda: page.driver.execute_script("""
        const names = [...document.querySelectorAll('[data-column=name] .name')];
        const pen = document.createElement('canvas').getContext('2d');
        return names.map(name => {
            pen.font = getComputedStyle(name).font;
            const room = name.closest('td').clientWidth / pen.measureText('m').width;
            return (name.dataset.short || name.textContent).slice(0, room);
        });"""))
    assert len(set(seen)) == len(NAMES), seen
    assert all(name.rpartition("::")[2] in short for name, short in zip(page.functions, seen))

    page.driver.execute_script("""
        const draw = CanvasRenderingContext2D.prototype.fillText;
        window.drawn = [];
        CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
            drawn.push(text);
            draw.call(this, text, ...rest);
        };""")
    page.press("2")
    assert sum(text.endswith("grow") for text in page.driver.execute_script("return drawn")) == 4
    page.press(Keys.DOWN, Keys.ENTER, on=".flame")
    name = page.text("#zoomed .name")
    page.click("[data-key=copy]")
    page.press("/")
    ActionChains(page.driver).key_down(Keys.CONTROL).send_keys("v").key_up(Keys.CONTROL).perform()
    assert name in NAMES and page.find("#search").get_attribute("value") == name


def test_many_processes_are_grouped_folded_and_filtered(sandbox, page):
    stories = [Story(process=100 + i, name="worker")
               .thread(100 + i, "worker", ("main;serve", 100 + i, "running"))
               .thread(200 + i, "timer", (PARK, 1000, "condition")) for i in range(20)]
    stories.append(Story(process=7, name="cron").thread(7, "cron", ("main", 10, "running")))
    page.view(sandbox, *save(sandbox, stories))

    def rows():
        return page.driver.execute_script("""
            return [...document.querySelectorAll('button.label')]
                .map(row => [...row.children].map(part => part.textContent).join(' '))""")

    assert rows() == ["worker ×20", "cron 7"]
    page.click("[data-key='thread:program:worker']")
    assert page.totals == [22190 * MS, 2190 * MS] and page.text(".chip") == "20 processes of worker"
    page.click("[data-key='fold:program:worker']")
    page.click("[data-key='fold:process:r119']")
    assert rows()[:5] == ["worker ×20", "worker 119", "worker 119", "timer idle", "worker 118"]
    page.click("[data-key='thread:process:r119']")
    assert page.totals == [1119 * MS, 119 * MS] and page.text(".chip") == "process worker 119"
    last = page.all("#timeline canvas")[-1]
    page.driver.execute_script("arguments[0].scrollIntoView()", last)
    page.wait(lambda: page.driver.execute_script(
        "return arguments[0].getContext('2d').getImageData(1, 8, 1, 1).data[3]", last))
    page.press("105", on="[data-key=find-lanes]")
    assert rows() == ["worker 105", "timer idle"]


def test_a_search_is_one_step_for_back(sandbox, page):
    page.view(sandbox, *save(sandbox, [computing("parse", "draw")]))
    page.press("3", "/", "parse", Keys.ENTER)
    page.search("draw")
    for found in {"parse"}, {"parse", "draw"}:
        page.driver.back()
        page.wait(lambda: "draw" not in page.driver.current_url)
        assert "tab=functions" in page.driver.current_url
        page.wait(lambda: set(page.functions) == found)


def test_the_only_list_leaves_the_page_its_keys(sandbox, page):
    story = computing("parse").thread(2, "helper", ("draw", 100, "running"))
    page.view(sandbox, *save(sandbox, [story]))
    page.choose("Only", "thread name: helper")
    page.press("3", on="select[data-key=Only]")
    assert list(page.functions) == ["draw"]
    page.press(Keys.ESCAPE)
    assert len(page.functions) == 2


@pytest.mark.parametrize("width", [900, 1280])
def test_the_callers_open_on_the_screen(sandbox, narrow, width):
    page = narrow
    page.resize(width, 700)
    page.view(sandbox, *save(sandbox, [computing(*(f"main;f{i}" for i in range(10, 99)))]),
              fragment="#tab=functions")
    for name in "f10", "f55":
        page.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})",
                                   page.find(f"[data-key='row:{name}']"))
        page.click(f"[data-key='row:{name}']")
        assert page.driver.execute_script("""
            return ["#callers td", "#panel td [aria-pressed='true']"].map(selector => {
                const element = document.querySelector(selector);
                const {left, top} = element.getBoundingClientRect();
                return element.contains(document.elementFromPoint(left + 9, top + 9));
            })""") == [True, True]

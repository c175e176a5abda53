"""The intake's lists, its key and its downloads, as a user meets them in Chromium."""

import random
import signal
import urllib.parse

import pytest
from selenium.webdriver import ActionChains, Keys

from support import pprof
from support.local_intake import SECOND, SESSION, START_NS, LocalIntake, make_upload
from support.pprof import CPU, WALL

MS = 10**6
KEY = "s3cret-0123456789abcdef"


@pytest.fixture
def intake(sandbox):
    return LocalIntake(sandbox, quiet=True)


def column(page, table, title):
    """The whole text of each cell."""
    return page.driver.execute_script("""
        const [table, title] = arguments, all = s => [...document.querySelectorAll(table + s)];
        const at = all(' th').findIndex(head => head.textContent === title);
        return all(' tbody tr').map(row => row.cells[at].innerText.trim());""", table, title)


def listed(page):
    return [int(cell.split()[1]) for cell in column(page, "#uploads", "Upload")]


def save(page, text="Save as one pprof", file="merged.pprof"):
    """The profile, or the text of the error that the page shows in its place."""
    path = page.folder / file
    path.unlink(missing_ok=True)
    page.wait(lambda: page.driver.find_element("xpath", f"//*[text()='{text}']").click() or True)
    error = page.wait(lambda: (path.exists() and path.stat().st_size > 0)
                      or page.text("#outcome .error"))
    return pprof.read(path) if error is True else error


def expect_refusals(page):
    """Chromium logs each request that fails. Nothing else may have gone wrong."""
    page.driver.get("about:blank")
    assert all("Failed to load resource" in line for line in page.complaints())


def test_an_error_in_a_series_is_marked_and_can_be_filtered_for(page, intake):
    for sequence, at in (0, 0), (1, 1), (3, 3):
        intake.add(f"service:shop,runtime-id:a,profile_seq:{sequence},host:web-{at % 3}", at=at)
    page.open(intake.url + "/")
    assert column(page, "#uploads", "Findings") == ["1 error", "Valid", "Valid"]
    assert column(page, "#sessions", "Findings") == ["1 error"]
    page.choose("Findings", "errors")
    page.wait(lambda: listed(page) == [3])
    page.click("#uploads .badge")
    page.wait(lambda: "series-seq-skipped" in page.text("#panel"))


def test_any_tag_filters_and_is_suggested(page, intake):
    for at, tags in enumerate(["host:a,zone:x", "host:b,zone:x", "host:a,zone:y"]):
        intake.add(f"service:shop,{tags}", at=at)
    page.open(intake.url + "/")
    page.press("host:a", on="[data-key=tag]")
    page.wait(lambda: listed(page) == [3, 1] and page.all("datalist [value='zone:y']"))
    page.press(", zone:x,")
    page.wait(lambda: listed(page) == [1])
    page.driver.back()
    page.wait(lambda: listed(page) == [3, 2, 1])
    assert page.find("[data-key=tag]").get_attribute("value") == ""


def test_a_session_shows_the_tags_of_all_its_uploads(page, intake):
    for at, tags in enumerate(["version:1.10,profiling_cohort:cpu", "version:1.9"]):
        intake.add(f"service:shop,{tags}", at=at)
    page.open(intake.url + "/")
    assert [column(page, "#sessions", title) for title in ("Service", "Version", "Cohort")] == [
        ["shop"], ["1.9\n1.10"], ["none\ncpu"]]


def test_long_names_can_be_told_apart_at_900_px(page, intake):
    names = [f"com.example.storefront.checkout.{word}.production.worker{more}"
             for more in ("", ".and.more" * 100) for word in ("reader", "writer")]
    for at, name in enumerate(names):
        intake.add(f"service:{name}", at=at)
    page.resize(900, 900)
    try:
        page.open(intake.url + "/")
        assert page.driver.execute_script("""
            return [...document.querySelectorAll('html, .sideways, td')]
                .every(box => box.scrollWidth <= box.clientWidth)""")
        shown = column(page, "#uploads", "Service")[::-1]
        assert shown[:2] == names[:2] and "reader" in shown[2] and "writer" in shown[3]
    finally:
        page.resize(1280, 900)


def test_the_click_after_typing_in_a_filter_counts(page, intake):
    intake.add()
    intake.add(at=1, session=None)
    page.open(intake.url + "/")
    page.press(SESSION, on="[data-key=session]")
    link = page.wait(lambda: page.find(".actions a").rect)
    press = ActionChains(page.driver, duration=0)
    press.w3c_actions.pointer_action.move_to_location(link["x"] + 9, link["y"] + 9).pointer_down()
    press.perform()
    # The lists have reason to be redrawn while the button is down.
    page.wait(lambda: page.driver.execute_script("""return performance.getEntriesByType('resource')
        .filter(({name}) => name.includes(arguments[0])).length >= 3""", SESSION))
    ActionChains(page.driver, duration=0).release().perform()
    page.wait(lambda: page.totals == [SECOND, 1000])


def test_back_returns_to_the_row_though_new_uploads_have_pushed_it_off_the_list(page, intake):
    for at in range(25):
        intake.add(at=at)
    link = "#uploads a[href$='upload%3D2']"

    def top():
        return page.driver.execute_script(
            "return document.querySelector(arguments[0])?.getBoundingClientRect().top", link)

    page.resize(1280, 500)
    try:
        page.open(intake.url + "/", "#service=shop")
        page.driver.execute_script("scrollTo(0, 1e4)")
        before = top()
        assert 0 < before < 500
        for at, go_back in enumerate([page.driver.back, lambda: page.click("[data-key=index]")]):
            page.click(link)
            page.wait(lambda: page.totals)
            for more in range(3):
                intake.add(at=100 + 10 * at + more)
            go_back()
            page.wait(lambda: len(listed(page)) == 28 + 3 * at and abs(top() - before) < 2)
            assert "service=shop" in page.driver.current_url
    finally:
        page.resize(1280, 900)


def test_a_link_to_compare_keeps_its_sides_when_a_newer_version_arrives(page, intake):
    for version in 1, 2:
        intake.add(f"service:shop,version:{version}", at=version)
    page.open(intake.url + "/")
    page.click("a[href*='by=version']")
    page.wait(lambda: page.all("select[data-key=B]"))
    link = page.driver.current_url
    intake.add("service:shop,version:3", at=3)
    page.open(link)
    assert [page.find(f"select[data-key={side}]").get_attribute("value") for side in "AB"] == [
        "version=1", "version=2"]


def test_an_open_page_says_when_its_intake_stops_and_recovers(sandbox, page, intake):
    intake.add()
    page.open(intake.url + "/", "#open=all")
    intake.process.send_signal(signal.SIGKILL)
    intake.process.wait()
    page.wait(lambda: "does not answer" in page.text())
    assert "does not answer" in save(page) and page.totals == [SECOND, 1000]
    page.click("[data-key=dismiss]")
    LocalIntake(sandbox, "--listen", intake.address).add(at=1)
    page.click("[data-key=news]")
    page.wait(lambda: page.totals == [2 * SECOND, 2000])
    assert "does not answer" not in page.text()
    expect_refusals(page)


@pytest.mark.parametrize("query", ["", "?dd-api-key=wrong"])
def test_a_missing_or_wrong_key_is_asked_for_and_the_wanted_page_follows(sandbox, page, query):
    intake = LocalIntake(sandbox, env={"RUMPROF_INTAKE_KEY": KEY})
    for at in range(2):
        assert intake.post(make_upload(at=at), {"DD-API-KEY": KEY})[0] == 202
    wanted = "#open=upload%3D2&tab=functions"
    page.open(f"{intake.url}/{query}", wanted)
    assert ("wrong" in page.text("#key")) == bool(query) and not page.totals
    page.press(Keys.ESCAPE, Keys.ESCAPE)
    page.wait(lambda: page.all("#key[open]"))
    page.press("guess", Keys.ENTER, on="#key input")
    page.wait(lambda: "That key is wrong" in page.text("#key"))
    page.press(f" {KEY} ", Keys.ENTER, on="#key input")
    page.wait(lambda: page.functions)
    assert page.driver.current_url == f"{intake.url}/{wanted}" and page.totals == [SECOND, 1000]
    page.driver.refresh()
    page.click("[data-key=index]")
    assert save(page, "pprof", "2-profile.pprof").total(WALL) == SECOND
    history = page.driver.execute_cdp_cmd("Page.getNavigationHistory", {})["entries"]
    assert not page.driver.get_cookies() and not [e for e in history if "api-key" in e["url"]]
    expect_refusals(page)
    intake.process.kill()
    assert KEY not in "".join(intake.process.communicate())


def test_the_list_saves_the_whole_uploads_that_it_shows_or_says_why_not(page, intake):
    intake.add(samples=[{"view": "cart", "wall": 700}, {"wall": 20}])
    intake.add(samples=[{"view": "till", "wall": 3}], at=1, types=[WALL])
    page.open(intake.url + "/", "#view=cart")
    assert save(page).total(WALL) == page.figures("#uploads td:nth-child(8)")[0] == 720
    for fragment in "", "#open=all":
        page.open(intake.url + "/", fragment)
        assert "cpu-time/nanoseconds is in only 1 of the 2" in save(page)
        assert save(page, "Save only wall time").total(WALL) == 723
        save(page)
        assert save(page, "Save only CPU time").total(CPU) == 2000
    expect_refusals(page)


def random_samples(chance):
    """Threads 3 and 4 are idle. The samples of the others may overlap, or lack a time."""
    yield {"thread": 4, "function": "epoll_wait", "cpu": chance.randint(1, MS)}
    yield {"thread": 3, "function": "poll", "cpu": 0,
           "labels": {"rumprof.state": "blocked", "rumprof.wait": "poll"}}
    for _ in range(30):
        state, wall = chance.choice(["running", "queued", "blocked"]), chance.randint(1, 90 * MS)
        yield {"thread": chance.randint(1, 2), "function": chance.choice("fgh"), "wall": wall,
               "cpu": wall if state == "running" else 0, "view": chance.choice(["cart", None]),
               "end": chance.choice([None, *[chance.randint(1, SECOND)] * 5]),
               "labels": {"rumprof.state": state, "tenant": chance.choice("xy")}}


def random_selection(chance):
    times = sorted(START_NS + chance.randint(-SECOND // 4, 3 * SECOND) for _ in range(2))
    choices = [
        [("range", "_".join(f"{time // SECOND}.{time % SECOND:09}" for time in times))],
        [("thread", key) for key in chance.sample(["1@a", "2@a", "3@a", "1@b", "2@b", "3@b"], 3)],
        [("where", chance.choice(["version=a", "version=b"]))],
        [("where", chance.choice(["tenant=x", "view=cart"]))],
        [("where", "thread state=" + chance.choice(["running", "queued", "blocked"]))],
        [("idle", "hide")]]
    return [pair for choice, odds in zip(choices, [.7, .3, .3, .3, .3, .5])
            if chance.random() < odds for pair in choice]


def test_the_saved_pprof_has_the_page_s_totals_for_any_selection(page, intake):
    chance = random.Random(22)
    for process in "ab":
        for at in range(3):
            intake.add(f"service:shop,version:{process},runtime-id:{process},profile_seq:{at}",
                       list(random_samples(chance)), at=at)
    page.open(intake.url + "/", "#open=all&tab=functions")
    alone = [[], *([pair] for pair in [
        ("idle", "hide"), ("thread", "1@a"), ("where", "thread state=queued"),
        ("where", "tenant=x"), ("where", "version=a")])]
    seen = []
    for selection in [*alone, [("where", "tenant=nobody")],
                      *(random_selection(chance) for _ in range(16))]:
        page.driver.execute_script("""
            history.replaceState(null, '', arguments[0]);
            dispatchEvent(new PopStateEvent('popstate'));
            """, "#open=all&tab=functions&" + urllib.parse.urlencode(selection))
        saved, totals = save(page), page.totals
        seen.append(totals[0])
        if isinstance(saved, str):
            assert "holds no samples" in saved and totals == [0, 0], selection
            continue
        assert [saved.total(WALL), saved.total(CPU)] == totals, selection
        assert {name: saved.total(WALL, name) for name in saved.functions()} == {
            name: figures[0] for name, figures in page.functions.items()}, selection
        assert "#partial=selection" in saved.comments
    # Each kind of selection has selected something, and something else than the others.
    assert len({0, *seen[:len(alone)]}) == len(alone) + 1 and len(set(seen)) > 15, seen
    expect_refusals(page)

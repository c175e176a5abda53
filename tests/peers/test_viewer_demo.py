"""The demo's page in Chromium, checked against `go tool pprof`."""

import json
import re
import tempfile
import types

import pytest
from selenium.webdriver import ActionChains, Keys

from support import pprof
from support.page import go_pprof, go_top
from support.pprof import CPU, WALL
from support.sandbox import Sandbox
from support.why import explanations

WALL_GRAPH, CPU_GRAPH = "[data-key='flame:wall']", "[data-key='flame:cpu']"
MARKERS = ["[running: not sampled]", "[blocked: stack unreadable]", "[unobserved]"]


@pytest.fixture(scope="module")
def demo():
    # In memory: a disk that other tests keep busy can stall the sampler for the whole hang.
    with Sandbox() as box, tempfile.TemporaryDirectory(dir="/dev/shm") as spool:
        result = box.rumprof("demo", "-o", "demo.pprof", env={"TMPDIR": spool})
        assert result.returncode == 0, result.stderr
        yield box


@pytest.fixture
def shown(demo, page):
    page.open(demo.folder / "rumprof-demo.html")
    return page


def share_within(hang, sample):
    start, end = hang["start_ns"], hang["start_ns"] + hang["duration_ns"]
    if sample.start == sample.end:
        return start <= sample.end <= end
    return max(min(end, sample.end) - max(start, sample.start), 0) / (sample.end - sample.start)


def go_samples(demo):
    """The samples in pprof's raw listing, with the spans of docs/reference/viewer.md."""
    listing, locations = go_pprof(demo, "-raw", "demo.pprof").split("\nLocations\n")
    names = {number: re.findall(r"(\S.*?) \S*:\d+(?::\d+)? s=", lines) for number, lines in
             re.findall(r"^ *(\d+): 0x\w+ (?:M=\d+ )?(.*(?:\n {10,}.*)*)", locations, re.M)}
    samples = []
    for wall, cpu, stack, labels in re.findall(r"^ *(\d+) +(\d+): ([\d ]*)((?:\n {12,}.*)*)",
                                               listing, re.M):
        end = int(re.search(r"end_timestamp_ns:\[(\d+)", labels)[1])
        functions = [name for at in stack.split() for name in names[at]]
        thread = re.findall(r"thread id:\[(\d+)", labels) if functions[0] not in MARKERS else []
        samples.append(types.SimpleNamespace(values=[int(wall), int(cpu)], start=end - int(wall),
                                             end=end, functions=functions, thread=thread))
    for sample in samples:
        sample.start = max([sample.start] + [other.end for other in samples if sample.thread
                                             and other.thread == sample.thread
                                             and other.end < sample.end
                                             and 2 * other.values[0] >= sample.values[0]])
    return samples


def test_the_hang_has_its_wait_on_the_wall_side_and_its_cause_on_the_cpu_side(demo, shown):
    assert shown.totals == [go_top(demo, "demo.pprof", kind)[0] for kind in (WALL, CPU)]
    samples = go_samples(demo)

    def during(hang, function=None):
        return [sum(sample.values[kind] * share_within(hang, sample) for sample in samples
                    if function is None or function in sample.functions) for kind in (0, 1)]

    # On a busy machine other steps may hang too.
    profile = pprof.read(demo.folder / "demo.pprof")
    events = map(json.loads, profile.comment_values("rum_event"))
    hang = max((event for event in events if event["type"] == "error" and "duration_ns" in event),
               key=lambda event: during(event, "compress_cache")[1])
    shown.press(Keys.ENTER, on=f"[data-key='hang:{hang['id']}']")

    def as_pprof_has_it(kind, function=None):
        # An event's start is kept to 256 ns, and each part of a sample is rounded.
        slack = len(samples) + sum(
            sample.values[kind] * abs(share_within(hang | {"start_ns": hang["start_ns"] + shift},
                                                   sample) - share_within(hang, sample))
            for sample in samples for shift in (-256, 256))
        return pytest.approx(during(hang, function)[kind], abs=slack)

    assert shown.totals == [as_pprof_has_it(0), as_pprof_has_it(1)]
    (printed,) = explanations(demo, "demo.pprof", "--event", hang["id"])
    assert shown.explanation == printed["lines"]
    assert "update_cache" in shown.rows("#culprits-wall button"), profile.describe()
    assert next(iter(shown.rows("#culprits-cpu button"))) == "compress_cache"
    for graph, name in (WALL_GRAPH, "update_cache"), (CPU_GRAPH, "compress_cache"):
        shown.press("/", name, Keys.TAB)
        side = shown.figures(f".card:has({graph}) .matched")
        assert side == [as_pprof_has_it(graph == CPU_GRAPH, name)]
        shown.press(Keys.ESCAPE)

    next(label for label in shown.all("button.label") if label.text.split()[0] == "ui").click()
    assert re.match(r"update_cache\sin\s\S*(mutex|lock|sem_)", shown.text("#culprits-wall button"))


@pytest.mark.parametrize("scope", ["self", "total"])
def test_every_function_has_the_times_that_pprof_gives_it(demo, shown, scope):
    shown.open(demo.folder / "rumprof-demo.html", "#tab=functions&rows=10000")
    shown.click(f"[data-key='scope:{scope}']")
    ours = shown.functions
    for column, kind in enumerate([WALL, CPU]):
        theirs = {name: row[scope == "total"]
                  for name, row in go_top(demo, "demo.pprof", kind)[1].items()}
        assert ({name: row[column] for name, row in ours.items() if row[column]}
                == {name: value for name, value in theirs.items() if value})
    assert all(waiting == max(wall - cpu, 0) for wall, cpu, waiting in ours.values())


def test_the_graphs_zoom_together_and_the_url_keeps_the_state(demo, shown):
    canvas = shown.find(f"{CPU_GRAPH} canvas")
    whole = shown.driver.execute_script("return arguments[0].toDataURL()", canvas)
    shown.press(Keys.DOWN, Keys.DOWN, on=CPU_GRAPH)
    name = shown.text("#tooltip .name")
    assert len([cursor for cursor in shown.all(".cursor") if cursor.is_displayed()]) == 2
    shown.press(Keys.ENTER, "t")
    fragment = shown.driver.execute_script("return location.hash")

    shown.open(demo.folder / "rumprof-demo.html", fragment)
    assert shown.find("html").get_attribute("data-theme") == "dark"
    for graph in WALL_GRAPH, CPU_GRAPH:
        # The zoomed frame is in the third row, and reaches both ends of it.
        for side in -1, 1:
            canvas = shown.find(f"{graph} canvas")
            shown.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)
            ActionChains(shown.driver, duration=0).move_to_element_with_offset(
                canvas, side * (canvas.size["width"] // 2 - 3),
                55 - canvas.size["height"] // 2).perform()
            shown.wait(lambda: shown.text("#tooltip:not([hidden]) .name") == name)
    shown.press("t", Keys.ESCAPE)
    canvas = shown.find(f"{CPU_GRAPH} canvas")
    assert shown.driver.execute_script("return arguments[0].toDataURL()", canvas) == whole
    shown.driver.back()
    shown.wait(lambda: shown.all("[data-key=unzoom]"))

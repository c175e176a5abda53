"""How soon the page of a large profile opens, zooms and follows a selection, in Chromium."""

import pathlib
import runpy
import subprocess
import time
from collections.abc import Iterator

from figures import Row, median
from harness import FLOOR, Bench, RunFailed
from reading import PERIOD_NS, THREADS, write_profile

SAMPLES = 100_000
BROWSER = pathlib.Path(__file__).resolve().parents[1] / "tests" / "support" / "browser.py"
EMPTY_PAGE = "<!doctype html><title>empty</title><body data-ready>"
# Presses the keys, and gives the time from the last of them, or from the start of loading, until
# the next frame has been drawn.
TIMED = """
    const [selector, keys, done] = arguments;
    let start = 0;
    for (const key of keys) {
        start = performance.now();
        (document.querySelector(selector) || document.body)
            .dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
    }
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
# Each has where it happens, its keys, what it leaves in the URL, and its limit.
ACTIONS = {
    "zoom both graphs": (".flame", ["ArrowDown", "ArrowDown", "Enter"], "zoom=", 100),
    "zoom out": (".flame", ["Escape"], "", 100),
    "select a time range": ("#timeline", ["ArrowRight"], "range=", None),
    "zoom the timeline": ("#timeline", ["z"], "window=", 100),
}


def page(bench: Bench) -> Iterator[Row]:
    ticks = bench.scaled(SAMPLES // THREADS, 10)
    profile = bench.scratch / "viewed.pprof"
    pages = {"rumprof": bench.scratch / "viewed.html", FLOOR.name: bench.scratch / "empty.html"}
    write_profile(profile, ticks)
    pages[FLOOR.name].write_text(EMPTY_PAGE)
    started = time.monotonic()
    subprocess.run([bench.build / "rumprof", "view", profile, "-o", pages["rumprof"]], check=True,
                   stdout=subprocess.DEVNULL)
    writing_ms = (time.monotonic() - started) * 1000
    times: dict[str, dict[str, list[float]]] = {
        name: {subject: [] for subject in pages} for name in ["open", *ACTIONS]}
    with runpy.run_path(str(BROWSER))["Browser"]() as browser:
        browser.resize(1920, 1080)
        for subject, path in list(pages.items()) * bench.scaled(7):
            browser.open(path)
            times["open"][subject].append(browser.driver.execute_async_script(TIMED, "body", []))
            shown = [int(total.get_attribute("value")) for total in browser.all("#total-wall data")]
            if subject == "rumprof" and shown != [ticks * THREADS * PERIOD_NS]:
                raise RunFailed(f"the page shows a wall time of {shown} ns")
            for name, (selector, keys, trace, _) in ACTIONS.items():
                before = browser.driver.current_url
                taken_ms = browser.driver.execute_async_script(TIMED, selector, keys)
                times[name][subject].append(taken_ms)
                after = browser.driver.current_url
                if subject == "rumprof" and (after == before or trace not in after):
                    raise RunFailed(f"the page did not {name}")
    yield Row(f"write the page of {ticks * THREADS:,} samples", "ms",
              {"rumprof": median([writing_ms])}, digits=0)
    for name, repeats in times.items():
        yield Row(name, "ms", {subject: median(values) for subject, values in repeats.items()},
                  at_most=ACTIONS[name][3] if name in ACTIONS else 2000, digits=0)

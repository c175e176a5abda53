"""Takes the guide's screenshots again, after the viewer has changed. Use a quiet machine.

    PYTHONPATH=tests python3 -m support.manual.screenshots docs/guide
    pngquant --force --ext .png --nofs --strip 128 docs/guide/*.png
"""

import pathlib
import sys

from support import programs
from support.local_intake import LocalIntake
from support.manual.reader import write_a_doubtful_profile
from support.page import Page
from support.sandbox import Sandbox

WIDTH = 1180


def succeed(result):
    assert result.returncode == 0, result.stderr


def save(page, path, down_to="#panel"):
    """The page from its top to the bottom of the element `down_to`."""
    bottom = page.wait(lambda: page.find(down_to).rect)
    page.resize(WIDTH, round(bottom["y"] + bottom["height"]) + 12)
    page.driver.execute_async_script(
        "document.activeElement.blur(); scrollTo(0, 0);"
        "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
    assert page.driver.save_screenshot(str(path))
    page.resize(WIDTH, 900)


def take_all(sandbox, folder):
    succeed(sandbox.rumprof("demo", "-o", "demo.pprof"))
    succeed(sandbox.rumprof("fixtures", "fixtures"))
    write_a_doubtful_profile(sandbox)
    intake = LocalIntake(sandbox, quiet=True)
    succeed(sandbox.run("cc", "-g", programs.ROOT / "examples/shop.c", "-o", "shop",
                        f"-I{programs.ROOT}/sdk/include", f"-L{programs.BUILD}",
                        f"-Wl,-rpath,{programs.BUILD}", "-lrumprof", "-lrumprof-service"))
    succeed(sandbox.run("./shop", intake.endpoint, "--cpu-time"))
    with Page() as page:
        page.driver.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
        page.resize(WIDTH, 900)
        page.view(sandbox, "demo.pprof")
        save(page, folder / "overview.png")
        page.press("h")
        save(page, folder / "hang.png")

        page.view(sandbox, "home/ui.pprof")
        page.press("5")
        save(page, folder / "findings.png", down_to=".card:has(.finding)")

        page.open(intake.url + "/")
        page.click("table a")
        save(page, folder / "session.png", down_to=".card:has(#timeline)")

        succeed(sandbox.rumprof("send", "fixtures", "--fresh", "--endpoint", intake.endpoint))
        page.open(intake.url + "/")
        save(page, folder / "intake.png", down_to="main")
        assert page.complaints() == []


if __name__ == "__main__":
    with Sandbox() as own_sandbox:
        take_all(own_sandbox, pathlib.Path(sys.argv[1]).resolve())

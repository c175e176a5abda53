"""A pytest plugin that keeps the sandboxes of a test that failed, with their hosts' windows."""

import shutil

import pytest

from support.sandbox import KEPT_WINDOWS, Sandbox

_folders = []  # of the sandboxes that the current test has made
_kept = set()
_closed = []


def pytest_configure():
    # A test may judge a profile after its sandbox has closed, so removal waits for the test's end.
    Sandbox.on_open, Sandbox.on_close = _folders.append, _closed.append


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if not report.failed or not _folders:
        return
    _kept.update(_folders)
    lines = [f"kept {folder}" for folder in _folders]
    lines += [f"make replay WINDOWS={folder / KEPT_WINDOWS}" for folder in _folders
              if any(folder.glob(f"{KEPT_WINDOWS}/*"))]
    report.sections.append(("Files of this test", "\n".join(lines)))


def pytest_runtest_logfinish():
    for folder in set(_closed) - _kept:
        shutil.rmtree(folder)
    _folders.clear()
    _closed.clear()


pytest_unconfigure = pytest_runtest_logfinish

"""A pytest plugin that fails every skip, and every expected failure, that is not on the list."""

import fnmatch

import pytest

from support.programs import ROOT

LIST = "tests/allowed_skips.txt"


def read_list():
    """Pairs of a pattern for the test's id, and the start of its reason."""
    lines = (ROOT / LIST).read_text().splitlines()
    return [tuple(map(str.strip, line.split("|"))) for line in lines
            if line and not line.startswith("#")]


def refuse_unless_listed(report):
    if not report.skipped:
        return
    if hasattr(report, "wasxfail"):
        reason = f"expected to fail: {report.wasxfail}"
        del report.wasxfail
    else:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    if not any(fnmatch.fnmatchcase(report.nodeid, tests) and reason.startswith(allowed)
               for tests, allowed in read_list()):
        report.outcome, report.longrepr = "failed", f"{LIST} does not allow this skip: {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    refuse_unless_listed((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    refuse_unless_listed((yield).get_result())

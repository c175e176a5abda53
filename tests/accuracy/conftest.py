"""These tests run one host at a time, through support.quiet. See docs/internals/testing.md."""

import os

import pytest

from support import hosts, quiet
from support.modes import IN_OTHER_SETTINGS, as_user, modes_of

NOT_JUDGED = os.EX_TEMPFAIL


@pytest.fixture(params=[pytest.param("others", marks=pytest.mark.root), "user"])
def modes(request):
    """The observer outside, and one of the two modes inside: unwrapped, unless a marker says."""
    is_wrapped = request.node.get_closest_marker("preloaded")
    own = as_user(hosts.OUTSIDE, hosts.PRELOADED if is_wrapped else hosts.UNWRAPPED)
    with modes_of(own if request.param == "user" else IN_OTHER_SETTINGS, alone=True) as every_mode:
        yield every_mode


@pytest.fixture(autouse=True)
def one_at_a_time():
    assert "PYTEST_XDIST_WORKER" not in os.environ, "the accuracy tests must not run side by side"
    quiet.adopt_orphans()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item, call):
    if call.excinfo and call.excinfo.errisinstance(quiet.TooBusy):
        pytest.exit(f"NOT JUDGED: the machine is too busy for {item.nodeid} and the tests after "
                    f"it: {call.excinfo.value}",
                    pytest.ExitCode.TESTS_FAILED if item.session.testsfailed else NOT_JUDGED)


def pytest_terminal_summary(terminalreporter):
    """Shows the shares that passed too, so that a drift is seen before it fails."""
    for report in terminalreporter.stats.get("passed", []):
        for _, figures in report.user_properties:
            terminalreporter.write_line(f"{report.head_line}: {figures}")

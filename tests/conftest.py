import os
import signal

import pytest

pytest.register_assert_rewrite("support")

from support import evidence, skips  # noqa: E402 (only later imports get explained asserts)
from support.hazards import EVERY_HOST, Host, as_parameters  # noqa: E402
from support.hosts import OUTSIDE, PERF, PRELOADED, UNWRAPPED  # noqa: E402
from support.modes import IN_OTHER_SETTINGS, Mode, as_user, modes_of  # noqa: E402
from support.sandbox import USER, Sandbox  # noqa: E402

# A shell or nohup starts a background job with these ignored, and the hosts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
# Debian 13 gives its users 002, under which a folder that a test makes is refused as a spool.
os.umask(0o022)


def pytest_configure(config):
    config.pluginmanager.register(evidence)
    config.pluginmanager.register(skips)


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("root")
    if marker and marker.kwargs.get("is_needed", True) and os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture
def sandbox():
    with Sandbox() as box:
        yield box


@pytest.fixture
def user_sandbox():
    """Its commands run as an ordinary user, even when the tests run as root."""
    with Sandbox(ordinary_user=True) as box:
        yield box


@pytest.fixture(params=[pytest.param("root", marks=pytest.mark.root), "user"])
def either_sandbox(request):
    """Runs the test twice, since root can open what others cannot."""
    with Sandbox(ordinary_user=request.param == "user") as box:
        yield box


@pytest.fixture(params=[
    pytest.param([*IN_OTHER_SETTINGS, Mode(PRELOADED, USER)], id="others", marks=pytest.mark.root),
    pytest.param(as_user(OUTSIDE, UNWRAPPED), id="user")])
def modes(request):
    """Runs a host as `host` does, but side by side: see support.modes.Modes."""
    with modes_of(request.param) as every_mode:
        yield every_mode


@pytest.fixture(params=as_parameters(EVERY_HOST))
def host(request):
    """Runs the test once for each pair of a mode and a setting. `hazards.on` picks others."""
    mode, setting = request.param
    with Sandbox(setting=setting) as box:
        if mode == PERF and not box.allows_perf:
            pytest.skip("this machine refuses perf")
        yield Host(box, mode)

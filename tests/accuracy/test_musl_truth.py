"""truth.c is built for musl and links librumprof, and `rumprof service` delivers its profile."""

from support import musl
from support.pprof import CPU, WALL


def pytest_generate_tests(metafunc):
    """`make test-musl` has the time for more. docs/reference/platforms.md says what is left."""
    cases = [("waits", [WALL])]
    if metafunc.config.pluginmanager.has_plugin("support.on_musl"):
        cases += [("busy", [WALL, CPU]), ("bursts", [WALL, CPU]), ("frames", [WALL])]
    metafunc.parametrize("scenario, kinds", cases, ids=[name for name, _ in cases])


def test_shares_are_within_two_points(record_property, scenario, kinds):
    musl.judge_truth(record_property, scenario, kinds)

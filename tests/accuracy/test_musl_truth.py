"""truth.c is built for musl and links librumprof, and `rumprof service` delivers its profile."""

from support import musl
from support.pprof import CPU, WALL


def pytest_generate_tests(metafunc):
    """`make test-musl` has the time for every scenario, and for CPU time."""
    cases = [("waits", [WALL])]
    if metafunc.config.pluginmanager.has_plugin("support.on_musl"):
        cases += [(name, [WALL, CPU]) for name in ("busy", "bursts", "frames", "kernel", "churn")]
    metafunc.parametrize("scenario, kinds", cases, ids=[name for name, _ in cases])


def test_shares_are_within_two_points(record_property, scenario, kinds):
    musl.judge_truth(record_property, scenario, kinds)

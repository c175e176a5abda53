"""A sampler inside the host counts the time of the constructors that ran before its own."""

import pytest

from support import sdk
from support.hazards import INSIDE, build, on
from support.modes import MS
from support.pprof import CPU, WALL
from support.sdk import NEVER, ON, App, deliver

EARLY_WORK = "hazards/early_work.c"
EARLY_NS = 150 * MS  # of work, and as much of sleep


def assert_has_early_time(profile):
    """The exporter must not spread it over the stacks that came later."""
    assert profile.total(CPU, "[running: not sampled]") > 0.9 * EARLY_NS, profile.describe(CPU)
    assert profile.total(WALL, "[unobserved]") > 0.9 * EARLY_NS, profile.describe(WALL)
    for thread_id in profile.label_values("thread id") - {None}:
        thread = profile.with_label("thread id", thread_id)
        assert thread.total(CPU) <= thread.total(WALL) <= profile.duration_ns


@on(*INSIDE)
def test_time_before_the_sampler_is_counted_without_stacks(host):
    profile = host.profiled(build("limits.c", EARLY_WORK), "just_work").profile
    assert_has_early_time(profile)
    assert profile.total(CPU, "work") > 0


@on(*INSIDE)
def test_the_time_of_the_program_before_exec_is_not_counted_again(host):
    """The first program computes for as long as the second does early."""
    early = host.sandbox.copy(build("limits.c", EARLY_WORK, name="early"))
    run = host.profiled(build("limits.c"), "work_and_exec", early, "just_work")
    own = run.profile.with_label("process_name", "early")
    assert 0.9 * EARLY_NS < own.total(CPU, "[running: not sampled]") < 1.9 * EARLY_NS


@pytest.fixture
def app():
    return sdk.script("-lrumprof", EARLY_WORK)


def test_a_launch_profile_has_it(sandbox, app):
    App(sandbox).enable(app_launch_sample_rate=100, continuous_sample_rate=NEVER,
                        record_cpu_time=ON).exit()
    App(sandbox, app).work().exit()
    (launch,) = deliver(sandbox)
    assert_has_early_time(launch.profile)


def test_a_profile_that_the_app_enables_has_none_of_it(sandbox, app):
    App(sandbox, app).enable(record_cpu_time=ON).work(duration_ms=20).exit()
    (upload,) = deliver(sandbox)
    assert upload.profile.total(CPU) < EARLY_NS

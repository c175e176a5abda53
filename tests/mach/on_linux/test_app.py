"""An app that records and uploads, with Darwin's loader and service parts over Linux's sampler."""

import json
import subprocess

import pytest

from support.programs import BUILD


@pytest.fixture
def launch(tmp_path):
    """Runs the app, after a first run that opts in. Gives the tags and vitals of its uploads."""
    def run(*arguments, **variables):
        output = subprocess.run([BUILD / "mach/on-linux/app", *arguments], check=True, timeout=60,
                                env={"HOME": str(tmp_path), **variables}, stdout=subprocess.PIPE)
        events = list(map(json.loads, output.stdout.splitlines()))
        return ({tag for event in events for tag in event["tags_profiler"].split(",")
                 if tag.startswith("operation:")},
                {vital for event in events for vital in event.get("vital.id", [])})

    assert run() == ({"operation:continuous"}, {"first-frame"})
    return run


@pytest.mark.parametrize("variables", [{}, {"ActivePrewarm": "0"}])
def test_a_launch_is_profiled_and_timed(launch, variables):
    operations, vitals = launch(**variables)
    assert "operation:launch" in operations and vitals == {"first-frame"}


def test_a_prewarmed_start_is_no_launch_but_is_profiled_once_enabled(launch):
    assert launch(ActivePrewarm="1") == ({"operation:continuous"}, set())


def test_a_prewarmed_start_leaves_the_opt_in_to_the_next_launch(launch):
    assert launch("unopened", ActivePrewarm="1") == (set(), set())
    assert "operation:launch" in launch()[0]

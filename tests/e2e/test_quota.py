"""The spool's size and age, which hold whether or not a service runs."""

import fcntl
import time

import pytest

from support import sdk
from support.intake import Intake
from support.outbox import add_entry
from support.sandbox import wait_until
from support.service import files, record, serve_once, spool_losses, status

HOUR_NS = 3600 * 10**9
LIMIT = 64 * 1024
SMALL = {"RUMPROF_SPOOL_SIZE": "64K"}


def test_short_lived_hosts_alone_hold_the_size_and_spare_a_live_window(sandbox):
    record(sandbox, "sleep", 60, env=SMALL)
    (live,) = wait_until(lambda: files(sandbox, "windows/*.open"))
    wait_until(lambda: status(sandbox)["spool"]["max_bytes"] == LIMIT)
    made = set()
    for _ in range(40):
        record(sandbox, "true").wait()
        made |= set(files(sandbox, "windows/*.window"))
    kept = files(sandbox, "windows/*.window")
    assert live.exists() and kept == sorted(made)[-len(kept):]
    assert LIMIT * 0.8 <= status(sandbox)["spool"]["bytes"] <= LIMIT
    assert spool_losses(sandbox) == {"dropped_over_size": 40 - len(kept)}


def test_a_long_lived_host_alone_holds_the_size(sandbox):
    record(sandbox, "sleep", 60, env=SMALL | {"RUMPROF_WINDOW": 0.1})
    wait_until(lambda: files(sandbox, "windows/*-20.window"))
    assert not files(sandbox, "windows/*-0.window") and len(files(sandbox, "windows/*")) <= 18
    assert list(spool_losses(sandbox)) == ["dropped_over_size"]


def test_a_host_does_not_wait_for_the_ledger(sandbox):
    record(sandbox, "true").wait()
    with (sandbox.spool / "ledger").open() as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)
        assert record(sandbox, "true").wait(timeout=20) == 0
        assert status(sandbox)["contents"]["sealed_windows"]["count"] == 2


def record_aged(sandbox, *ages_in_hours):
    for hours in ages_in_hours:
        record(sandbox, "true", env={"DD_VERSION": hours}).wait()
        window = files(sandbox, "windows/*")[-1]
        window.rename(window.with_name(f"{time.time_ns() - hours * HOUR_NS}{window.name[19:]}"))


def test_data_outlasts_a_wrong_key_for_30_days(sandbox):
    record_aged(sandbox, 31 * 24, 29 * 24, 19)
    for hours in 28 * 24, 20:
        add_entry(sandbox, tags=[f"version:{hours}"], start_ns=time.time_ns() - hours * HOUR_NS)
    refused = files(sandbox, "outbox/*")[0]
    refused = refused.rename(sandbox.spool / "aside" / refused.name)
    with Intake(then=403) as intake:
        assert "see --spool-age" in serve_once(sandbox, intake.url).stderr
    with Intake() as intake:
        assert serve_once(sandbox, intake.url).returncode == 0
    assert {request.tags["version"] for request in intake.requests} == {"696", "20", "19"}
    assert spool_losses(sandbox) == {"dropped_over_age": 1} and refused.exists()


@pytest.mark.parametrize("way", ["option", "host's variable", "struct"])
def test_a_shorter_age_is_obeyed_and_remembered(sandbox, way):
    record_aged(sandbox, 3, 1)
    if way == "option":
        serve_once(sandbox, None, "--spool-age", "2h")
    elif way == "struct":
        app = sdk.build("uploading_app.c", "-lrumprof", "-lrumprof-service")
        sandbox.run(app, "+two_hours", "start", "stop", env={"RUMPROF_SPOOL": sandbox.spool})
    else:
        record(sandbox, "true", env={"RUMPROF_SPOOL_AGE": "120m"}).wait()
    assert spool_losses(sandbox) == {"dropped_over_age": 1}
    record_aged(sandbox, 4)
    serve_once(sandbox, None)
    assert spool_losses(sandbox) == {"dropped_over_age": 2}
    assert status(sandbox)["spool"]["max_age_seconds"] == 7200


@pytest.mark.parametrize("age", ["30", "0d", "soon", "9999d"])
def test_a_wrong_age_is_refused(sandbox, age):
    result = serve_once(sandbox, None, f"--spool-age={age}")
    assert result.returncode == 2 and f"'{age}' is not a time from 1s" in result.stderr


@pytest.mark.parametrize("size", ["512", "lots", "-1G"])
def test_a_wrong_size_is_refused(sandbox, size):
    result = serve_once(sandbox, None, f"--spool-size={size}")
    assert result.returncode == 2 and f"'{size}' is not a size of at least 64K" in result.stderr

"""rumprof's own profiles pass, however they were made, and a wrong sampler's do not."""

import re

import pytest

from support import programs, sdk, service
from support.local_intake import LocalIntake
from support.programs import BUILD
from support.sandbox import wait_until
from support.sdk import GRANTED, NEVER, ON, PICKED, App
from support.validation import SECOND, Draft, assert_clean, findings, ids, validate

CPU_TIME = {"RUMPROF_CPU_TIME": "1"}


def truth():
    return programs.build("truth.c")


def outbox(sandbox):
    """The entries that the spool's windows become, oldest first."""
    sandbox.rumprof("service", "--once", "--spool", sandbox.spool)
    return service.files(sandbox, "outbox/*.entry")


@pytest.mark.parametrize("scenario", ["bursts", "churn", "waits"])
def test_a_run(sandbox, scenario):
    sandbox.profile(truth(), scenario, 1, options=["--window", "0.3"])
    assert assert_clean(sandbox, "profile.pprof")["files"][0]["cpu_ns"] > 0


def test_a_run_with_children_of_which_one_is_killed_and_one_is_not_profiled(sandbox):
    script = f"{truth()} busy 0.3 & env -i {truth()} busy 0.3; wait; " \
             f"timeout --foreground -s KILL 1 {truth()} busy 30; true"
    profile, _ = sandbox.profile("sh", "-c", script)
    assert profile.totals["outside_cpu_ns"] > 0
    assert_clean(sandbox, "profile.pprof")


def test_a_series_that_ends_in_a_crash_and_one_with_a_window_taken_out(sandbox):
    host = service.record(sandbox, truth(), "bursts", 60, env=CPU_TIME | {"RUMPROF_WINDOW": "0.3"})
    wait_until(lambda: len(service.files(sandbox, "windows/*.window")) >= 4)
    host.kill()
    host.wait()
    entries = outbox(sandbox)
    assert len(assert_clean(sandbox, sandbox.spool / "outbox")["files"]) == len(entries) >= 4
    entries[1].unlink()
    assert ids(validate(sandbox, sandbox.spool / "outbox"), "error") == ["series-seq-skipped"]


@pytest.mark.parametrize("protocol", ["datadog", "rum", "pyroscope"])
def test_the_requests_of_a_run(sandbox, protocol):
    intake = LocalIntake(sandbox)
    result = sandbox.rumprof("run", "--cpu-time", "--window", 0.2, "--protocol", protocol,
                             "--endpoint", intake.ingest if protocol == "pyroscope"
                             else intake.endpoint, "--", truth(), "bursts", 0.7,
                             env=sdk.TOKEN if protocol == "rum" else {})
    assert result.returncode == 0, result.stderr
    requests = [intake.fetch(f"uploads/{number}/request.http") for number in intake.ids()]
    assert all(file["cpu_ns"] is not None for file in assert_clean(sandbox, *requests)["files"])
    assert ids(validate(sandbox, requests[0], *requests), "warning") == ["series-repeated"]


def test_a_recovered_window(sandbox):
    app = App(sandbox).enable(record_cpu_time=ON).session(PICKED).do("view", "home", "Home").work()
    wait_until(lambda: any(b"Home" in path.read_bytes() for path in sdk.recordings(sandbox)))
    app.work(duration_ms=600).crash()
    assert "window-recovered" in ids(assert_clean(sandbox, *outbox(sandbox)))


def test_a_split_profile(sandbox):
    service.record(sandbox, truth(), "frames", 1, env=CPU_TIME).wait()
    whole = sdk.deliver(sandbox)[0].parts["wall.pprof"]
    (sandbox.folder / "whole").write_bytes(whole)
    split = programs.build("validate/split.c", BUILD / "librumprof-service.a",
                           "-lprotobuf-c", "-lz")
    assert sandbox.run(split, "whole", len(whole) * 9 // 10).returncode == 0
    parts = sorted(sandbox.folder.glob("part-*"))
    files, (one,) = assert_clean(sandbox, *parts)["files"], assert_clean(sandbox, "whole")["files"]
    assert len(parts) > 1 and sum(file["cpu_ns"] for file in files) == one["cpu_ns"]
    assert ids(validate(sandbox, parts[0]), "error", "warning") == ["series-part-missing"]


def test_an_app_with_a_launch_rum_events_and_changes_of_flags_clock_and_session(sandbox):
    App(sandbox).enable(GRANTED, app_launch_sample_rate=100, continuous_sample_rate=NEVER,
                        record_cpu_time=ON).exit()
    app = App(sandbox).work().enable(record_cpu_time=ON).session(PICKED)
    app.do("launch_finished", "ttid").do("view", "home", "Home").do("begin", "op", "checkout")
    app.work().flush().do("offset", -30 * SECOND).work().do("end", "op").do("view", "cart", "Cart")
    for flag in "profiling_record_cpu_time", "is_profiling_enabled":
        for value in "false", "true":
            app.do("flag", flag, value).work().flush()
    app.session(sdk.ALSO_PICKED).work().do("disable").work().enable().session(PICKED).work().exit()
    entries = outbox(sandbox)
    files = assert_clean(sandbox, *entries)["files"]
    assert {file["cpu_ns"] is None for file in files} == {True, False} and len(files) >= 7
    assert any(b"operation:launch" in entry.read_bytes() for entry in entries)


def test_the_fixtures(sandbox):
    assert sandbox.rumprof("fixtures", "made").returncode == 0
    files = assert_clean(sandbox, "made")["files"]
    assert "made/ios/request.http" in [file["path"] for file in files]
    assert_clean(sandbox, *sandbox.folder.glob("made/*/*.pprof"))
    assert sandbox.rumprof("validate", "--strict", "made").returncode == 0


def test_a_sampler_that_charges_the_delta(sandbox):
    sampler = programs.build("validate/delta_sampler.c", "-shared", "-fPIC")
    result = sandbox.run(truth(), "bursts", 3, env={"LD_PRELOAD": sampler})
    draft = Draft(start=0, duration=0)
    for line in result.stderr.splitlines():
        wall, cpu, *stack = line.split()
        draft.sample(";".join(reversed(stack)), int(wall), int(cpu))
    finding, = findings(validate(sandbox, draft))
    assert (finding["id"], finding["severity"]) == ("cpu-on-blocking-calls", "warning")
    assert re.search("such as .*nanosleep", finding["message"])

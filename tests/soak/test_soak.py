"""What must hold after the ordeal. `make soak` runs this."""

import collections
import json
import os

import pytest

from ordeal import REQUESTS_IN_A_BURST, Ordeal
from support import pprof, service
from support.pprof import CPU, WALL
from support.sandbox import Sandbox
from usage import resting_by_part, steady_growth_kib

SECOND = 10**9
# A host follows a flag within 2 s. The rest is for a loaded machine.
FOLLOW_NS = 5 * SECOND
# Under 0.5 KiB for each window of a full soak.
GROWTH_KIB = 256
# SQLite's page cache fills up to its 2 MiB. The service keeps the debug information that it has
# read, and one new function of libc's can add 1 MiB.
CACHES_KIB = {"redis": 0, "observer": 0, "service": 4096, "intake": 2048}


@pytest.fixture(scope="module")
def ordeal():
    with Sandbox() as sandbox:
        ordeal = Ordeal(sandbox, float(os.environ["SOAK_MINUTES"]) * 60)
        ordeal.run()
        print(f"\n{dict(ordeal.counts)}, {len(ordeal.changes)} flag changes")
        yield ordeal


def tags_of(profile):
    return dict(tag.split(":", 1) for tag in profile.tags)


@pytest.fixture(scope="module")
def stored(ordeal):
    return [pprof.parse(ordeal.intake.fetch(f"uploads/{number}/profile.pprof"))
            for number in ordeal.intake.ids()]


@pytest.fixture(scope="module")
def windows(ordeal, stored):
    """The server's own, in order. The others are those of its forks."""
    own = [profile for profile in stored
           if int(profile.comment_values("process")[0].split()[0]) == ordeal.redis.pid]
    return sorted(own, key=lambda profile: profile.start_ns)


def test_every_kind_of_trouble_happened(ordeal):
    assert all(ordeal.counts[name] > 0 for name in ["bursts", "forks", "outages", "kills"])
    assert len({change.flag for change in ordeal.changes}) == 4
    assert len(ordeal.network.accepted) < len(ordeal.network.requests)


def test_redis_is_unharmed(ordeal):
    assert (ordeal.redis.returncode, ordeal.redis_output) == (0, ("", ""))
    assert ordeal.increments == ordeal.counts["bursts"] * REQUESTS_IN_A_BURST
    log = (ordeal.sandbox.folder / "redis.log").read_text()
    assert log.count("Background saving terminated with success") == ordeal.counts["forks"]


@pytest.mark.parametrize("name", CACHES_KIB)
def test_memory_and_descriptors_stay_flat(ordeal, name):
    readings = ordeal.usage[name]
    # The first quarter warms up.
    _, early, _, late = quarters = resting_by_part(readings, 4)
    steady_kib = steady_growth_kib(readings[len(readings) // 4:])
    print(f"\n{name} grew steadily by {steady_kib} KiB. By quarter:", *quarters, sep="\n  ")
    # A leak would be steady, so only growth in steps can be a cache's.
    caches_kib = CACHES_KIB[name] if steady_kib <= GROWTH_KIB else 0
    assert late.memory_kib - early.memory_kib <= GROWTH_KIB + caches_kib
    assert late.mappings <= early.mappings + 4
    assert late.descriptors <= early.descriptors
    assert late.threads <= early.threads
    assert late.timers <= early.timers


def test_nothing_is_left_or_lost(ordeal, stored):
    assert ordeal.last_drain.returncode == 0, ordeal.last_drain.stderr
    assert not service.files(ordeal.sandbox, "aside/*")
    losses = service.status(ordeal.sandbox)["losses"]
    assert not any([*losses["spool"].values(), losses["windows_not_read"]]), losses
    totals = sum((collections.Counter(profile.totals) for profile in stored), collections.Counter())
    print(f"\n{dict(totals)}")
    assert not [name for name in totals if "dropped" in name or "not_written" in name]
    assert len(stored) == len({request.key for request in ordeal.network.requests})


def test_every_second_is_in_a_window_or_under_the_kill_switch(ordeal, windows):
    assert ordeal.launched_ns <= windows[0].start_ns <= ordeal.ready_ns
    assert ordeal.stopping_ns <= windows[-1].end_ns <= ordeal.ended_ns
    numbers = [int(tags_of(window)["profile_seq"]) for window in windows]
    assert numbers == list(range(numbers[0], numbers[0] + len(windows)))
    gaps = [(before, after) for before, after in zip(windows, windows[1:])
            if abs(after.start_ns - before.end_ns) > SECOND // 1000]
    switched = [change for change in ordeal.changes if change.flag == "is_profiling_enabled=false"]
    assert len(gaps) == len(switched)
    for (before, after), change in zip(gaps, switched):
        assert change.asked_ns <= before.end_ns <= change.made_ns + FOLLOW_NS
        assert change.undoing_ns <= after.start_ns <= change.undone_ns + FOLLOW_NS
        assert before.comment_values("stop_reason")
    for window in windows:
        assert window.by_label(WALL, "thread id")[ordeal.redis.pid] == window.duration_ns
    print(f"\n{len(windows)} windows hold {sum(w.duration_ns for w in windows) / SECOND:.3f} s, "
          f"and {len(gaps)} gaps {sum(b.start_ns - a.end_ns for a, b in gaps) / SECOND:.3f} s, "
          f"of {(ordeal.ended_ns - ordeal.launched_ns) / SECOND:.3f} s")


def test_the_windows_follow_the_flags(ordeal, windows):
    expected = {None: ("cpu", 101), "profiling_record_cpu_time=false": ("wall", 101),
                "profiling_cpu_time_rollout=0": ("control", 101),
                "profiling_sampling_hz=499": ("cpu", 499)}
    seen = collections.Counter()
    for window in windows:
        time_ns = window.start_ns + window.duration_ns // 2
        change = next((change for change in ordeal.changes
                       if change.asked_ns <= time_ns <= change.undone_ns + FOLLOW_NS), None)
        if change and not change.made_ns + FOLLOW_NS < time_ns < change.undoing_ns:
            continue
        flag = change and change.flag
        cohort = tags_of(window)["profiling_cohort"]
        assert (cohort, round(SECOND / window.period)) == expected[flag]
        assert (CPU in window.types) == (cohort == "cpu")
        seen[flag] += 1
    assert seen.keys() == expected.keys()


def test_everything_validates(ordeal, stored):
    folder = ordeal.sandbox.folder / "requests"
    folder.mkdir()
    for number in ordeal.intake.ids():
        (folder / f"{number}.http").write_bytes(
            ordeal.intake.fetch(f"uploads/{number}/request.http"))
    result = ordeal.sandbox.rumprof("validate", "--json", folder, timeout=600)
    report = json.loads(result.stdout)
    assert (result.returncode, len(report["files"])) == (0, len(stored))
    # A fifth of Redis's CPU time is in epoll_wait, which a window's 20 samples can take for half.
    # A crowded moment can also leave one window without stacks. The merged profile shows neither.
    by_chance = {"cpu-on-blocking-calls", "much-time-without-stack"}
    assert [finding["message"] for file in report["files"] for finding in file["findings"]
            if finding["severity"] != "info" and finding["id"] not in by_chance] == []
    (folder / "merged").write_bytes(ordeal.intake.fetch("merge.pprof", cohort="cpu"))
    result = ordeal.sandbox.rumprof("validate", "--strict", folder / "merged")
    assert result.returncode == 0 and ", CPU " in result.stdout, result.stdout

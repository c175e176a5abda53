"""rumprof fixtures, checked with the tests' own decoders."""

import collections
import json
import re
import zlib

import pytest

from support import pprof
from support.fixtures import NAMES, expected_totals, inflated, read_request, write_fixtures
from support.intake import epoch_ns
from support.pprof import CPU, WALL

MS = 10**6
TOTALS = {
    "wall-only": {WALL: 20000 * MS},
    "wall-and-cpu": {WALL: 20000 * MS, CPU: 5000 * MS},
    "zero-cpu": {WALL: 20000 * MS, CPU: 0},
    "launch": {WALL: 2000 * MS, CPU: 1500 * MS},
    "recovered": {WALL: 12000 * MS, CPU: 3800 * MS},
    "ios": {WALL: 2000 * 9900990, CPU: 4980 * MS},
    "ios-newer": {WALL: 2000 * 9900990, CPU: 4980 * MS},
}


@pytest.fixture
def folder(sandbox):
    return write_fixtures(sandbox)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def folded(sample):
    return ";".join(frame.name if frame.system_name else
                    f"{frame.mapping.file.split('/')[-1]}+{frame.address - frame.mapping.start:#x}"
                    for frame in reversed(sample.frames))


def sums_by(profile, name_of):
    sums = collections.defaultdict(collections.Counter)
    for sample in profile.samples:
        sums[name_of(sample)].update(sample.values)
    return {name: dict(values) for name, values in sums.items() if name}


def test_the_bytes_are_the_same_every_time(sandbox, folder):
    first = contents(folder)
    (folder / "ios" / "event.json").write_text("edited")
    sandbox.rumprof("fixtures", folder, env={"TZ": "Asia/Tokyo", "DD_SERVICE": "other"})
    assert contents(folder) == first == contents(write_fixtures(sandbox, "deep/er"))
    assert {path.parent.name for path in first} == set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_the_totals_are_those_of_the_request(folder, name):
    request = inflated(read_request(folder / name / "request.http"))
    profile, expected = request.profile, expected_totals(folder / name)
    assert {kind: profile.total(kind) for kind in profile.types} == TOTALS[name]
    assert expected["total"] == TOTALS[name]
    assert sums_by(profile, lambda sample: sample.labels["thread name"]) == expected["threads"]
    assert sums_by(profile, lambda sample: sample.labels.get("trace endpoint")) == expected["views"]
    assert sums_by(profile, folded) == expected["stacks"]
    assert len(profile.samples) == expected["samples"]
    assert (request.start_ns, request.end_ns) == (epoch_ns(expected["start"]),
                                                  epoch_ns(expected["end"]))
    assert expected["profile"] in request.parts
    for part, data in request.parts.items():
        assert (folder / name / part.replace("event", "event.json", part == "event")
                ).read_bytes() == data


@pytest.mark.parametrize("name", NAMES[:-2])
def test_the_prof_correctness_file_holds_exactly(folder, name):
    profile = read_request(folder / name / "request.http").profile
    kinds = json.loads((folder / name / "expected_profile.json").read_text())["stacks"]
    assert [kind["profile-type"] for kind in kinds] == profile.types
    for kind in kinds:
        total = profile.total(kind["profile-type"])
        assert sum(x["value"] for x in kind["stack-content"]) == kind["value-matching-sum"] == total
        for entry in kind["stack-content"]:
            found = profile.where(lambda s: re.search(entry["regular_expression"], folded(s)))
            assert found.samples and found.total(kind["profile-type"]) == entry["value"]
            assert entry.get("percent") == (entry["value"] * 100 // total if total else None)


def test_each_is_what_its_name_says(folder):
    tags = {name: inflated(read_request(folder / name / "request.http")).tags for name in NAMES}
    assert [name for name in NAMES if tags[name].get("operation") == "launch"] == ["launch"]
    assert [name for name in NAMES if tags[name].get("recovered") == "true"] == ["recovered"]
    assert tags["wall-only"]["profiling_cohort"] == "wall"
    launch, = json.loads((folder / "launch" / "rum-mobile-events.json").read_text())
    assert (launch["name"], launch["duration_ns"]) == ("time_to_initial_display", 2000 * MS)
    assert "duration_ns" not in json.loads(
        (folder / "recovered" / "rum-mobile-events.json").read_text())[0]


@pytest.mark.parametrize("name, part, start", [("ios", "wall.pprof", 38),
                                               ("ios-newer", "profile.pprof", 48)])
def test_the_ios_request_has_that_sdks_shape(folder, name, part, start):
    sent = read_request(folder / name / "request.http")
    request, boundary = inflated(sent), sent.headers.get_boundary()
    assert sent.body[:2] == b"\x78\x5e" and sent.body == zlib.compress(request.body, 5)
    assert re.fullmatch("[0-9A-F-]{36}", boundary) and request.body.endswith(b"\r\n--%s--"
                                                                             % boundary.encode())
    assert sent.headers["DD-EVP-ORIGIN"] == "ios" and sent.key is None
    assert list(request.parts) == ["event", *request.event["attachments"]]
    assert request.event["attachments"] == [part, "rum-mobile-events.json"]
    assert list(request.tags) == ["service", "version", "sdk_version", "profiler_version",
                                  "runtime_version", "env", "source", "language", "format",
                                  "remote_symbols", "operation"]
    event, events = request.event, json.loads(request.parts["rum-mobile-events.json"])
    assert (event["family"], event["runtime"], event["version"]) == ("ios", "ios", "4")
    assert (event["start"], event["view.name"]) == (f"2026-01-01T00:00:{start}.010Z", ["Checkout"])
    assert [event[f"{x['type']}.id"] for x in events] == [[x["id"]] for x in events] != []


def test_the_ios_profile_has_that_sdks_shape(folder):
    data = (folder / "ios" / "wall.pprof").read_bytes()
    message, profile = pprof.message_class().FromString(data), pprof.parse(data)
    assert message.SerializeToString() == data
    assert [field.name for field, _ in message.ListFields()] == [
        "sample_type", "sample", "mapping", "location", "string_table", "period_type", "period"]
    assert {field.name for mapping in message.mapping for field, _ in mapping.ListFields()} == {
        "id", "memory_start", "filename", "build_id"}
    assert {(*sample.labels, sample.values[WALL]) for sample in profile.samples} == {
        ("end_timestamp_ns", "thread id", "thread name", profile.period)}
    assert [sample.values[CPU] for sample in profile.samples[:4]] == [0, 0, 10 * MS, 10 * MS]


def test_a_folder_that_cannot_be_made_is_named(sandbox):
    (sandbox.folder / "file").touch()
    result = sandbox.rumprof("fixtures", "file")
    assert result.returncode == 1 and "file/wall-only" in result.stderr

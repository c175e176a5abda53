"""What a release stored opens whole in today's build."""

import json
import re
import struct

import pytest

from compat import reading, storing
from compat.history import RELEASES
from support.programs import ROOT


def differences(then, now, path=""):
    """An object may have gained members. All else must be equal."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(value, now.get(key, "(missing)"), f"{path}/{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now)):
            yield from differences(*pair, f"{path}/{index}")
    elif then != now or isinstance(then, bool) != isinstance(now, bool):
        yield f"{path}: was {then!r:.300}, is {now!r:.300}"


def test_only_a_new_member_is_no_difference():
    then = {"a": [{"b": 1}], "c": None}
    assert not list(differences(then, {"a": [{"b": 1, "new": 2}], "c": None}))
    for now in ({"a": [{"b": 2}], "c": None}, {"a": [{"b": True}], "c": None}, {"a": [{"b": 1}]},
                {"a": [], "c": None}, {"a": [{"b": 1}, {"b": 1}], "c": None}):
        assert len(list(differences(then, now))) == 1


@pytest.mark.parametrize("release, name", [
    pytest.param(release, path.stem, id=f"{release.name}-{path.stem}")
    for release in RELEASES for path in sorted(release.glob("contents/*.json"))])
def test_it_reads_as_it_did_in_its_release(sandbox, release, name):
    then = json.loads((release / f"contents/{name}.json").read_text())
    if (release.name, name) == ("0.1.0", "spool"):
        # That release's default, which its spools do not store.
        del then["status"]["spool"]["max_age_seconds"]
    assert list(differences(then, reading.read(name, sandbox, release / "stored"))) == []


def test_every_reading_has_recorded_contents():
    recorded = {path.stem for release in RELEASES for path in release.glob("contents/*.json")}
    assert recorded == set(reading.READINGS)


def record_types(window):
    at = 12
    while at + 3 <= len(window):
        kind, size = struct.unpack_from("<BH", window, at)
        yield kind
        at += 3 + size + 4


def format_of(path):
    """The kind of file, and its version, as docs/reference/formats.md places it."""
    data = path.read_bytes()
    place = re.sub(r"\d{19}-[^./]*|[-0-9a-f]{36}|(?<=\.)\d+", "*", path.name)
    if data.startswith((b"RPWINDOW", b"RPOUTBOX", b"RPLEDGER")):
        return data[:8], struct.unpack_from("<I", data, 12 if data[2:3] == b"L" else 8)[0]
    if data.startswith(b"SQLite format 3"):
        return place, struct.unpack_from(">I", data, 60)[0]
    if signature := re.search(rb"rumprof-signature-(\d+)", data):
        return place, int(signature[1])
    return place, json.loads(data).get("version") if path.suffix == ".json" else None


def formats_in(*folders):
    return {format_of(path) for folder in folders for path in folder.rglob("*")
            if path.is_file() and not path.name.startswith(".")}


def records_in(*folders):
    return {kind for folder in folders for path in folder.glob("spool/windows/**/*.window")
            for kind in record_types(path.read_bytes())}


def test_every_format_and_type_of_record_has_a_fixture(sandbox):
    """A record that no release has yet must be among the files that the next one will freeze."""
    folder = sandbox.folder / "today"
    storing.store_everything(sandbox, folder)
    today, stored = formats_in(folder), [release / "stored" for release in RELEASES]
    assert len({kind for kind, version in today if version}) >= 9
    assert today - formats_in(*stored) == set()
    table = (ROOT / "spool/format/window_format.h").read_text()
    assert {int(number) for number in re.findall(r"^ +X\((\d+), ", table, re.M)} == records_in(
        folder, *stored)

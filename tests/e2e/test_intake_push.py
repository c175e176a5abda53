"""Pyroscope's Push API at the local intake."""

import base64
import gzip
import json

import pytest

from support import pprof, push
from support.local_intake import LocalIntake
from support.push import JSON, LABELS, PATH, PROTOBUF, as_json, as_protobuf, plain_profile


def unpadded_for_urls(*series):
    return as_json(*series, member="raw_profile",
                   encode=lambda data: base64.urlsafe_b64encode(data).rstrip(b"="))


@pytest.mark.parametrize("write, headers, answer", [
    (as_protobuf, PROTOBUF, b""), (as_json, JSON, b"{}"), (unpadded_for_urls, JSON, b"{}"),
    (lambda *series: gzip.compress(as_protobuf(*series)), PROTOBUF | {"Content-Encoding": "gzip"},
     b"")], ids=["protobuf", "json", "other json", "gzip"])
def test_each_profile_is_stored_once(sandbox, write, headers, answer):
    intake = LocalIntake(sandbox)
    odd = {"__name__": "wall", "service_name": "my café", "env": "a,b&c", "x y": "z"}
    body = write((LABELS, [(plain_profile(stacks=1), "id"), (plain_profile(stacks=2), "id")]),
                 (odd, [gzip.compress(plain_profile(stacks=3))]),
                 ({"__name__": "wall"}, [plain_profile(stacks=4)]))
    for _ in range(2):
        status, text = intake.ask(PATH, body, headers | {"DD-IDEMPOTENCY-KEY": "of all four"})
        assert (status, text.strip()) == (200, answer)
        assert intake.last_headers["Content-Type"] == headers["Content-Type"]
    assert [(upload["protocol"], upload["service"], upload["env"], upload["cpu_ns"])
            for upload in intake.uploads] == [
        ("pyroscope", "shop", "", 1), ("pyroscope", "shop", "", 2),
        ("pyroscope", "my café", "a_b&c", 3), ("pyroscope", "unknown_service", "", 4)]
    assert intake.merged(service="shop").total(pprof.WALL) == 1 + 3


def test_a_pushed_profile_can_be_saved_and_sent_again_without_its_secrets(sandbox):
    intake = LocalIntake(sandbox)
    body = as_protobuf((LABELS | {"env": "a"}, [plain_profile()]))
    assert intake.ask(PATH, body, PROTOBUF | {"Authorization": "Basic c2VjcmV0"})[0] == 200
    saved = intake.fetch("uploads/1/request.http")
    assert b"c2VjcmV0" not in saved
    (sandbox.folder / "saved").write_bytes(saved)
    assert sandbox.rumprof("send", "--endpoint", intake.endpoint, "saved").returncode == 0
    assert [(upload["service"], upload["env"]) for upload in intake.uploads] == [("shop", "a")] * 2


def test_a_refusal_is_a_connect_error_and_spares_the_other_profiles(sandbox):
    intake = LocalIntake(sandbox)
    for status, body, headers in [
            *push.refusals(), (413, as_protobuf((LABELS, [b"x"] * 10001)), PROTOBUF),
            (413, as_protobuf((LABELS | {"a": "b" * 20000}, [plain_profile()])), PROTOBUF)]:
        got, answer = intake.ask(PATH, body, headers)
        assert (got, json.loads(answer)["code"]) == (status, "invalid_argument"), answer
    assert not intake.uploads
    status, answer = intake.ask(
        PATH, as_protobuf((LABELS, [b"junk"]), (LABELS, [plain_profile()])), PROTOBUF)
    assert status == 400 and json.loads(answer)["message"].startswith("series 1: ")
    assert len(intake.uploads) == 1

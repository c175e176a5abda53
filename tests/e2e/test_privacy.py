"""Holds docs/reference/privacy.md to real requests: it must name all that they carry."""

import gzip
import re
import sys
import time

import pytest

from support import pprof, remote, sdk
from support.intake import Intake
from support.manual import pages
from support.service import files, in_namespaces, record, serve_once

SECRET = "canary"
NAME_THE_HOST = (f"import os, socket, sys; socket.sethostname('{SECRET}-host');"
                 "os.execv(sys.argv[1], sys.argv[1:])")
PLAIN_HEADERS = {"Host", "Accept", "User-Agent"}
HEADERS = PLAIN_HEADERS | {
    "Content-Type", "Content-Length", "DD-API-KEY", "DD-EVP-ORIGIN", "DD-EVP-ORIGIN-VERSION",
    "DD-IDEMPOTENCY-KEY", "DD-REQUEST-ID"}
CONTAINER_HEADERS = {"Datadog-Container-ID", "Datadog-Entity-ID"}
EVENT_KEYS = {"attachments", "tags_profiler", "start", "end", "family", "version", "runtime",
              "endpoint_counts", "process_tags", "internal", "info", "application.id", "session.id",
              "view.id", "view.name", "vital.id", "vital.label", "error.id", "long_task.id"}


def record_an_app(sandbox, *launcher):
    app = sdk.App(sandbox, *launcher, sdk.script(), f"{SECRET}-argument", env={
        "OTHER": f"{SECRET}-variable", "USER": f"{SECRET}-user",
        "RUMPROF_INSTALL_ID": f"{SECRET}-install"})
    app.enable(record_cpu_time=sdk.ON).session(sdk.PICKED).do("view", "view-id", "Cart")
    app.do("hang", "hang-id", time.time_ns(), 1).do("long_task", "task-id", time.time_ns(), 1)
    app.call("end", f"{SECRET}-in-memory")
    app.do("begin", "operation-id", "pay").work().work("wait_a").exit()


def named_on(*names):
    return {word for name in names for span in pages.code_spans(f"docs/reference/{name}.md")
            for word in (span, re.split("[:=]", span)[0])}


@pytest.mark.parametrize("protocol", ["datadog", "rum"])
def test_an_upload_holds_only_what_is_listed(sandbox, protocol):
    record_an_app(sandbox)
    with Intake() as intake:
        assert serve_once(sandbox, intake.url, "--protocol", protocol).returncode == 0
    assert intake.accepted
    for upload in intake.accepted:
        assert set(upload.headers) <= HEADERS | (CONTAINER_HEADERS if protocol != "rum" else set())
        assert set(upload.event) <= EVENT_KEYS
        assert set(upload.tags) <= named_on("privacy", "uploads")
        assert {key for sample in upload.profile.samples for key in sample.labels} | {
            comment.partition("=")[0] for comment in upload.profile.comments
            if not comment.startswith("#total.loss.")} <= named_on("profiles")
    assert any(mapping.file.endswith(f"/{sdk.script().name}") for upload in intake.accepted
               for mapping in upload.profile.mappings)


@pytest.mark.parametrize("protocol", ["datadog", "rum", "pyroscope"])
def test_no_argument_variable_memory_or_host_name_is_stored_or_sent(sandbox, protocol):
    launcher = [*in_namespaces(sandbox, "--uts"), sys.executable, "-c", NAME_THE_HOST]
    record_an_app(sandbox, *launcher)
    stored = [path.read_bytes() for path in sandbox.spool.rglob("*") if path.is_file()]
    with Intake() as intake:
        result = sandbox.run(*launcher, sandbox.cli, "service", "--once", "--spool", sandbox.spool,
                             "--endpoint", intake.url, "--protocol", protocol)
    assert result.returncode == 0, result.stderr
    sent = b""
    for upload in intake.requests:
        parts = [upload.body] if protocol == "pyroscope" else upload.parts.values()
        sent += f"{upload.path}{upload.headers}".encode() + b"".join(
            gzip.decompress(part) if part.startswith(b"\x1f\x8b") else part for part in parts)
    for everything in b"".join(stored), sent:
        assert b"Cart" in everything and SECRET.encode() not in everything
    if protocol == "pyroscope":
        assert sdk.PICKED.encode() not in sent and b"view-id" not in sent
        assert not any("end_timestamp_ns" in sample.labels for upload in intake.requests
                       for sample in pprof.parse(upload.body).samples)


def test_a_servers_upload_names_its_host_unless_the_user_has_or_it_is_sent_by_hand(sandbox):
    launcher = [*in_namespaces(sandbox, "--uts"), sys.executable, "-c",
                NAME_THE_HOST.replace("-host'", "-h\\udcf6,st'"), sandbox.cli]
    record(sandbox, "true").wait()
    record(sandbox, "true", env={"DD_TAGS": "host:mine"}).wait()
    serve_once(sandbox, None)
    for command, hosts in [(["send", *files(sandbox, "outbox/*")], [None, "mine"]),
                           (["service", "--once", "--spool", "spool"], ["canary-h__st", "mine"])]:
        with Intake() as intake:
            assert sandbox.run(*launcher, *command, "--endpoint", intake.url).returncode == 0
        assert [upload.tags.get("host") for upload in intake.accepted] == hosts


def test_a_fetch_of_flags_names_nobody(sandbox):
    remote.keygen(sandbox)
    with remote.FlagServer(remote.sign(sandbox, {"version": 1})) as server:
        result = serve_once(sandbox, None, "--service", "shop", *server.options)
    assert result.returncode == 0, result.stderr
    assert {(request.path, request.body, frozenset(request.headers))
            for request in server.requests} == {
        ("/flags.plist", b"", frozenset(PLAIN_HEADERS | {"Cache-Control"}))}

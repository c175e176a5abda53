"""Who may use the intake, and what many, slow or large requests may cost it."""

import base64
import concurrent.futures
import contextlib
import gzip
import http.client
import pathlib
import re
import socket

import pytest

from support.local_intake import LocalIntake, make_event, make_upload, multipart
from support.outbox import make_profile
from support.sandbox import wait_until

KEY = "s3cret-0123456789abcdef"
MIB = 1 << 20


def basic(password):
    return {"Authorization": "Basic " + base64.b64encode(f"me:{password}".encode()).decode()}


@pytest.mark.parametrize("source", ["variable", "file"])
def test_with_a_key_every_request_needs_it(sandbox, source):
    (sandbox.folder / "key").write_bytes(b"\xef\xbb\xbf" + KEY.encode() + b"\r\n")
    intake = (LocalIntake(sandbox, "--key-file", "key") if source == "file"
              else LocalIntake(sandbox, env={"RUMPROF_INTAKE_KEY": KEY}))
    body = make_upload()
    for headers, status in [({}, 401), ({"DD-API-KEY": KEY[:-1]}, 403), (basic(KEY + "x"), 401)]:
        assert intake.post(body, headers)[0] == status
        assert intake.ask("/api/v1/uploads", headers=headers)[0] == status
    assert intake.last_headers["WWW-Authenticate"].startswith("Basic")
    assert intake.ask("/api/v1/uploads/1", headers=basic(KEY))[0] == 404
    for headers in {"dd-api-key": KEY}, {"Authorization": f"Bearer {KEY}"}, basic(KEY):
        assert intake.post(body, headers)[0] == 202
    assert intake.post(body, path=f"/api/v2/profile?dd-api-key={KEY}")[0] == 202
    sandbox.profile("sleep", "0.1", options=["--endpoint", intake.endpoint],
                    env={"DD_API_KEY": KEY})
    assert intake.ask("/api/v1/uploads/2", headers=basic(KEY))[0] == 200


def test_without_the_key_a_browser_gets_only_the_page_that_asks_for_it(sandbox):
    intake = LocalIntake(sandbox, env={"RUMPROF_INTAKE_KEY": KEY})
    assert intake.post(make_upload("service:confidential"), {"DD-API-KEY": KEY})[0] == 202
    browser = {"Accept": "text/html,*/*"}
    for path in "/", "/?dd-api-key=wrong":
        status, page = intake.ask(path, headers=browser)
        assert status == 401 and b"<script>" in page and b"confidential" not in page
    for foreign in {"Host": "other.test"}, {"Origin": "http://other.test"}:
        assert intake.ask("/", headers=browser | foreign)[0] == 403
        assert intake.ask("/api/v1/page.pprof", b"{}", basic(KEY) | foreign)[0] == 403
    for route in "uploads", "tags", "page.json", "page.pprof", "uploads/1/parts/event":
        for body in None, b"{}":
            status, answer = intake.ask(f"/api/v1/{route}", body,
                                        browser | {"X-Requested-With": "fetch"})
            assert status == 401 and b"needs its key" in answer


def test_a_key_file_that_holds_no_key_stops_the_start(sandbox):
    (sandbox.folder / "empty").write_text("\n")
    for name in "empty", "absent":
        result = sandbox.rumprof("intake", "--listen", "127.0.0.1:0", "--key-file", name)
        assert result.returncode != 0 and "--key-file" in result.stderr


def test_no_secret_is_stored_logged_or_served(sandbox):
    intake = LocalIntake(sandbox, env={"RUMPROF_INTAKE_KEY": KEY})
    body = gzip.compress(make_upload())
    headers = {"DD-API-KEY": KEY, "Cookie": f"a={KEY}", "X-Own": KEY, "DD-EVP-ORIGIN": "ios",
               "Content-Encoding": "gzip"} | basic(KEY)
    path = f"/api/v2/profile?ddtags=retry_count:1&dd-api-key={KEY}&{KEY}"
    assert intake.post([body[:9], body[9:]], headers, path)[0] == 202
    assert intake.post(b"junk", {"DD-API-KEY": KEY + "x"}, path)[0] == 400
    saved = intake.ask("/api/v1/uploads/1/request.http", headers=basic(KEY))[1]
    head, _, rest = saved.partition(b"\r\n\r\n")
    first, *lines = head.decode().split("\r\n")
    assert first == f"POST {path.replace(KEY, 'REDACTED')} HTTP/1.1"
    assert {"DD-API-KEY: REDACTED", "DD-EVP-ORIGIN: ios", "Content-Encoding: gzip",
            f"Content-Length: {len(body)}"} <= set(lines)
    assert rest == body and b"chunked" not in head
    (sandbox.folder / "saved.http").write_bytes(saved)
    assert "work" in sandbox.rumprof("top", "saved.http").stdout
    intake.process.kill()
    traces = [saved, "".join(intake.process.communicate()).encode(),
              *(file.read_bytes() for file in sandbox.folder.glob("data/*"))]
    for secret in KEY, basic(KEY)["Authorization"]:
        assert not [trace for trace in traces if secret.encode() in trace]


def test_the_host_must_be_its_own(sandbox):
    intake = LocalIntake(sandbox, "--allow-hosts", "laptop.test, intake")
    for host in "localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:1", "laptop.test:1", "intake":
        assert intake.ask("/api/v1/uploads", headers={"Host": host})[0] == 200, host
    for host in "other.test", "localhost.other.test", "127.0.0.1.other.test", "laptop", "":
        status, answer = intake.ask("/api/v1/uploads", headers={"Host": host})
        assert status == 403 and b"--allow-hosts" in answer, host
        assert intake.post(make_upload(), {"Host": host})[0] == 403
    assert intake.uploads == []


def test_a_page_of_another_origin_can_only_link_to_it(sandbox):
    intake = LocalIntake(sandbox)
    for headers in [{"Origin": "http://other.test"}, {"Origin": "null"},
                    {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "cross-site"},
                    {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}]:
        assert intake.post(make_upload(), headers)[0] == 403
        assert intake.ask("/", headers=headers)[0] == 403
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert intake.ask("/", headers=link)[0] == 200
    assert intake.ask("/api/v1/merge.pprof", headers=link)[0] == 403
    own = {"Origin": intake.url, "Sec-Fetch-Site": "same-origin"}
    assert intake.ask("/api/v1/uploads", headers=own) == (200, b'{"uploads": [], "next": null}\n')
    assert "default-src 'none'" in intake.last_headers["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in intake.last_headers


def begin_upload(intake, framing):
    link = socket.create_connection(("127.0.0.1", int(intake.address.split(":")[1])), 60)
    with contextlib.suppress(ConnectionError):
        link.sendall(f"POST /api/v2/profile HTTP/1.1\r\nHost: {intake.address}\r\n"
                     f"{framing}\r\n\r\n".encode())
    return link


def test_more_stalled_clients_than_it_has_room_for_shut_nobody_out(sandbox):
    intake = LocalIntake(sandbox)
    with contextlib.ExitStack() as stack:
        for _ in range(12):
            for _ in range(50):
                stack.enter_context(begin_upload(intake, "Content-Length: 30000000"))

            def is_served():
                # The threads of those that were cut may need a moment to end.
                with contextlib.suppress(ConnectionError, http.client.HTTPException):
                    return intake.add()

            # Shorter than the 30 s after which stalled clients would go anyway.
            wait_until(is_served, 20)
        intake.stop()


@pytest.mark.parametrize("coding", ["identity", "gzip, chunked"])
def test_a_body_whose_end_cannot_be_found_is_refused_before_it_is_sent(sandbox, coding):
    with begin_upload(LocalIntake(sandbox), f"Transfer-Encoding: {coding}") as link:
        assert link.recv(1000).startswith(b"HTTP/1.1 400")


def test_a_body_that_never_ends_is_cut_off(sandbox):
    intake = LocalIntake(sandbox)
    with begin_upload(intake, "Transfer-Encoding: chunked") as link:
        with pytest.raises(ConnectionError):
            for _ in range(200):
                link.sendall(b"100000\r\n" + bytes(MIB) + b"\r\n")
        answer = link.recv(1000)
    assert answer.startswith(b"HTTP/1.1 413") and b"32 MiB" in answer


def test_memory_does_not_grow_with_the_number_of_large_requests(sandbox):
    intake = LocalIntake(sandbox, quiet=True)
    large = multipart(("event", make_event("service:a")), ("profile.pprof", make_profile()),
                      ("padding", bytes(16 * MIB)))
    packed = gzip.compress(large, 1)
    with concurrent.futures.ThreadPoolExecutor(40) as pool, contextlib.ExitStack() as stack:
        assert intake.post(large)[0] == 202
        for _ in range(20):
            unread = stack.enter_context(contextlib.closing(
                http.client.HTTPConnection(intake.address, timeout=120)))
            unread.request("GET", "/api/v1/uploads/1/request.http")
            assert stack.enter_context(unread.getresponse()).status == 200
        answers = [pool.submit(intake.post, *request) for _ in range(20)
                   for request in [(large,), (packed, {"Content-Encoding": "gzip"})]]
        assert intake.add()["id"] == 2
        assert [answer.result()[0] for answer in answers] == [202] * 40
    status = pathlib.Path(f"/proc/{intake.process.pid}/status").read_text()
    # Together they hold 960 MiB.
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 < 200 * MIB

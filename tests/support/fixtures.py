"""`rumprof fixtures` in a sandbox, and saved requests in Python's own terms."""

import email
import json
import zlib

from support.intake import Request

NAMES = ["wall-only", "wall-and-cpu", "zero-cpu", "launch", "recovered", "ios", "ios-newer"]


def write_fixtures(sandbox, name="fixtures"):
    result = sandbox.rumprof("fixtures", name)
    assert result.returncode == 0, result.stderr
    return sandbox.folder / name


def expected_totals(folder):
    return json.loads((folder / "totals.json").read_text())


def inflated(request):
    if request.headers["Content-Encoding"] != "deflate":
        return request
    return Request(request.path, request.headers, zlib.decompress(request.body), None, 0, None)


def read_request(path):
    head, body = path.read_bytes().split(b"\r\n\r\n", 1)
    line, headers = head.split(b"\r\n", 1)
    request = Request(line.split()[1].decode(), email.message_from_bytes(headers), body, None, 0,
                      None)
    assert int(request.headers["Content-Length"]) == len(body)
    return request


def saved_request(body, headers=None, line="POST /api/v2/profile HTTP/1.1", ending="\r\n"):
    """None among the headers leaves one out."""
    headers = {"Content-Type": "multipart/form-data; boundary=BOUNDARY",
               "Content-Length": len(body)} | (headers or {})
    lines = [line, *(f"{name}: {value}" for name, value in headers.items() if value is not None)]
    return (ending.join(lines) + 2 * ending).encode() + body

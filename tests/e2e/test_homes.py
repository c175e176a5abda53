"""No upload names a user by a path, and local files keep paths that open."""

import gzip
import os
import shutil

import pytest

from support import pprof, programs, sdk, service
from support.intake import Intake
from support.outbox import add_entry, drain, make_profile
from support.service import files, serve_once


def everything_in(request):
    parts = request.parts.values() if "multipart" in request.headers["Content-Type"] else [
        request.body]
    return f"{request.path}{request.headers}".encode() + b"".join(
        gzip.decompress(part) if part.startswith(b"\x1f\x8b") else part for part in parts)


@pytest.fixture
def home(sandbox):
    """In an unusual place, with an app that another user has built."""
    home = sandbox.folder / "staff/alice"
    (home / "bin").mkdir(parents=True)
    built = programs.build("sdk/script.c", *sdk.HEADERS, *sdk.FROM_BUILD, "-lrumprof",
                           "-lrumprof-service", "-g",
                           f"-ffile-prefix-map={programs.ROOT}=/home/robert/_bazel_robert")
    shutil.copy(built, home / "bin/app")
    return home


def record(sandbox, home):
    app = sdk.App(sandbox, home / "bin/app", env={"HOME": home, "RUMPROF_TAGS": f"in:{home}/x"})
    app.session(sdk.PICKED).enable().do("view", "id", "/home/feed")
    app.do("label", "file", home / "notes").work("compute_a", 100).exit()


def assert_names_nobody(request):
    sent = everything_in(request)
    assert b"alice" not in sent and b"robert" not in sent
    assert b"~/bin/app" in sent and b"~/_bazel_~/tests/programs/sdk/script.c" in sent


@pytest.mark.parametrize("protocol", ["datadog", "rum", "pyroscope"])
def test_a_service_with_another_home_names_nobody(sandbox, home, protocol):
    record(sandbox, home)
    serve_once(sandbox, None)
    assert str(home / "bin/app").encode() in gzip.decompress(
        (data := files(sandbox, "outbox/*")[0].read_bytes())[data.index(b"\x1f\x8b\x08"):-32])
    with Intake() as intake:
        assert serve_once(sandbox, intake.url, "--protocol", protocol).returncode == 0
    assert intake.requests
    for request in intake.requests:
        assert_names_nobody(request)
        assert b"/home/feed" in everything_in(request)


def test_a_note_and_the_upload_callback_name_nobody(sandbox, home):
    record(sandbox, home)
    (home / "bin/app").unlink()
    uploader = sdk.build("uploading_app.c", "-lrumprof", "-lrumprof-service")
    result = sandbox.run(uploader, "+take_later", "start", "flush", "stop",
                         env={"RUMPROF_SPOOL": sandbox.spool})
    offered = gzip.decompress((sandbox.folder / "wall.pprof").read_bytes())
    assert b"note=~/bin/app was gone" in offered and b"alice" not in offered
    offers = result.stderr[result.stderr.index("offer ["):]
    assert "in:~/x" in offers and "alice" not in offers


def test_a_run_keeps_paths_in_its_file_and_neither_it_nor_send_uploads_them(sandbox, home):
    with Intake() as intake:
        result = sandbox.rumprof("run", "-o", "local.pprof", "--endpoint", intake.url, "--",
                                 home / "bin/app", input="work\tcompute_a\t100\n",
                                 env={"HOME": home})
        assert result.returncode == 0, result.stderr
        assert sandbox.rumprof("send", "--endpoint", intake.url, "local.pprof").returncode == 0
    local = pprof.read(sandbox.folder / "local.pprof")
    assert os.path.exists(local.mappings[0].file)
    by_run, by_send = intake.accepted
    assert_names_nobody(by_run)
    assert_names_nobody(by_send)
    assert by_send.profile.total(pprof.WALL) == local.total(pprof.WALL)


def test_an_uploader_hides_a_home_that_the_exporter_did_not_know(sandbox, home):
    shutil.copy(shutil.which("sleep"), home / "bin")
    service.record(sandbox, home / "bin/sleep", 0.1, env={"HOME": None}).wait()
    serve_once(sandbox, None)
    with Intake() as intake:
        serve_once(sandbox, intake.url, env={"HOME": home})
    assert intake.accepted[0].profile.mappings[0].file == "~/bin/sleep"


NAMES = {
    "/home/carol/src/a.c": "~/src/a.c",
    "/Users/Jane Doe/Library/b.m": "~/Library/b.m",
    "/mnt/c/Users/dave/c.c": "/mnt/c/~/c.c",
    "../../home/erin/d.c": "../../~/d.c",
    "/root/.cargo/e.rs": "~/.cargo/e.rs",
    "/run/user/1234/f.so": "~/f.so",
    "/run/media/frank/USB/g": "~/USB/g",
    "/scratch/carol/build-carol/h.c": "/scratch/~/build-~/h.c",
    "/data/u7/i.c": "~/i.c",
    "/tmp/grace/j.c": "/tmp/~/j.c",
    "sort<(lambda at /home/heidi/k.cc:3:9)>": "sort<(lambda at ~/k.cc:3:9)>",
    "JS:*run file:///home/ivan/l.js:1": "JS:*run file://~/l.js:1",
} | {same: same for same in [
    "/usr/lib/carol/m.so", "/opt/carolina/carol", "/src/root/home/n.c", "/rooted/o.c", "carol::run",
    "/src/media/codec/p.c", "/data/u77/q.c"]}


@pytest.mark.parametrize("way", ["an entry that an older release left", "a saved request"])
def test_every_usual_form_of_a_path(sandbox, way):
    message = pprof.message_class().FromString(gzip.decompress(make_profile(len(NAMES))))
    for function, name in zip(message.function, NAMES):
        message.string_table[function.name] = name.encode()
    profile = gzip.compress(message.SerializeToString())
    env = {"HOME": "/data/u7/", "USER": "grace"}
    with Intake() as intake:
        if way == "a saved request":
            body = b"".join(
                b'--B\r\nContent-Disposition: form-data; name="%s"; filename="%s"\r\n\r\n%s\r\n'
                % part for part in [(b"event", b"event.json", b'{"tags_profiler":"in:/data/u7"}'),
                                    (b"profile.pprof", b"profile.pprof", profile)])
            (sandbox.folder / "request.http").write_bytes(
                b"POST / HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=B\r\n\r\n"
                + body + b"--B--\r\n")
            result = sandbox.rumprof("send", "--endpoint", intake.url, "request.http", env=env)
            assert result.returncode == 0, result.stderr
        else:
            add_entry(sandbox, profile, tags=["in:/data/u7"])
            drain(sandbox, intake.url, env=env)
    (request,) = intake.requests
    assert [sample.frames[0].name for sample in request.profile.samples] == list(NAMES.values())
    assert request.tags["in"] == "~"


@pytest.mark.parametrize("begun_by", ["0.1.0", "a service with another home"])
def test_hiding_a_home_does_not_move_the_parts_of_a_resumed_upload(sandbox, begun_by):
    # With the home in each name, 125 samples fill a part. Without it, 250 do.
    home = "/data/" + "/".join(["alice" * 40] * 15)
    message = pprof.message_class().FromString(gzip.decompress(make_profile(500)))
    for number, function in enumerate(message.function):
        message.string_table[function.name] = f"{home}/{number:06000}".encode()
    add_entry(sandbox, gzip.compress(message.SerializeToString()))
    with Intake(200, 200, then=401) as first, Intake() as second:
        if begun_by == "0.1.0":
            (entry,) = files(sandbox, "outbox/*")
            entry.rename(entry.with_suffix(".sent-2.entry"))
        else:
            drain(sandbox, first.url, "--protocol", "pyroscope", status=1)
        drain(sandbox, second.url, "--protocol", "pyroscope", env={"HOME": home})
    parts = [pprof.parse(request.body) for request in first.requests[:2] + second.requests]
    assert sorted(int(sample.frames[0].name[-6:]) for part in parts if part.types == ["wall"]
                  for sample in part.samples) == list(range(250 * (begun_by == "0.1.0"), 500))
    assert not any(b"alice" in everything_in(request) for request in second.requests)


def test_a_run_asks_for_debug_files_only_with_consent(sandbox):
    asked = []
    for consent in sdk.PENDING, sdk.GRANTED:
        sdk.App(sandbox).enable(consent).flush().exit()
        with Intake(then=404) as server:
            sandbox.rumprof("run", "--spool", sandbox.spool, "--debuginfod", "-o", "out.pprof",
                            "sleep", "0.1", env={"DEBUGINFOD_URLS": server.url,
                                                 "DEBUGINFOD_CACHE_PATH": sandbox.folder / "cache"})
        asked.append(bool(server.requests))
    assert asked == [False, True]

"""Frames get the right names, or else addresses: never a wrong name."""

import http.server
import lzma
import os
import re
import threading

import pytest

from support import pprof, programs
from support.fixtures import write_fixtures
from support.intake import Intake
from support.symbols import tool

CHAIN = ["leaf", "inlined", "outer", "main"]


def hottest(profile):
    """The frames of the stack with the most CPU time, which must be where the program spins."""
    sample = max(profile.samples, key=lambda s: s.values[pprof.CPU])
    assert profile.self_share(pprof.CPU, sample.stack[0]) > 0.7, profile.describe(pprof.CPU)
    return sample.frames


def names(frames):
    return [frame.name for frame in frames]


def stripped_names(program, functions):
    starts = {row[2]: int(row[0], 16) for row in map(str.split, tool("nm", program).splitlines())
              if len(row) == 3}
    return [f"chain+{starts[function]:#x}" for function in functions]


def split(sandbox, *flags):
    """A stripped copy of chain, and its debug file."""
    program = sandbox.copy(programs.build("names/chain.c", *flags))
    debug = program.with_suffix(".debug")
    tool("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
    tool("strip", program)
    return program, debug


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-gdwarf-4",), ("-flto",),
                                   ("-Wl,--build-id=none",)], ids=" ".join)
def test_functions_files_lines_and_inlining(sandbox, flags):
    program = sandbox.copy(programs.build("names/chain.c", *flags), "with spaces")
    tool("objcopy", "--remove-section=.debug_aranges", program)  # as clang builds it
    frames = hottest(sandbox.profile(program)[0])[:4]
    assert names(frames) == CHAIN
    assert [frame.inlined for frame in frames] == [False, True, False, False]
    for frame in frames:
        with open(frame.file) as source:
            assert f"line: {frame.name}" in source.readlines()[frame.line - 1]
        assert frame.mapping.start <= frame.address < frame.mapping.limit
        assert frame.mapping.file == str(program) and frame.mapping.has_functions


def test_symbols_alone_name_functions(sandbox):
    frames = hottest(sandbox.profile(programs.build("names/chain.c", "-g0"))[0])
    assert names(frames)[:3] == ["leaf", "outer", "main"]
    assert "__libc_start_main" in names(frames)


def test_cxx_names_are_demangled_and_qualified(sandbox):
    frames = hottest(sandbox.profile(programs.build("names/shapes.cc"))[0])
    assert frames[0].name == "ui::(anonymous namespace)::Painter::fill"
    assert re.fullmatch(r"ui::View<int>::draw.*::operator\(\)", frames[1].name)
    assert names(frames)[2:4] == ["ui::View<int>::draw", "main"]
    assert frames[2].system_name.startswith("_ZN2ui4ViewIiE4drawEi")


def test_a_stripped_function_is_not_named_after_an_export(sandbox):
    program, debug = split(sandbox, "-rdynamic")
    profile, _ = sandbox.profile(program)
    frames = hottest(profile)
    assert names(frames)[:3] == [*stripped_names(debug, ["leaf"]), "outer", "main"]
    assert not frames[0].mapping.has_functions
    assert f"Build ID: {frames[0].mapping.build_id}\n" in tool("readelf", "-n", program)


@pytest.mark.parametrize("protocol", ["datadog", "rum"])
def test_an_upload_asks_the_backend_for_names_only_if_it_lacks_some(sandbox, protocol):
    program, _ = split(sandbox)
    with Intake() as intake:
        options = ["--endpoint", intake.url, "--protocol", protocol]
        sandbox.profile(program, options=options)
        named = write_fixtures(sandbox) / "wall-only/wall.pprof"
        for file in "profile.pprof", "fixtures/ios/wall.pprof", named:
            assert sandbox.rumprof("send", file, *options).returncode == 0
    assert [request.tags.get("remote_symbols") for request in intake.requests] == [
        "yes", "yes", "yes", None]


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["build id", "checksum"])
def test_a_debug_link_is_followed_only_to_its_own_file(sandbox, flags):
    program, debug = split(sandbox, *flags)
    expected = stripped_names(debug, ["leaf"])
    tool("objcopy", f"--add-gnu-debuglink={debug}", program)
    assert names(hottest(sandbox.profile(program)[0]))[:4] == CHAIN
    tool("objcopy", "--only-keep-debug", programs.build("names/shapes.cc", *flags), debug)
    assert names(hottest(sandbox.profile(program)[0]))[:1] == expected


def test_minidebuginfo(sandbox):
    program, debug = split(sandbox)
    tool("strip", "--strip-debug", debug)
    packed = debug.with_suffix(".xz")
    packed.write_bytes(lzma.compress(debug.read_bytes()))
    tool("objcopy", f"--add-section=.gnu_debugdata={packed}", program)
    assert names(hottest(sandbox.profile(program)[0]))[:3] == ["leaf", "outer", "main"]


@pytest.mark.parametrize("fate", ["deleted", "replaced", "fifo"])
def test_a_file_that_is_gone_keeps_its_names(sandbox, fate):
    original = programs.build("names/chain.c")
    arguments = ["delete"]
    if fate == "replaced":
        arguments = ["replace", sandbox.copy(programs.build("names/shapes.cc"))]
    elif fate == "fifo":
        arguments = ["replace", sandbox.folder / "fifo"]
        os.mkfifo(arguments[1])
    program = sandbox.copy(original)
    assert names(hottest(sandbox.profile(program, *arguments)[0]))[:4] == CHAIN


@pytest.mark.parametrize("name", [None, "JS:*hot loop app.js:1"])
def test_generated_code(sandbox, name):
    profile, result = sandbox.profile(programs.build("names/generated.c"), *[name] * bool(name))
    if name:
        os.unlink(result.stdout.strip())
    assert names(hottest(profile))[:2] == [name or "[generated code]", "main"]


def test_the_vdso_is_named(sandbox):
    profile, _ = sandbox.profile(programs.build("names/clock.c"))
    inside = {frame.name for sample in profile.samples for frame in sample.frames
              if frame.mapping and frame.mapping.file == "[vdso]"}
    assert "time" in inside, profile.describe(pprof.CPU)


@pytest.mark.parametrize("options", [[], ["--debuginfod=false"], ["--debuginfod"]])
def test_debuginfod_is_asked_only_when_bidden(sandbox, options):
    program, debug = split(sandbox)
    build_id = re.search(r"Build ID: (\w+)", tool("readelf", "-n", program))[1]
    requests = []

    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            body = debug.read_bytes() if self.path == f"/buildid/{build_id}/debuginfo" else b""
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        profile, _ = sandbox.profile(
            program, options=options,
            env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"})
        server.shutdown()
    if options == ["--debuginfod"]:
        assert "leaf" in names(hottest(profile))
    else:
        assert not requests
        assert names(hottest(profile))[:1] == stripped_names(debug, ["leaf"])

"""Programs that were built for a release, or written for it, work with today's libraries."""

import json
import plistlib
import re
import shutil

import pytest

from compat import abi
from compat.history import RELEASES
from support import pprof, remote, sdk, service
from support.intake import Intake
from support.programs import BUILD, ROOT

HEADERS = ROOT / "sdk/include"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-D_GNU_SOURCE"]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def compile_with(sandbox, *command):
    result = sandbox.run(*command)
    assert result.returncode == 0, result.stderr


@each_release
@pytest.mark.parametrize("library", abi.LIBRARIES)
def test_the_abi_has_only_grown(release, library):
    today = abi.describe(BUILD / f"{library}.so", HEADERS)
    assert abi.breaks(release / f"abi/{library}.abi", today) == ""


def describe_stand_in(sandbox, edit):
    """A library with empty functions, built from today's header and exports after one edit."""
    texts = [(HEADERS / "rumprof.h").read_text(), (ROOT / "sdk/host/exports.map").read_text()]
    header, exports = edited = [re.sub(*edit, text) for text in texts]
    assert edited != texts or not edit[0]
    (sandbox.folder / "include").mkdir()
    (sandbox.folder / "include/rumprof.h").write_text(header)
    (sandbox.folder / "exports.map").write_text(exports)
    functions = re.findall(r"^(?:int |long |const char \*)rumprof_\w+\([^;]*", header, re.M)
    functions.append("const struct rp_preload_interface *rumprof_preload_interface(void)")
    (sandbox.folder / "empty.c").write_text('#include "rumprof.h"\n' + "".join(
        f"{function} {{ return 0; }}\n" for function in functions))
    soname = re.search("soname='(.*?)'", (RELEASES[-1] / "abi/librumprof.abi").read_text())[1]
    compile_with(sandbox, "gcc", "-g", "-shared", "-fPIC", "-Iinclude", "empty.c", "-o", "empty.so",
                 f"-Wl,--version-script,exports.map,-soname,{soname}")
    return abi.describe(sandbox.folder / "empty.so", sandbox.folder / "include")


END_OF_OPTIONS = r"(?s)(struct rumprof_options \{.*?)\n\};"


@pytest.mark.parametrize("edit, culprit", [
    (("", ""), None),
    ((END_OF_OPTIONS, r"\1 uint64_t later; };"), None),
    ((r"(int )?rumprof_disable(\(void\))?;", r"\g<0>\n\1rumprof_later\2;"), None),
    (("RUMPROF_STATE_OPERATION = 4,", r"\g<0> RUMPROF_STATE_LATER = 7,"), None),
    (("const char \\*env;", r"\g<0> const char *later;"), "rumprof_options"),
    ((r"(?s)int sampling_hz;(.*?void \*log_context;)", r"float sampling_hz;\1 uint64_t later;"),
     "sampling_hz"),
    (("void \\*log_context;", ""), "log_context"),
    (("windows_lost", "lost_windows"), "windows_lost"),
    (("enum rumprof_log_level level, ", ""), "rumprof_options"),
    (("RUMPROF_CONSENT_DENIED = 2", "RUMPROF_CONSENT_DENIED = 3"), "RUMPROF_CONSENT_DENIED"),
    (("int timeout_ms", "int64_t timeout_ms"), "rumprof_flush"),
    (("rumprof_disable", "rumprof_stop"), "rumprof_disable"),
    (("RUMPROF_1 ", "RUMPROF_0 "), "rumprof_enable"),
], ids=["no change", "a member at the end", "a new function", "a new enumerator",
        "a member in the middle", "a new type beside a member at the end", "a member removed",
        "a member renamed", "a callback's parameter", "an enumerator's value", "a parameter's type",
        "a function renamed", "a symbol version"])
def test_the_check_tells_growth_from_a_break(sandbox, edit, culprit):
    report = abi.breaks(RELEASES[-1] / "abi/librumprof.abi", describe_stand_in(sandbox, edit))
    assert culprit in report if culprit else report == "", report


def test_no_struct_has_padding_that_a_later_member_could_fall_into(sandbox):
    compile_with(sandbox, "gcc", "-fsyntax-only", "-Werror=padded", HEADERS / "rumprof_service.h")


def test_short_enums_are_refused(sandbox):
    result = sandbox.run("gcc", "-fsyntax-only", "-fshort-enums", HEADERS / "rumprof.h")
    assert result.returncode != 0 and "enums_the_size_of_int" in result.stderr


@pytest.mark.parametrize("library", abi.LIBRARIES)
def test_an_archive_keeps_to_its_prefixes(sandbox, library):
    listing = sandbox.run("nm", "-gj", "--defined-only", BUILD / f"{library}.a").stdout
    prefixes = set(re.findall(r"^([a-z0-9]*_?)\w*$", listing, re.M)) - {""}
    assert {"rumprof_"} <= prefixes <= {"rumprof_", "rp_", "pprof_"}


def build_client(sandbox, release, headers, compiler="gcc -std=c99"):
    compile_with(sandbox, *compiler.split(), *STRICT, f"-I{headers}", release / "client.c",
                 *sdk.FROM_BUILD, "-lrumprof", "-lrumprof-service", "-o", "client")
    (sandbox.folder / "defaults.plist").write_bytes(plistlib.dumps({}))


def run_client(sandbox, *arguments):
    result = sandbox.run("./client", *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def assert_is_the_clients(event, rum_events, profile):
    assert {"service:shop", "env:prod", "version:2.4.0", "team:cart",
            "profiling_cohort:cpu"} <= set(event["tags_profiler"].split(","))
    assert (event["session.id"], event["view.id"]) == (sdk.PICKED, ["home"])
    spans = {each["id"]: (each["start_ns"], each["duration_ns"]) for each in rum_events}
    assert (spans["frozen"], spans["slow"]) == ((6000, 10), (7000, 20)) and "pay" in spans
    assert (profile.types, profile.period) == ([pprof.WALL, pprof.CPU], 10**9 // 200)


@each_release
@pytest.mark.parametrize("headers, compiler", [
    (None, "gcc -std=c99"), (HEADERS, "gcc -std=c99"), (HEADERS, "g++ -std=c++11 -x c++"),
], ids=["its own headers", "today's headers", "today's headers in C++"])
def test_the_releases_app_works(sandbox, release, headers, compiler):
    build_client(sandbox, release, headers or release / "include", compiler)
    assert [run_client(sandbox), run_client(sandbox)] == ["no launch\n", "launch\n"]
    event, rum_events = (json.loads((sandbox.folder / name).read_text())
                         for name in ("event.json", "rum-mobile-events.json"))
    assert_is_the_clients(event, rum_events, pprof.read(sandbox.folder / "wall.pprof"))
    assert service.status(sandbox)["spool"]["max_bytes"] == 64 << 20


@each_release
def test_the_releases_app_uploads_and_fetches_flags(sandbox, release):
    build_client(sandbox, release, release / "include")
    shutil.copy(release / "stored/flags.pub", sandbox.folder)
    document = (release / "stored/signed.plist").read_bytes()
    with Intake() as intake, remote.FlagServer(document) as flags:
        run_client(sandbox, intake.url, flags.url, "")
        last = intake.accepted[-1]
    assert last.headers["DD-API-KEY"] == "token"
    assert_is_the_clients(last.event, sdk.rum_events(last).values(), last.profile)
    assert (sandbox.spool / "remote.plist").read_bytes() == document


def test_wrappers_of_another_release_stand_aside(sandbox):
    """As when `rumprof run` starts an app that brings its own librumprof.so."""
    name = "sdk/host/preload_interface.h"
    later = re.sub(r"(?s)(define RP_PRELOAD_REVISION )(.*is_wrapped\);)",
                   r"\g<1>1000\2 void *later[64];", (ROOT / name).read_text())
    assert "later[64]" in later
    (sandbox.folder / name).parent.mkdir(parents=True)
    (sandbox.folder / name).write_text(later)
    compile_with(sandbox, "gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-I.", f"-I{ROOT}",
                 *ROOT.glob("sdk/preload/*.c"), *sdk.FROM_BUILD, "-lrumprof", "-o",
                 sandbox.preload.name)
    host = service.record(sandbox, "bash", "-c", "trap : USR1; (exit 0) && exit 7",
                          env={"LD_PRELOAD": sandbox.folder / sandbox.preload.name})
    assert host.wait(60) == 7 and service.files(sandbox, "windows/*.window")

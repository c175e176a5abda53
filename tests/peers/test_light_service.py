"""`make libraries` without libcurl and DWARF naming, and what that service hands to an app."""

import collections
import errno
import re
import shutil
from urllib.parse import urlsplit

import pytest

from support import pprof, programs
from support.intake import Intake
from support.programs import BUILD, ROOT
from support.sandbox import Sandbox
from support.service import spool_losses
from support.waits import HOLDER, longest_waits, main_thread_id

RAW = {"rumprof.raw_wait", "rumprof.raw_holder"}


def make(box, *words, env=None):
    return box.run("make", "-s", "-C", ROOT, f"BUILD={box.folder}/build", *words, env=env)


def needed(box, library):
    return set(re.findall(r"\(NEEDED\).*\[(lib[^.]+)", box.run("readelf", "-d", library).stdout))


@pytest.fixture(scope="module")
def builder():
    """It starts from the objects that every build shares, to spare the time."""
    with Sandbox() as box:
        for folder in "obj", "generated":
            shutil.copytree(BUILD / folder, box.folder / "build" / folder,
                            ignore=shutil.ignore_patterns("*.d", "tests", "tools", "bench"))
        yield box


@pytest.fixture(scope="module")
def light(builder):
    """The folder of the light libraries, built where nothing that only the rest needs is found."""
    packages = builder.folder / "packages"
    packages.mkdir()
    for name in "libprotobuf-c", "zlib", "jansson":
        shutil.copy(builder.run("pkg-config", "--path", name).stdout.strip(), packages)
    result = make(builder, "libraries", "WITH_CURL=0", "WITH_DWARF=0",
                  env={"PKG_CONFIG_LIBDIR": packages, "NODE_MODULES": packages})
    assert (result.returncode, result.stderr) == (0, "")
    for name in "librumprof.so.1", "librumprof-service.so.1":
        builder.copy(builder.folder / "build" / name, "light")
    return builder.folder / "light"


def test_the_light_service_needs_four_small_libraries(builder, light):
    assert needed(builder, light / "librumprof-service.so.1") - {"libc", "libm"} == {
        "libprotobuf-c", "libz", "libjansson", "libmbedcrypto"}


@pytest.mark.usefixtures("light")
def test_each_option_stands_alone_and_a_change_links_again(builder):
    library = builder.folder / "build/librumprof-service.so.1"
    for option, wanted in ("WITH_CURL=0", {"libelf"}), ("WITH_DWARF=0", {"libcurl"}):
        result = make(builder, library, option)
        assert result.returncode == 0, result.stderr
        names = {name.partition("-")[0] for name in needed(builder, library)}
        assert names & {"libelf", "libcurl"} == wanted


@pytest.mark.parametrize("words, complaint", [
    (["WITH_CURL=0"], "Only `make libraries`"), (["libraries", "WITH_DWARF=no"], "take 0 or 1")])
def test_a_wrong_use_of_the_options_is_named(sandbox, words, complaint):
    result = make(sandbox, *words)
    assert result.returncode != 0 and complaint in result.stderr


def serve(sandbox, libraries, spool, **env):
    """Runs a service with an upload callback, which saves the profile in the current folder."""
    program = programs.build("sdk/taking_app.c", f"-L{BUILD}", "-lrumprof-service")
    return sandbox.run(program, env={"LD_LIBRARY_PATH": libraries, "RUMPROF_SPOOL": spool} | env)


@pytest.mark.parametrize("variable, value, name", [
    ("RUMPROF_ENDPOINT", "http://127.0.0.1:{}/profile", "the endpoint"),
    ("RUMPROF_ENDPOINT", "unix://{}", "the endpoint"),
    ("RUMPROF_FLAGS_URL", "http://127.0.0.1:{}/flags", "RUMPROF_FLAGS_URL")])
def test_an_address_is_refused(sandbox, light, variable, value, name):
    with Intake() as intake:
        place = sandbox.folder / "socket" if "unix" in value else urlsplit(intake.url).port
        result = serve(sandbox, light, sandbox.spool, WITHOUT_CALLBACK=1,
                       **{variable: value.format(place)})
    assert result.returncode == errno.ENOTSUP and not intake.requests
    assert f"{name} needs libcurl" in result.stderr and "upload callback" in result.stderr


def by_stack_and_labels(profile):
    """Two neighbours whose evidence differs stay two samples, so times are added up."""
    sums = collections.Counter()
    for sample in profile.samples:
        labels = {(key, value) for key, value in sample.labels.items()
                  if key not in ("end_timestamp_ns", "rumprof.interval_ns")}
        for kind, value in sample.values.items():
            sums[tuple(sample.frames), frozenset(labels), kind] += value
    return sums


def symbolize(sandbox, source, *options):
    result = sandbox.rumprof("symbolize", source, "-o", "named.pprof", *options)
    assert result.returncode == 0, result.stderr
    return pprof.read(sandbox.folder / "named.pprof")


@pytest.mark.parametrize("source, flags", [("waits/holders.c", []),
                                           ("waits/holders.cpp", ["-std=c++17"])])
def test_once_named_the_profile_equals_the_full_builds(sandbox, light, source, flags):
    host = sandbox.copy(programs.build(source, *flags))
    result = sandbox.run(host, env={"LD_PRELOAD": sandbox.preload, "RUMPROF_SPOOL": sandbox.spool,
                                    "RUMPROF_CPU_TIME": "true"})
    assert result.returncode == 0, result.stderr
    twin = shutil.copytree(sandbox.spool, sandbox.folder / "twin")
    for name, libraries, spool in ("full", BUILD, twin), ("light", light, sandbox.spool):
        result = serve(sandbox, libraries, spool)
        assert (result.returncode, result.stderr) == (0, "")
        (sandbox.folder / "wall.pprof").rename(sandbox.folder / f"{name}.pprof")
    assert spool_losses(sandbox) == {}
    assert sandbox.rumprof("validate", "light.pprof").returncode == 0

    bare = pprof.read(sandbox.folder / "light.pprof")
    frames = [frame for sample in bare.samples for frame in sample.frames if frame.mapping]
    assert frames and all("+0x" in frame.name and frame.mapping.build_id for frame in frames)
    assert not bare.label_values(HOLDER) - pprof.read(
        sandbox.folder / "full.pprof").label_values(HOLDER)

    full = symbolize(sandbox, "full.pprof")
    assert ("lock", main_thread_id(full)) in longest_waits(full).values()
    named = symbolize(sandbox, "light.pprof")
    assert by_stack_and_labels(named) == by_stack_and_labels(full)
    assert named.comments == full.comments
    # Only the executable's mapping has a fixed place.
    assert (named.mappings[0], set(named.mappings)) == (full.mappings[0], set(full.mappings))

    # A backend may get the app's symbols later than the system's.
    host.rename(sandbox.folder / "tmp/app")
    assert RAW & {key for sample in symbolize(sandbox, "light.pprof").samples
                  for key in sample.labels}
    later = symbolize(sandbox, "named.pprof", "--debug-dir", sandbox.tmp)
    assert by_stack_and_labels(later) == by_stack_and_labels(full)

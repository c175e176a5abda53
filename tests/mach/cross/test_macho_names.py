"""The exporter names frames in real Mach-O files, as zig and lld link them."""

import re
import shutil
import subprocess

import pytest

from support import macho, pprof, programs, symbols
from support.macho import CPUS, llvm
from support.programs import BUILD, ROOT, SOURCES

SLIDE = 0x4a8000
NAMES = {"__ZN4shop5totalEi": "shop::total", "__ZL8discounti": "discount",
         "__checkout": "_checkout", "_main": "main"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """By linker and CPU. zig writes no list of function starts; lld does, as Apple's linker."""
    folder, files = tmp_path_factory.mktemp("macho"), {}
    for cpu, name in CPUS.items():
        code = folder / f"{cpu}.o"
        macho.zig_cc(cpu, "-O1", "-g", "-c", SOURCES / "macho/shapes.cc", "-o", code)
        files["zig", cpu], files["lld", cpu] = folder / f"zig-{cpu}", folder / f"lld-{cpu}"
        macho.zig_cc(cpu, "-O1", "-g", code, "-o", files["zig", cpu])
        llvm("ld64.lld", "-arch", name, "-platform_version", "macos", "13.0", "13.0", "-S", code,
             "-o", files["lld", cpu])
    return files


@pytest.fixture
def export(tmp_path):
    """The frames at the start of each function of `original` and inside it, with `file` on disk."""
    libraries = macho.run("pkg-config", "--libs", "libprotobuf-c", "zlib", "libzstd", "liblzma",
                          "libdw", "jansson")
    program = programs.build("macho/export.c", BUILD / "librumprof-service.a", "-liberty", "-lm",
                             *libraries.split())

    def run(file, original):
        start, size = macho.text_segment(original)
        known, uuid = macho.addresses(original), macho.uuid(original)
        places = [known[symbol] + offset + SLIDE for symbol in NAMES for offset in (0, 4)]
        arguments = [program, tmp_path, file, uuid, start + SLIDE, size, SLIDE, *places]
        profile = pprof.parse(subprocess.check_output(list(map(str, arguments)), timeout=60))
        [sample] = profile.samples
        assert [frame.address for frame in sample.frames] == places
        assert profile.mappings[0][:5] == (start + SLIDE, start + SLIDE + size, 0, str(file), uuid)
        return profile
    return run


def twice(names):
    return [name for name in names for _ in range(2)]


def join(files, fat):
    llvm("llvm-lipo", "-create", *files, "-output", fat)
    return fat


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("linker", ["zig", "lld"])
def test_functions_have_the_names_of_their_source(built, export, linker, cpu):
    profile = export(built[linker, cpu], built[linker, cpu])
    assert profile.samples[0].stack == twice(NAMES.values())
    assert profile.samples[0].frames[0].system_name == "_ZN4shop5totalEi"
    assert profile.notes == []


@pytest.mark.parametrize("cpu", CPUS)
def test_the_slice_of_a_fat_file_is_picked_by_its_uuid(built, export, tmp_path, cpu):
    fat = join([built["lld", each] for each in CPUS], tmp_path / "fat")
    assert export(fat, built["lld", cpu]).samples[0].stack == twice(NAMES.values())


@pytest.mark.parametrize("cpu", CPUS)
def test_a_stripped_function_has_its_start_until_a_copy_names_it(built, export, tmp_path, cpu):
    original, app = built["lld", cpu], tmp_path / "app"
    llvm("llvm-strip", "-x", original, "-o", app)
    start = macho.addresses(original)["__ZL8discounti"]
    profile = export(app, original)
    assert profile.samples[0].stack == twice(
        (NAMES | {"__ZL8discounti": f"app+{start:#x}"}).values())
    assert not profile.mappings[0].has_functions

    uuid = macho.uuid(original).replace("-", "").lower()
    (tmp_path / ".build-id" / uuid[:2]).mkdir(parents=True)
    shutil.copy(original, tmp_path / ".build-id" / uuid[:2] / f"{uuid[2:]}.debug")
    assert export(app, original).samples[0].stack == twice(NAMES.values())


def test_a_symbol_of_unknown_extent_names_nothing(built, export, tmp_path):
    llvm("llvm-strip", "-x", built["zig", "x86_64"], "-o", tmp_path / "app")
    names = export(tmp_path / "app", built["zig", "x86_64"]).functions()
    assert all(name.startswith("app+0x") for name in names)


@pytest.mark.parametrize("is_there", [True, False], ids=["another build", "missing"])
def test_without_the_file_that_ran_frames_keep_their_addresses(built, export, tmp_path, is_there):
    if is_there:
        shutil.copy(built["zig", "aarch64"], tmp_path / "app")
    profile = export(tmp_path / "app", built["lld", "aarch64"])
    frames = profile.samples[0].frames
    assert [frame.name for frame in frames] == [f"app+{f.address - SLIDE:#x}" for f in frames]
    assert "gone, unreadable or replaced" in profile.notes[0]


@pytest.mark.parametrize("cpu", CPUS)
def test_a_dsym_names_the_profile_of_an_ios_app(sandbox, cpu):
    """dd-sdk-ios gives a load address, a UUID, and return addresses as they are."""
    folder = sandbox.folder / "symbols" / "Shop 1.0"
    folder.mkdir(parents=True)
    app, code = sandbox.folder / "Shop", sandbox.folder / "shop.o"
    macho.zig_cc(cpu, "-O1", "-g", "-c", SOURCES / "macho/inlined.cc", "-o", code)
    llvm("ld64.lld", "-arch", CPUS[cpu], "-platform_version", "macos", "13.0", "13.0", code,
         "-o", app)
    llvm("dsymutil", app, "-o", folder / "Shop.app.dSYM")
    listing = llvm("llvm-objdump", "-d", "--no-show-raw-insn", app)
    returns = re.findall(r"\t(?:bl|callq)\t.*\n *(\w+):", listing)
    stack = [macho.addresses(app)["__Z4leafv"], *(int(address, 16) for address in returns)]
    start, size = macho.text_segment(app)
    symbols.write_addresses(sandbox.folder / "ios.pprof", [[at + SLIDE for at in stack]],
                            [(start + SLIDE, start + SLIDE + size, "Shop", macho.uuid(app))])
    app.unlink()
    result = sandbox.rumprof("symbolize", "ios.pprof", "--debug-dir", "symbols", "-o", "out.pprof")
    assert result.returncode == 0 and "missing" not in result.stderr, result.stderr
    [sample] = pprof.read(sandbox.folder / "out.pprof").samples
    assert sample.stack == ["leaf", "shop::inlined", "shop::outer", "main"]
    lines = (SOURCES / "macho/inlined.cc").read_text().splitlines()
    for frame in sample.frames:
        assert frame.file.endswith("inlined.cc") and f"line: {frame.name}" in lines[frame.line - 1]


@pytest.mark.parametrize("linker", ["zig", "lld"])
def test_no_damage_makes_the_reader_stray(built, tmp_path, linker):
    libraries = macho.run("pkg-config", "--libs", "zlib", "libzstd", "liblzma", "libdw").split()
    program = programs.build(
        "macho/damage.c", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all",
        *(ROOT / f"exporter/symbolizer/{name}.c" for name in ["macho_reader", "symbols", "ranges"]),
        BUILD / "librumprof-service.a", *libraries)
    original = built[linker, "x86_64"]
    fat = join([original], tmp_path / "fat")
    read, refused = map(int, macho.run(program, fat, macho.uuid(original)).split())
    assert read > 1000 and refused > 1000

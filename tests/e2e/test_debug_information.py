"""Every form of debug information gives the same frames, or a note that says why it does not."""

import re
import shutil
import struct
import zlib

import pytest

from support import programs, symbols
from support.symbols import tool

SOURCES = programs.SOURCES / "names"
CHAIN = ["inlined", "outer"]


def compile_chain(sandbox, *flags, compiler="gcc", sources=("chain.c",)):
    """In the sandbox, where split DWARF then lies too."""
    tool(compiler, "-O2", "-g", "-fPIE", "-c", *flags, *(SOURCES / name for name in sources),
         cwd=sandbox.folder)
    linking = [flag for flag in flags if not flag.startswith("-g")]
    tool(compiler, "-pie", "-Wl,--build-id", *linking, *sorted(sandbox.folder.glob("*.o")),
         "-o", sandbox.folder / "app")
    return sandbox.folder / "app"


def code_of(program, *names):
    rows = map(str.split, tool("nm", "-S", "--defined-only", program).splitlines())
    spans = [(int(row[0], 16), int(row[1], 16)) for row in rows if row[-1] in names]
    assert len(spans) == len(names)
    return [address for start, size in spans for address in range(start, start + size)]


def described(sandbox, program, addresses, *options):
    frames, said = symbols.our_frames(sandbox, program, addresses, *options)
    return {address: [(frame.name, frame.file, frame.line) for frame in stack]
            for address, stack in frames.items()}, said


def assert_whole(sandbox, program, *options, addresses=None):
    frames, said = described(sandbox, program, addresses or code_of(program, "outer"), *options)
    assert "debug information" not in said and "missing" not in said, said
    lines = (SOURCES / "chain.c").read_text().splitlines()
    assert any([name for name, _, _ in stack] == CHAIN and all(
        file == str(SOURCES / "chain.c") and f"line: {name}" in lines[line - 1]
        for name, file, line in stack) for stack in frames.values()), frames


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-2"), ("gcc", "-gdwarf64"), ("gcc", "-Wl,--compress-debug-sections=zstd"),
    ("gcc", "-Wl,--compress-debug-sections=zlib-gnu"), ("gcc", "-gsplit-dwarf"),
    ("gcc", "-gsplit-dwarf -gdwarf-4 -gz"), ("clang", "-gsplit-dwarf"),
    ("clang", "-gline-tables-only -fuse-ld=lld"), ("clang", "-flto=thin -fuse-ld=lld")])
def test_forms(sandbox, compiler, flags):
    assert_whole(sandbox, compile_chain(sandbox, *flags.split(), compiler=compiler))


@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf_is_found_in_a_package_or_a_folder_and_only_if_it_fits(sandbox, version):
    program = compile_chain(sandbox, "-gsplit-dwarf", f"-gdwarf-{version}", compiler="clang",
                            sources=["dropped.c", "chain.c"])
    elsewhere = sandbox.folder / "elsewhere"
    elsewhere.mkdir()
    tool("llvm-dwp", "-e", program, "-o", elsewhere / "app.dwp", cwd=sandbox.folder)
    (sandbox.folder / "chain.dwo").rename(elsewhere / "chain.dwo")
    assert_whole(sandbox, program, "--debug-dir", elsewhere / "chain.dwo")
    assert_whole(sandbox, program, "--debug-dir", elsewhere / "app.dwp")

    (sandbox.folder / "dropped.dwo").rename(sandbox.folder / "chain.dwo")
    frames, said = described(sandbox, program, code_of(program, "outer"))
    assert "neither its .dwp file nor its chain.dwo was found" in said
    assert all(len(stack) == 1 and stack[0][0] == "outer" for stack in frames.values())
    (elsewhere / "app.dwp").rename(sandbox.folder / "app.dwp")
    assert_whole(sandbox, program)


@pytest.mark.parametrize("options", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_what_dwz_moved_out(sandbox, options):
    program, shared = compile_chain(sandbox), sandbox.folder / "shared.debug"
    tool("dwz", *options, "-m", shared, program, shutil.copy(program, sandbox.folder / "twin"))
    assert_whole(sandbox, program)
    (sandbox.folder / "symbols").mkdir()
    shared.rename(sandbox.folder / "symbols" / shared.name)
    assert "needs a file that dwz made" in described(sandbox, program, code_of(program, "outer"))[1]
    assert_whole(sandbox, program, "--debug-dir", "symbols")


@pytest.mark.parametrize("flags, at, value, message", [
    ([], 4, 6, "is DWARF 6, and rumprof reads 2 to 5"),
    ([], 3, 0x7f, "is damaged"),
    (["-Wl,--compress-debug-sections=zlib"], 0, 3, "is compressed in another way"),
    (["-Wl,--compress-debug-sections=zstd"], 24, 0, "has a compressed section that is damaged")])
def test_what_cannot_be_read_is_said(sandbox, flags, at, value, message):
    program = compile_chain(sandbox, *flags)
    offset = re.search(r"\.debug_info +PROGBITS +\w+ (\w+)", tool("readelf", "-SW", program))[1]
    with open(program, "r+b") as file:
        file.seek(int(offset, 16) + at)
        file.write(struct.pack("B", value))
    frames, said = described(sandbox, program, code_of(program, "outer"))
    assert f"The debug information of {program} {message}" in said
    assert {tuple(stack) for stack in frames.values()} == {(("outer", "", 0),)}


def test_a_small_file_that_claims_millions_of_units(sandbox):
    program, units = compile_chain(sandbox), struct.pack("<IHIB", 7, 4, 0, 8) * 3_000_000
    packed = sandbox.folder / "packed"
    packed.write_bytes(b"ZLIB" + struct.pack(">Q", len(units)) + zlib.compress(units, 1))
    tool("objcopy", "--remove-section=.debug_info", f"--add-section=.zdebug_info={packed}", program)
    frames, said = described(sandbox, program, code_of(program, "outer"))
    assert "has lists that are too long to read" in said
    assert {stack[0][0] for stack in frames.values()} == {"outer"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_dropped_code_names_nothing(sandbox, compiler, linker):
    """Within the unit that stays, and in one of its own."""
    program = compile_chain(sandbox, "-O1", "-ffunction-sections", f"-fuse-ld={linker}",
                            "-Wl,--gc-sections", "-include", str(SOURCES / "dropped.c"),
                            compiler=compiler)
    assert "large" not in symbols.aliases(program)
    frames, _ = described(sandbox, program, code_of(program, "leaf", "outer", "main"))
    found = {frame for stack in frames.values() for frame in stack if frame[2] != 0}
    assert {name for name, _, _ in found} == {"leaf", "inlined", "outer", "main"}
    assert {file for _, file, _ in found} == {str(SOURCES / "chain.c")}


def test_assembly_without_a_size_reaches_to_the_next_symbol(sandbox):
    program = compile_chain(sandbox, "-g0", "-rdynamic", sources=["chain.c", "unsized.S"])
    start = int(symbols.aliases(program)["typed"], 16)
    addresses = [start + offset for offset in (0, 20, 36, 52)]

    def names():
        frames, _ = described(sandbox, program, addresses)
        return [frames[address][0][0] for address in addresses]
    assert names() == ["typed", "typed", "untyped", "helper"]
    tool("strip", program)  # the last export would now stand for `helper` too
    assert names() == ["typed", *(hex(symbols.LOAD_ADDRESS + at) for at in addresses[1:])]


def test_a_static_function_has_its_file_even_without_dwarf(sandbox):
    program = compile_chain(sandbox, "-g0")
    frames, _ = described(sandbox, program, code_of(program, "leaf", "outer"))
    assert {tuple(stack) for stack in frames.values()} == {
        (("leaf", "chain.c", 0),), (("outer", "", 0),)}


def test_swift_is_left_to_the_toolchain_on_the_path(sandbox):
    program, symbol = compile_chain(sandbox, "-g0"), "$s4Shop4CartV8checkoutyyF"
    addresses = code_of(program, "outer")[:1]
    tool("objcopy", f"--redefine-sym=outer={symbol}", program)
    sandbox.env["PATH"] = str(sandbox.folder / "toolchain" / "bin")
    assert described(sandbox, program, addresses)[0][addresses[0]][0][0] == symbol
    (sandbox.folder / "toolchain").mkdir()
    sandbox.copy(programs.build("names/swift_demangler.c", "-shared", "-fPIC",
                                name="libswiftDemangle.so"), "toolchain/lib")
    sandbox.copy(program, "toolchain/bin").rename(sandbox.folder / "toolchain/bin/swift")
    assert described(sandbox, program, addresses)[0][addresses[0]][0][0] == "Cart.checkout()"

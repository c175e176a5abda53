"""Asks rumprof and llvm-symbolizer for the frames at addresses of a file, and compares them."""

import json
import os
import re
import subprocess

from support import pprof

LOAD_ADDRESS = 0x7f0000000000


def tool(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True,
                          **options).stdout


def build_id(file):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", file))[1]


def instructions(file):
    """The address of each in .text, but for the padding between functions."""
    listing = tool("objdump", "-d", "-j", ".text", "--no-show-raw-insn", file)
    return [int(address, 16) for address, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.M)
            if not re.search(r"nop|int3|xchg +%ax,%ax", text)]


def write_addresses(path, stacks, mappings):
    """A profile without names, as other tools write. A mapping is (start, limit, file, id)."""
    strings = [b"", b"wall-time", b"nanoseconds"]
    message = pprof.message_class()()
    message.sample_type.add(type=1, unit=2)
    for number, (start, limit, file, identity) in enumerate(mappings, 1):
        message.mapping.add(id=number, memory_start=start, memory_limit=limit,
                            filename=len(strings), build_id=len(strings) + 1)
        strings += [os.fsencode(file), identity.encode()]
    ids = {}
    for stack in stacks:
        message.sample.add(value=[1], location_id=[ids.setdefault(a, len(ids) + 1) for a in stack])
    for address, number in ids.items():
        [mapping] = [m.id for m in message.mapping if m.memory_start <= address < m.memory_limit]
        message.location.add(id=number, mapping_id=mapping, address=address)
    message.string_table.extend(strings)
    path.write_bytes(message.SerializeToString())


def our_frames(sandbox, file, addresses, *options):
    """By address, for a file that is position-independent; and what the command said."""
    path = sandbox.folder / "addresses.pprof"
    write_addresses(path, [[LOAD_ADDRESS + address] for address in addresses],
                    [(LOAD_ADDRESS, 2 * LOAD_ADDRESS, file, build_id(file))])
    result = sandbox.rumprof("symbolize", path, "-o", path, *options)
    assert result.returncode == 0, result.stderr
    return {sample.frames[0].address - LOAD_ADDRESS: sample.frames
            for sample in pprof.read(path).samples}, result.stderr


def llvm_frames(file, addresses, symbolizer="llvm-symbolizer"):
    output = tool(symbolizer, f"--obj={file}", "--no-demangle", "--output-style=JSON",
                  input="".join(f"{address:#x}\n" for address in addresses))
    return {int(answer["Address"], 16): answer["Symbol"]
            for answer in map(json.loads, output.splitlines())}


def aliases(file):
    """The address of each symbol. Those that share one are names of one function."""
    rows = map(str.split, tool("nm", "--defined-only", file).splitlines())
    return {row[2]: row[0] for row in rows if len(row) == 3}


def is_same_frame(ours, theirs, symbols):
    """For a function that has no symbol, LLVM gives the name without its scopes."""
    name = theirs["FunctionName"]
    if ours.system_name:
        is_same = symbols.get(ours.system_name, ours.system_name) == symbols.get(name, name)
    else:
        is_same = ours.name == name or ours.name.endswith(f"::{name}")
    return is_same and ours.line == theirs["Line"] and (
        ours.line == 0 or os.path.normpath(ours.file) == os.path.normpath(theirs["FileName"]))


def disagreements(ours, theirs, symbols):
    """A line of text for each address at which a function, a file or a line differs."""
    return [f"{address:#x}: {[(f.system_name or f.name, f.file, f.line) for f in frames]} against "
            f"{[(f['FunctionName'], f['FileName'], f['Line']) for f in theirs[address]]}"
            for address, frames in ours.items()
            if len(frames) != len(theirs[address]) or not all(
                is_same_frame(*pair, symbols) for pair in zip(frames, theirs[address]))]


def code_start(file):
    """The address of the first page of code, where rumprof's mapping starts."""
    return int(re.search(r"LOAD +\w+ (\w+).* R E ", tool("readelf", "-lW", file))[1], 16) & ~0xfff


def by_address(frames):
    """Each address of a stack, with its frames."""
    first = 0
    for index, frame in enumerate(frames):
        if not frame.inlined:
            yield frame.address, frames[first:index + 1]
            first = index + 1

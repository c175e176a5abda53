"""Finds the commands, options, goals, variables, functions and files that a page makes up."""

import functools
import re
import subprocess

from support.manual import pages
from support.programs import BUILD, ROOT

SOURCE_FOLDERS = "base spool proto flags sampler exporter transport service sdk tools".split()
WORD = r"[^\s|;&`]+"


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT,
                          env={"PATH": "/usr/bin:/bin"}).stdout


@functools.cache
def help_of(*command):
    return output_of(BUILD / "rumprof", *command, "--help")


def subcommands(*command):
    return re.findall(r"^  ([a-z]+) +\w", help_of(*command).partition("\nOptions")[0], re.M)


def options_in(text):
    return set(re.findall(r"(?<![\w,-])(--[a-z][-a-z]*|-o)\b", text))


@functools.cache
def goals():
    return set(re.findall(r"^([a-z][\w-]*):", output_of("make", "-pq", "Makefile"), re.M))


@functools.cache
def identifiers():
    files = (file for folder in SOURCE_FOLDERS for file in (ROOT / folder).rglob("*.[ch]"))
    lists = ROOT / "CMakeLists.txt", ROOT / "examples/cpp/CMakeLists.txt"
    texts = (file.read_text() for file in [*files, *lists])
    return set(re.findall(r"\w+", "".join(texts)))


def unknown_in_rumprof(words):
    """`words` follow the program's name."""
    command = words[:1] if words[0] != "flags" or len(words) == 1 else words[:2]
    if words[0] in ("--help", "--version", "help", "COMMAND"):
        return []
    if command[-1] not in subcommands(*command[:-1]):
        return [f"rumprof {' '.join(command)}"]
    given = options_in(" ".join(words).partition(" -- ")[0]) - {"--help"}
    listed = options_in(help_of(*command).partition("\nOptions")[2])
    return [f"rumprof {' '.join(command)} {option}" for option in given - listed]


def unknown_in(code):
    code = re.sub(r" # .*", "", code.replace("\\\n", " "))
    for words in re.findall(rf"(?:^|[$|&;] |bin/|build/|=\S* )rumprof((?: +{WORD})+)", code, re.M):
        yield from unknown_in_rumprof(words.split())
    for words in re.findall(r"(?:^|[$&] |sudo )make((?: +[a-z][\w-]*)+)", code, re.M):
        yield from (f"make {goal}" for goal in words.split() if goal not in goals())
    for flags in re.findall(r"BENCH_FLAGS='([^']*)'", code):
        yield from options_in(flags) - options_in((ROOT / "bench/bench.py").read_text())
    for name in re.findall(r"\b(?:RUMPROF|DD|rumprof)_[a-zA-Z]\w*[^\W_]\b", code):
        if not {name, name.removesuffix("_FILE")} & identifiers():
            yield name
    folders = "|".join([*SOURCE_FOLDERS, "bench", "packaging", "tests", "docs", "examples",
                        r"\.ci"])
    for path in re.findall(rf"(?:^| )((?:{folders})/[\w./*-]*)", code, re.M):
        # Capitals stand for any name.
        if not any(ROOT.glob(re.sub(r"\b[A-Z]+\b", "*", path.rstrip("/")))):
            yield path


def unknown_on(page):
    blocks = [block.text for block in pages.blocks(page) if block.language != "console"]
    typed = [command for block in pages.blocks(page) for command, _ in block.commands]
    return sorted({name for code in pages.code_spans(page) + blocks + typed
                   for name in unknown_in(code)})

"""Only the folder of an OS or a CPU knows of it."""

import re

from support.programs import ROOT

FOLDERS = ["base", "exporter", "flags", "proto", "sampler", "sdk", "service", "spool", "tools",
           "transport"]
PLATFORMS = {"linux", "darwin", "mach", "x86_64", "aarch64", "preload", "stub"}  # Linux's two
LIBRARY = ("base/", "flags/", "sampler/", "sdk/host/", "sdk/include/", "sdk/settings/", "spool/")


def portable_sources():
    paths = (path.relative_to(ROOT) for top in FOLDERS for path in (ROOT / top).rglob("*.[ch]"))
    found = {str(path): (ROOT / path).read_text().replace("\\\n", "") for path in paths
             if not PLATFORMS & set(path.parts)}
    assert "sampler/loop.c" in found
    return found


def test_portable_code_asks_the_preprocessor_nothing_about_the_platform():
    """Whatever a compiler or an SDK defines starts with an underscore, or is one of these."""
    telling = re.compile(r"\b(?!__cplusplus)(_\w+|TARGET_\w+|linux|unix|i386)\b")
    assert [(path, line) for path, text in portable_sources().items()
            for line in re.findall(r"^\s*#\s*(?:if|elif).*", text, re.M)
            if telling.search(line)] == []


def test_the_portable_part_of_librumprof_includes_no_platforms_header():
    pattern = re.compile(rf'#include [<"](?:\w+/)*(?:{"|".join(PLATFORMS)}|mach-o)/.*')
    assert [(path, line) for path, text in portable_sources().items() if path.startswith(LIBRARY)
            for line in pattern.findall(text)] == []

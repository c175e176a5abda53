"""Which folder may include which, by the table in docs/internals/architecture.md."""

import graphlib
import os
import re

import pytest

from support.manual import pages
from support.programs import ROOT

# The compiler's search path, as in the Makefile. The first entry is the including file's folder.
INCLUDE_PATH = ["{}", ".", "sdk/include", "sampler/x86_64"]
NOT_LAYERS = {"bench", "examples", "tests"}


@pytest.fixture(scope="module")
def layers():
    """The folders that each may use."""
    return {row[0].strip("`/"): set(re.findall(r"\w+", "".join(row[2:])))
            for row in pages.table("docs/internals/architecture.md", "folder")}


@pytest.fixture(scope="module")
def sources():
    """The text of each C file in a top folder that is not a build's."""
    tops = [top for top in ROOT.iterdir() if top.is_dir() and top.name not in NOT_LAYERS
            and not top.name.startswith((".", "build"))]
    return {str(path.relative_to(ROOT)): path.read_text()
            for top in tops for path in top.rglob("*.[ch]")}


def includes(sources):
    """Pairs of a file and a file of ours that it includes, however that is spelt."""
    for path, text in sources.items():
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.M):
            places = (os.path.normpath(f"{folder.format(os.path.dirname(path))}/{name}")
                      for folder in INCLUDE_PATH)
            if found := next((place for place in places if (ROOT / place).is_file()), None):
                yield path, found


def top(path):
    return path.partition("/")[0]


def crossings(sources, layers):
    return [f"{path} includes {header}" for path, header in includes(sources)
            if top(header) not in {top(path), *layers[top(path)]}]


def find_circle(sources):
    """A source and its header count as one, since neither can be used without the other."""
    order = graphlib.TopologicalSorter()
    for path, header in includes(sources):
        if path[:-2] != header[:-2]:
            order.add(path[:-2], header[:-2])
    try:
        order.prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return None


def test_every_folder_of_source_is_in_the_table(sources, layers):
    assert {top(path) for path in sources} == layers.keys()


def test_the_stages_never_use_one_another(layers):
    stages = {"sampler", "exporter", "transport", "flags"}
    assert {stage: layers[stage] & (stages | {"service", "sdk", "tools"})
            for stage in stages} == dict.fromkeys(stages, set())


def test_no_include_crosses_the_layers(sources, layers):
    assert len(list(includes(sources))) > len(sources)
    assert crossings(sources, layers) == []


def test_the_formats_know_nothing_of_the_spools_housekeeping(sources):
    used = {os.path.dirname(header) for path, header in includes(sources)
            if path.startswith("spool/format/")}
    assert used == {"base", "spool/format"}


def test_no_includes_form_a_circle(sources):
    assert find_circle(sources) is None


@pytest.mark.parametrize("line", ['#include "exporter/exporter.h"', "# include <rumprof.h>",
                                  '#include "../exporter/exporter.h"'])
def test_a_crossing_is_found(layers, line):
    assert len(crossings({"sampler/loop.c": line}, layers)) == 1


def test_a_circle_is_found():
    assert set(find_circle({"base/log.c": '#include "base/file.h"',
                            "base/file.h": '#include "base/log.h"'})) == {"base/log", "base/file"}

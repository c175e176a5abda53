"""Writes profiles whose frames have symbols, sources and modules, and reads the rows of `top`.

    data = sighted([Code("main"), Code("tally", "/src/a.c", 3)], Code("tally", "/src/b.c", 3))
    self_values(sandbox, data)        # {"tally (a.c)": 1, "tally (b.c)": 2}
"""

import collections
import dataclasses
import re

from support import pprof
from support.validation import MS, Draft, save


@dataclasses.dataclass(frozen=True)
class Code:
    name: str
    file: str = ""
    start: int = 0
    symbol: str = None  # the name by default; "" makes it an inlined function's
    line: int = None  # the start by default
    module: str = "/srv/app"
    build: str = "aaaa"
    address: int = None
    size: int = 1 << 20  # of the module's code

    def but(self, **changes):
        return dataclasses.replace(self, **changes)


def sighted(*stacks, first_ms=1):
    """Each stack, from its root, has twice the time of the one before, so a sum shows its parts."""
    draft = Draft(types=[pprof.WALL], period=0)
    message, string, mappings = draft.message, draft.string, {}
    del message.mapping[:]
    for index, stack in enumerate(stacks):
        sample = message.sample.add(value=[(first_ms << index) * MS])
        for code in reversed(stack if isinstance(stack, list) else [stack]):
            module = code.module, code.build
            if code.module and module not in mappings:
                mappings[module] = len(mappings) + 1
                message.mapping.add(id=mappings[module], filename=string(code.module),
                                    build_id=string(code.build), memory_limit=code.size)
            number = len(message.location) + 1
            message.function.add(
                id=number, name=string(code.name), filename=string(code.file),
                system_name=string(code.name if code.symbol is None else code.symbol),
                start_line=code.start)
            message.location.add(
                id=number, mapping_id=mappings.get(module, 0),
                address=(code.address or 16 * number) if code.module else 0,
                line=[{"function_id": number,
                       "line": code.start if code.line is None else code.line}])
            sample.location_id.append(number)
    return draft


def folded(sandbox, *inputs):
    """Wall time in nanoseconds by stack, each a tuple from its root."""
    result = sandbox.rumprof("top", "--folded", *save(sandbox, inputs))
    assert result.returncode == 0, result.stderr
    lines = (line.rpartition(" ") for line in result.stdout.splitlines())
    return {tuple(stack.split(";")): int(value) for stack, _, value in lines}


def labels(sandbox, *inputs):
    return {label for stack in folded(sandbox, *inputs) for label in stack}


def self_values(sandbox, *inputs):
    """In milliseconds."""
    values = collections.Counter()
    for stack, time_ns in folded(sandbox, *inputs).items():
        values[stack[-1]] += time_ns // MS
    return dict(values)


def table_names(sandbox, table, *inputs, options=()):
    """The text after the figures in each row of `top`: table 1 has the program's functions."""
    result = sandbox.rumprof("top", *save(sandbox, inputs), *options)
    assert result.returncode == 0, result.stderr
    rows = result.stdout.split("\n\n")[1 + table].splitlines()[1:]
    return [re.search(r".*[-%]  (\S.*)", row)[1] for row in rows]

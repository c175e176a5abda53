"""Reads the margins of error that `rumprof top` and the viewer show."""

import re

UNITS_NS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9}
CELL = r" *(0|[\d.]+ \w+) +(?:±([\d.]+ \w+) +)?(?:-|[\d.]+%)"


def time_ns(text):
    """0 for an empty text."""
    number, _, unit = (text or "0").lstrip("±").partition(" ")
    return round(float(number) * UNITS_NS.get(unit, 1))


def top_margins(sandbox, *files):
    """For each function of the second table: (time, margin) in wall time, and then in CPU time."""
    result = sandbox.rumprof("top", *files)
    assert result.returncode == 0, result.stderr
    return {row.rpartition("  ")[2]: [tuple(map(time_ns, cell)) for cell in re.findall(CELL, row)]
            for row in result.stdout.split("\n\n")[2].splitlines()[1:]}

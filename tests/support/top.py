"""Runs `rumprof top --json`, and reads its rows."""

import json

from support import pprof


def top_json(sandbox, *arguments, **options):
    result = sandbox.rumprof("top", "--json", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def figures(rows, member="self", kind=pprof.WALL):
    """By name, without the rows that have 0."""
    return {row["name"]: row[member][kind] for row in rows if row[member][kind]}

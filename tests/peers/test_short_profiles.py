"""`go tool pprof` opens and merges the profiles of processes that were never sampled."""

import re

import pytest

from support import hosts
from support.modes import build
from support.pprof import WALL


@pytest.mark.parametrize("mode", hosts.PROFILED)
def test_profiles_without_a_sample_open_and_merge(sandbox, mode):
    files, total_ns = [], 0
    for scenario, hz in ("nothing", 1), ("nothing", 1), ("work", 250):
        run = hosts.run(sandbox, mode, build("family.c"), scenario, options=["--hz", hz])
        total_ns += run.profile.total(WALL)
        files.append(hosts.output_path(sandbox).rename(sandbox.folder / f"{len(files)}.pprof"))
        result = sandbox.run("go", "tool", "pprof", "-top", "-unit=ns", *files)
        assert result.returncode == 0, result.stderr
        assert int(re.search(r"of (\d+)ns total", result.stdout)[1]) == total_ns

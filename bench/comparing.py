"""`rumprof diff` on two large profiles, beside `go tool pprof -diff_base`."""

import json
from collections.abc import Iterator

from figures import Row, median
from harness import Bench, RunFailed
from reading import PERIOD_NS, THREADS, find_pprof, measure, write_profile

PEER = "go tool pprof -diff_base"


def comparing(bench: Bench) -> Iterator[Row]:
    pprof = find_pprof()
    ticks = bench.scaled(10**6 // THREADS)
    old, new = bench.scratch / "old.pprof", bench.scratch / "new.pprof"
    # Another length also draws other samples.
    lengths = {old: ticks, new: ticks + 20}
    for path, length in lengths.items():
        write_profile(path, length)
    diff = [bench.build / "rumprof", "diff", old, new]
    theirs = measure(bench, [pprof, "-symbolize=none", "-top", "-diff_base", old, new])
    ours = [measure(bench, diff) for _ in range(bench.scaled(3))]
    whole = json.loads(measure(bench, [*diff, "--json"])[2])["whole"]
    if [whole["old"], whole["new"]] != [n * THREADS * PERIOD_NS for n in lengths.values()]:
        raise RunFailed(f"diff found other totals than were written: {whole}")
    seconds, megabytes = median([run[0] for run in ours]).value, max(run[1] for run in ours)
    yield Row(f"diff on {ticks * THREADS:,} samples a side: speed", f"times {PEER}'s",
              {"rumprof": median([theirs[0] / run[0] for run in ours])}, at_least=20, digits=1,
              detail=f"{seconds:.2f} s and {megabytes:.0f} MB, against {theirs[0]:.2f} s and "
                     f"{theirs[1]:.0f} MB")

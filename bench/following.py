"""How soon a running host follows a change to its plist."""

import pathlib
import plistlib
import random
import time
from collections.abc import Iterator

from figures import Figure, Row, median
from harness import Bench, Run

PATIENCE_S = 20
CHANGES: dict[str, dict[str, object] | None] = {
    "switched off": {"is_profiling_enabled": False},
    "switched on": {"profiling_record_cpu_time": False},
    "plist deleted": None,
}


def open_windows(run: Run) -> set[pathlib.Path]:
    return set(run.folder.glob("spool/windows/*.open"))


def await_other_windows(run: Run, before: set[pathlib.Path], count: int) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while (now := open_windows(run)) & before or len(now) != count:
        if time.monotonic() > deadline:
            raise run.failure(f"did not follow its plist in {PATIENCE_S} s")
        time.sleep(0.002)


def flags(bench: Bench) -> Iterator[Row]:
    path = bench.scratch / "followed.plist"
    delays: dict[str, list[float]] = {name: [] for name in CHANGES}
    with Run(bench, bench.rumprof, ["sleep", "infinity"], RUMPROF_DEFAULTS=str(path)) as run:
        await_other_windows(run, set(), 1)
        for name in list(CHANGES) * bench.scaled(6):
            # A change just after the host's look waits longest, so the first of each kind is one.
            time.sleep(random.random() if delays[name] else 0)
            before, contents = open_windows(run), CHANGES[name]
            if contents is None:
                path.unlink()
            else:
                path.with_suffix(".new").write_bytes(plistlib.dumps(contents))
                path.with_suffix(".new").rename(path)
            changed = time.monotonic()
            await_other_windows(run, before, int(name != "switched off"))
            delays[name].append(time.monotonic() - changed)
    for name, seconds in delays.items():
        yield Row(f"delay, {name}", "s", {"rumprof": median(seconds)})
    longest = max(delay for seconds in delays.values() for delay in seconds)
    yield Row("longest delay", "s", {"rumprof": Figure(longest)}, at_most=2)

"""What librumprof costs a program that links it."""

from collections.abc import Iterator
from typing import Any

from figures import Row, added, median
from harness import BARE, Bench, Run, Subject

LINKED = Subject("rumprof-linked")


def sdk(bench: Bench) -> Iterator[Row]:
    def run(subject: Subject, *arguments: object) -> tuple[Any, Run]:
        program = bench.program("embedding-bare" if subject == BARE else "embedding")
        with Run(bench, subject, [program, *arguments]) as started:
            return started.finish(), started

    def startup_ms(subject: Subject) -> float:
        result, started = run(subject, "stamp", 0)
        return float(result["main_ns"] - started.started_ns) / 1e6

    def exit_ms(subject: Subject) -> float:
        result, started = run(subject, "stamp", 30, "enabled")
        return float(started.ended_ns - result["return_ns"]) / 1e6

    calls = [run(LINKED, "label")[0] for _ in range(bench.scaled(9))]
    for title, own in (("rumprof_set_label", "label_ns"),
                       ("rumprof_thread_busy or _idle", "mark_ns")):
        yield Row(title, "ns", digits=1, figures={
            name: median([result[key] / result["calls"] for result in calls])
            for name, key in (("floor", "clock_ns"), ("rumprof", own))})
        yield Row(title, "clock readings", at_most=2, figures={
            "rumprof": median([result[own] / result["clock_ns"] for result in calls])})
    for name, measure, limit in (("added start-up, linked but disabled", startup_ms, 1),
                                 ("added exit, enabled", exit_ms, 20)):
        times = bench.interleave([BARE, LINKED], bench.scaled(60, least=3), measure)
        yield Row(name, "ms", {"rumprof": added(times)[LINKED]}, at_most=limit)

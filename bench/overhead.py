"""The time that a profiler takes from its host."""

import statistics
from collections.abc import Iterator

from figures import Figure, Row, added, median, named
from harness import BARE, FLOOR, Bench, Subject

JUDGED_THREADS = 1000
FLOORS_ALLOWED = {"idle": 2, "busy": 3}
FULL_RATE = 90  # jittered ticks vary by a few in a second
WORK_NS = 200_000_000


def rates(results: dict[str, list[dict[str, int]]], key: str, factor: float) -> dict[str, Figure]:
    return {name: median([factor * result[key] / result["wall_ns"] for result in repeats])
            for name, repeats in results.items()}


def cost(bench: Bench) -> Iterator[Row]:
    duration_ms = bench.scaled(1000, least=100)
    for load, allowed in FLOORS_ALLOWED.items():
        busy, floors = int(load == "busy"), []
        results: dict[int, dict[str, list[dict[str, int]]]] = {n: {} for n in bench.threads}
        for number in range(bench.scaled(5)):
            floors.append(bench.result(FLOOR, "cost", 0, busy, duration_ms, 0))
            # The judged figure comes right after its floor, and gets the most repeats.
            for threads in sorted(bench.threads, key=lambda count: count != JUDGED_THREADS):
                if threads != JUDGED_THREADS and number % 2:
                    continue
                with_peers = number == 0 or (threads == JUDGED_THREADS and number % 2 == 0)
                for subject in bench.profilers if with_peers else [bench.rumprof]:
                    with bench.tolerating(subject):
                        result = bench.result(subject, "cost", threads, busy, duration_ms,
                                              round(1000 * bench.settle_s))
                        results[threads].setdefault(subject.name, []).append(result)
        for threads, by_subject in results.items():
            by_subject[FLOOR.name] = floors
            name = f"{load} host, {threads:,} parked threads"
            percents = rates(by_subject, "others_cpu_ns", 100)
            yield Row(name, "% of a core", percents)
            if threads == JUDGED_THREADS:
                floor = percents[FLOOR.name].value
                ratios = {key: Figure(figure.value / floor) for key, figure in percents.items()}
                yield Row(name, "floors", ratios, at_most=allowed)
            # A sampler that has stretched its interval looks cheap, and this row shows it.
            if threads >= JUDGED_THREADS:
                yield Row(name, "wake-ups/s", rates(by_subject, "wakeups", 1e9), digits=0,
                          at_least=FULL_RATE if threads == JUDGED_THREADS else None)


def slowdown(bench: Bench) -> Iterator[Row]:
    trial_steps = 10_000_000
    trial_ns = min(bench.result(BARE, "work", trial_steps)["wall_ns"] for _ in range(3))
    steps = trial_steps * WORK_NS // trial_ns
    # In the middle, the bare run is next to rumprof's whichever way a round goes.
    times = bench.interleave([FLOOR, BARE, *bench.profilers], bench.scaled(80, least=2),
                             lambda subject: int(bench.result(subject, "work", steps)["wall_ns"]))
    figures = {subject: median([100 * (ns / bare - 1) for ns, bare in zip(values, times[BARE])])
               for subject, values in times.items() if subject != BARE}
    yield Row("slowdown of a CPU-bound host", "%", named(figures), at_most=1)


def startup(bench: Bench) -> Iterator[Row]:
    def measure(subject: Subject) -> tuple[float, float]:
        with bench.host(subject, "stamp", 15) as run:
            result = run.finish()
        return ((result["main_ns"] - run.started_ns) / 1e6,
                (run.ended_ns - result["return_ns"]) / 1e6)

    times = bench.interleave([FLOOR, BARE, *bench.profilers], bench.scaled(60, least=3), measure)
    for index, (name, limit) in enumerate([("added start-up", 3), ("added exit", None)]):
        repeats = {subject: [pair[index] for pair in pairs] for subject, pairs in times.items()}
        yield Row(name, "ms", named(added(repeats)), at_most=limit,
                  detail=f"the bare program takes {statistics.median(repeats[BARE]):.2f} ms")


def children(bench: Bench) -> Iterator[Row]:
    def measure(subject: Subject) -> tuple[float, float]:
        count = bench.scaled(1000 if subject in (BARE, bench.rumprof) else 200, least=5)
        with bench.host(subject, "children", count, exported=True) as run:
            loop_ns = run.finish()["wall_ns"]
            if subject == bench.rumprof and not run.output.exists():
                raise run.failure("left no profile")
        return loop_ns / count / 1e6, (run.ended_ns - run.started_ns) / count / 1e6

    times = bench.interleave([FLOOR, BARE, *bench.profilers], bench.scaled(3), measure)
    for index, name in enumerate(["added to each child", "the same, with the run's export"]):
        repeats = {subject: [pair[index] for pair in pairs] for subject, pairs in times.items()}
        yield Row(name, "ms", named(added(repeats)), at_most=3,
                  detail=f"a bare child takes {statistics.median(repeats[BARE]):.2f} ms")

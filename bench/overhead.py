"""The time that a profiler takes from its host."""

import statistics
import time
from collections.abc import Iterator, Mapping

import processes
from figures import Figure, Row, added, median, named, with_inside
from harness import BARE, FLOOR, PERF, Bench, Run, Subject

JUDGED_THREADS = 1000
MANY_THREADS, PERCENT_FOR_MANY = 10_000, 1
FLOORS_ALLOWED = {"idle": 2, "busy": 3}
FULL_RATE = 90  # jittered ticks vary by a few in a second
WORK_NS = 200_000_000
WORKERS = 200


def measure_steadily(run: Run, settling_s: float, duration_s: float) -> dict[str, float]:
    """What `host cost` says of itself, with the profiler's own processes added in."""
    run.await_output("ready")
    time.sleep(settling_s)
    with run.living():
        helpers = run.helpers()
        run.next_phase()
        before = time.monotonic_ns(), processes.cpu_ns(helpers), processes.wakeups(helpers)
        time.sleep(duration_s)
        after = time.monotonic_ns(), processes.cpu_ns(helpers), processes.wakeups(helpers)
    if run.subject.launcher and not helpers:
        raise run.failure("has no process of the profiler's that can be seen")
    wall_ns, cpu_ns, wakeups = (late - early for late, early in zip(after, before))
    result: dict[str, float] = run.finish()
    result["others_cpu_ns"] += cpu_ns * result["wall_ns"] / wall_ns
    result["wakeups"] += wakeups * result["wall_ns"] / wall_ns
    return result


def rates(results: dict[str, list[dict[str, float]]], key: str, factor: float) -> dict[str, Figure]:
    return {name: median([factor * result[key] / result["wall_ns"] for result in repeats])
            for name, repeats in results.items()}


def cost(bench: Bench) -> Iterator[Row]:
    def measure(subject: Subject, threads: int, busy: int) -> dict[str, float]:
        with bench.host(subject, "cost", threads, busy) as run:
            return measure_steadily(run, bench.settling_s(threads), max(0.1, bench.scale))

    for load, allowed in FLOORS_ALLOWED.items():
        busy, floors = int(load == "busy"), []
        results: dict[int, dict[str, list[dict[str, float]]]] = {n: {} for n in bench.threads}
        for number in range(bench.scaled(5)):
            floors.append(measure(FLOOR, 0, busy))
            # The judged figure comes right after its floor, and gets the most repeats.
            for threads in sorted(bench.threads, key=lambda count: count != JUDGED_THREADS):
                is_judged = threads == JUDGED_THREADS
                if not is_judged and number % 2:
                    continue
                with_peers = number == 0 or (is_judged and number % 2 == 0)
                for subject in ([bench.rumprof] + [bench.inside] * (threads >= JUDGED_THREADS)
                                + bench.peers * with_peers):
                    with bench.tolerating(subject):
                        result = measure(subject, threads, busy)
                        results[threads].setdefault(subject.name, []).append(result)
        for threads, by_subject in results.items():
            by_subject[FLOOR.name] = floors
            name = f"{load} host, {threads:,} parked threads"
            percents = rates(by_subject, "others_cpu_ns", 100)
            limit = PERCENT_FOR_MANY if threads == MANY_THREADS and not busy else None
            yield from with_inside(Row(name, "% of a core", percents, limit), limit)
            if threads == JUDGED_THREADS:
                floor = percents[FLOOR.name].value
                ratios = {key: Figure(figure.value / floor) for key, figure in percents.items()}
                yield from with_inside(Row(name, "floors", ratios, at_most=allowed), allowed)
            # A sampler that has stretched its interval looks cheap, and this row shows it.
            if threads >= JUDGED_THREADS:
                yield from with_inside(
                    Row(name, "wake-ups/s", rates(by_subject, "wakeups", 1e9), digits=0,
                        at_least=FULL_RATE if threads == JUDGED_THREADS else None))


def workers(bench: Bench) -> Iterator[Row]:
    count = bench.scaled(WORKERS, least=5)

    def measure(subject: Subject) -> float:
        with bench.host(subject, "workers", count) as run:
            run.await_output("ready")
            time.sleep(4 * bench.settling_s(count))
            with run.living():
                everyone = list(run.all_processes())
                wall_ns, cpu_ns = time.monotonic_ns(), processes.cpu_ns(everyone)
                time.sleep(max(0.1, 2 * bench.scale))
                wall_ns, cpu_ns = time.monotonic_ns() - wall_ns, processes.cpu_ns(everyone) - cpu_ns
            run.finish()
            if subject == bench.rumprof and len(run.windows()) <= count:
                raise run.failure(f"left {len(run.windows())} windows for {count + 1} processes")
        return 100 * cpu_ns / wall_ns

    percents = bench.interleave([FLOOR, *bench.profilers_and_perf], bench.scaled(3), measure)
    yield Row(f"{count} idle workers", "% of a core", at_most=1.5,
              figures={subject.name: median(values) for subject, values in percents.items()})


def busy(bench: Bench) -> Iterator[Row]:
    def measure(subject: Subject) -> tuple[float, float]:
        with processes.counting_descendants() as used_ns:
            with bench.host(subject, "cost", 0, 1, exported=True) as run:
                result = measure_steadily(run, bench.settling_s(0), max(0.1, 5 * bench.scale))
                if subject.launcher and not run.output.exists():
                    raise run.failure("left no profile")
            whole_ns = used_ns() - result["all_useful_ns"]
        return (100 * (result["disturbed_ns"] + result["others_cpu_ns"]) / result["wall_ns"],
                100 * whole_ns / result["all_useful_ns"])

    costs = bench.interleave([BARE, *bench.profilers_and_perf], bench.scaled(3), measure)
    steady, whole = (added({subject: [pair[index] for pair in pairs]
                            for subject, pairs in costs.items()}) for index in range(2))
    yield Row("a busy host, all costs counted", "% of a core", named(whole),
              at_most=round(whole[PERF].value, 2) if PERF in whole else None)
    yield Row("the same, less the start and the end", "% of a core", named(steady))


def slowdowns(times: Mapping[Subject, list[float]]) -> dict[str, Figure]:
    """In percent, against the bare run of the same round."""
    return {subject.name: median([100 * (ns / bare - 1) for ns, bare in zip(values, times[BARE])])
            for subject, values in times.items() if subject != BARE}


def slowdown(bench: Bench) -> Iterator[Row]:
    trial_steps = 10_000_000
    trial_ns = min(bench.result(BARE, "work", trial_steps)["wall_ns"] for _ in range(3))
    steps = round(trial_steps * WORK_NS * min(1, 100 * bench.scale) / trial_ns)
    # In the middle, the bare run is next to rumprof's whichever way a round goes.
    times = bench.interleave([FLOOR, bench.inside, BARE, *bench.profilers],
                             bench.scaled(80, least=2),
                             lambda subject: float(bench.result(subject, "work", steps)["wall_ns"]))
    yield from with_inside(Row("slowdown of a CPU-bound host", "%", slowdowns(times), at_most=1), 1)


def startup(bench: Bench) -> Iterator[Row]:
    def measure(subject: Subject) -> tuple[float, float]:
        with bench.host(subject, "stamp", 15) as run:
            result = run.finish()
        return ((result["main_ns"] - run.started_ns) / 1e6,
                (run.ended_ns - result["return_ns"]) / 1e6)

    times = bench.interleave([FLOOR, bench.inside, BARE, *bench.profilers],
                             bench.scaled(60, least=3), measure)
    for index, (name, limit) in enumerate([("added start-up", 3), ("added exit", None)]):
        repeats = {subject: [pair[index] for pair in pairs] for subject, pairs in times.items()}
        detail = f"the bare program takes {statistics.median(repeats[BARE]):.2f} ms"
        yield from with_inside(Row(name, "ms", named(added(repeats)), detail=detail), limit)


def children(bench: Bench) -> Iterator[Row]:
    def measure(subject: Subject) -> list[float]:
        count = bench.scaled(1000 if subject in (BARE, bench.rumprof) else 200, least=5)
        with processes.counting_descendants() as used_ns:
            with bench.host(subject, "children", count, exported=True) as run:
                loop_ns = run.finish()["wall_ns"]
                if subject == bench.rumprof and not run.output.exists():
                    raise run.failure("left no profile")
            return [ns / count / 1e6 for ns in (loop_ns, run.ended_ns - run.started_ns, used_ns())]

    times = bench.interleave([FLOOR, BARE, *bench.profilers], bench.scaled(3), measure)
    rows = [("added to each child", 0.8), ("the same, with the run's export", 3),
            ("the same, in CPU time of all processes", None)]
    for index, (name, limit) in enumerate(rows):
        repeats = {subject: [one[index] for one in values] for subject, values in times.items()}
        yield Row(name, "ms", named(added(repeats)), at_most=limit,
                  detail=f"a bare child takes {statistics.median(repeats[BARE]):.2f} ms")

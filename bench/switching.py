"""What a profiler takes from hosts whose threads wake and block all the time."""

import statistics
import subprocess
import time
from collections.abc import Iterator

from figures import Row
from harness import BARE, PATIENCE_S, Bench, Run, Subject
from overhead import slowdowns

PERCENT_ALLOWED = 3
REDIS = ["redis-server", "--port", "0", "--unixsocket", "socket", "--save", ""]


def round_trip(bench: Bench) -> Row:
    count = bench.scaled(60_000, least=1000)
    times = bench.interleave(
        [BARE, *bench.profilers_and_perf], bench.scaled(24),
        lambda subject: float(bench.result(subject, "round-trips", count)["wall_ns"]) / count)
    return Row("added to a round trip between two threads", "%", slowdowns(times),
               at_most=PERCENT_ALLOWED,
               detail=f"a bare one takes {statistics.median(times[BARE]) / 1000:.2f} µs")


def redis(bench: Bench) -> Row:
    count = bench.scaled(400_000, least=1000)

    def ask(run: Run, client: str, *words: object) -> None:
        command = [client, "-s", "socket", *map(str, words)]
        try:
            subprocess.run(command, cwd=run.folder, check=True, capture_output=True,
                           timeout=PATIENCE_S)
        except (OSError, subprocess.SubprocessError) as error:
            raise run.failure(f"did not serve its client ({error})") from error

    def measure(subject: Subject) -> float:
        with Run(bench, subject, REDIS) as run:
            run.await_output("to accept connections")
            started_ns = time.monotonic_ns()
            ask(run, "redis-benchmark", "-t", "set", "-P", 16, "-n", count, "-q")
            elapsed_ns = time.monotonic_ns() - started_ns
            ask(run, "redis-cli", "shutdown")
            run.wait()
        return elapsed_ns / count

    times = bench.interleave([BARE, *bench.profilers_and_perf], bench.scaled(16), measure)
    return Row("added to a request to Redis", "%", slowdowns(times), at_most=PERCENT_ALLOWED,
               detail=f"alone it serves {1e9 / statistics.median(times[BARE]):,.0f} a second")


def switching(bench: Bench) -> Iterator[Row]:
    yield round_trip(bench)
    yield redis(bench)

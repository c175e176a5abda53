"""Runs a program alone or under a profiler, each time in a fresh folder."""

import contextlib
import dataclasses
import json
import os
import pathlib
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

HZ = 101
T = TypeVar("T")


class RunFailed(Exception):
    """A program or a profiler did not do what the measurement needs."""


@dataclasses.dataclass(frozen=True)
class Subject:
    """What a program runs under. In a variable, {output} stands for the profile's path."""

    name: str
    variables: tuple[tuple[str, str], ...] = ()
    output_format: str = "none"


BARE = Subject("bare")
FLOOR = Subject("floor", (("BENCH_FLOOR", "1"),))


class Run:
    """A started program. Leaving its `with` block ends it and deletes its files."""

    def __init__(self, bench: "Bench", subject: Subject, command: Sequence[object],
                 exported: bool = False, **variables: str) -> None:
        """With `exported`, rumprof is `rumprof run -o`; otherwise it is only preloaded."""
        self.subject = subject
        self.command = [str(word) for word in command]
        self.folder = pathlib.Path(tempfile.mkdtemp(dir=bench.scratch))
        self.output = self.folder / "profile"
        # Nothing is inherited: a destination or a defaults plist would change what is measured.
        environment = {"PATH": os.defpath, "HOME": str(self.folder), "TMPDIR": str(self.folder)}
        for key, value in subject.variables:
            environment[key] = value.replace("{output}", str(self.output))
        prefix = []
        self.expects_windows = subject == bench.rumprof and not exported
        if self.expects_windows:
            # As on any start but a machine's first.
            (self.folder / "spool").mkdir(mode=0o700)
            (self.folder / "spool" / "windows").mkdir(mode=0o700)
            environment["RUMPROF_SPOOL"] = str(self.folder / "spool")
        elif subject == bench.rumprof:
            del environment["LD_PRELOAD"]
            prefix = [str(bench.build / "rumprof"), "run", "-o", str(self.output), "--"]
        with open(self.folder / "stdout", "w") as out, open(self.folder / "stderr", "w") as err:
            self.started_ns = self.ended_ns = time.monotonic_ns()
            self.process = subprocess.Popen(
                prefix + self.command, env=environment | variables, cwd=self.folder,
                stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True)

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *exception: object) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def windows(self) -> list[pathlib.Path]:
        return sorted((self.folder / "spool" / "windows").glob("*.window"))

    def failure(self, what: str) -> RunFailed:
        said = (self.folder / "stderr").read_text(errors="replace").strip()[-300:]
        command = " ".join([os.path.basename(self.command[0]), *self.command[1:]])
        return RunFailed(f"{self.subject.name}: `{command}` {what}" + (said and f": {said!r}"))

    def finish(self, status: int = 0, timeout_s: int = 120) -> Any:
        """Waits, and returns the JSON that the program printed."""
        def give_up(*_: object) -> None:
            raise self.failure(f"did not end in {timeout_s} s")

        # Popen's own timeout polls, which would blur the time of the exit.
        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(timeout_s)
        try:
            self.process.wait()
            self.ended_ns = time.monotonic_ns()
        finally:
            signal.alarm(0)
        if self.process.returncode != status:
            raise self.failure(f"ended with status {self.process.returncode}")
        if self.expects_windows and not self.windows():
            raise self.failure("left no window, so it was not profiled")
        for line in (self.folder / "stdout").read_text(errors="replace").splitlines():
            if line.startswith("{"):
                return json.loads(line)
        raise self.failure("printed no result")


@dataclasses.dataclass
class Bench:
    build: pathlib.Path
    scratch: pathlib.Path
    peers: list[Subject]
    scale: float
    cores: float
    jobs: int
    threads: list[int]
    settle_s: float
    scenarios: list[str]
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def rumprof(self) -> Subject:
        return Subject("rumprof", (("LD_PRELOAD", str(self.build / "librumprof-preload.so")),
                                   ("RUMPROF_CPU_TIME", "true")), "pprof")

    @property
    def profilers(self) -> list[Subject]:
        return [self.rumprof, *self.peers]

    def program(self, name: str) -> pathlib.Path:
        return self.build / "bench" / name

    def scaled(self, amount: int, least: int = 1) -> int:
        return max(least, round(amount * self.scale))

    def host(self, subject: Subject, *arguments: object, exported: bool = False) -> Run:
        return Run(self, subject, [self.program("host"), *arguments], exported)

    def result(self, subject: Subject, *arguments: object) -> Any:
        with self.host(subject, *arguments) as run:
            return run.finish()

    @contextlib.contextmanager
    def tolerating(self, subject: Subject) -> Iterator[None]:
        """A peer's failure leaves a note and an empty cell. Any other ends the section."""
        try:
            yield
        except RunFailed as failure:
            if subject not in self.peers:
                raise
            if str(failure) not in self.notes:
                self.notes.append(str(failure))

    def interleave(self, subjects: Sequence[Subject], rounds: int,
                   measure: Callable[[Subject], T]) -> dict[Subject, list[T]]:
        """Each round measures every subject, in the reverse order of the round before."""
        results: dict[Subject, list[T]] = {subject: [] for subject in subjects}
        for number in range(rounds):
            for subject in reversed(subjects) if number % 2 else subjects:
                # A peer that has failed is not tried again.
                if len(results[subject]) == number:
                    with self.tolerating(subject):
                        results[subject].append(measure(subject))
        return {subject: values for subject, values in results.items() if len(values) == rounds}

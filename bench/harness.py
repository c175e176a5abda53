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

import processes

HZ = 101
INSIDE = "inside"
PATIENCE_S = 60
T = TypeVar("T")


class RunFailed(Exception):
    """A program or a profiler did not do what the measurement needs."""


@dataclasses.dataclass(frozen=True)
class Subject:
    """What a program runs under. In any of it, {output} stands for the profile's path."""

    name: str
    variables: tuple[tuple[str, str], ...] = ()
    output_format: str = "none"
    launcher: tuple[str, ...] = ()


BARE = Subject("bare")
FLOOR = Subject("floor", (("BENCH_FLOOR", "1"),))
PERF = Subject("perf", launcher=("perf", "record", "--quiet", "--event", "cpu-clock", "--freq",
                                 str(HZ), "--call-graph", "dwarf", "--no-bpf-event",
                                 "--output", "{output}", "--"))


class Run:
    """A started program. Leaving its `with` block ends it and deletes its files."""

    def __init__(self, bench: "Bench", subject: Subject, command: Sequence[object],
                 exported: bool = False, **variables: str) -> None:
        """With `exported`, rumprof is `rumprof run -o`; otherwise it only fills a spool."""
        self.subject = subject
        self.command = [str(word) for word in command]
        self.folder = pathlib.Path(tempfile.mkdtemp(dir=bench.scratch))
        self.output = self.folder / "profile"
        # Nothing is inherited: a destination or a defaults plist would change what is measured.
        environment = {"PATH": os.defpath, "HOME": str(self.folder), "TMPDIR": str(self.folder)}
        for key, value in subject.variables:
            environment[key] = value.replace("{output}", str(self.output))
        prefix = [word.replace("{output}", str(self.output)) for word in subject.launcher]
        self.expects_windows = subject in (bench.rumprof, bench.inside) and not exported
        if self.expects_windows:
            # As on any start but a machine's first.
            (self.folder / "spool").mkdir(mode=0o700)
            (self.folder / "spool" / "windows").mkdir(mode=0o700)
            environment["RUMPROF_SPOOL"] = str(self.folder / "spool")
        if subject == bench.rumprof:
            prefix += ["-o", str(self.output), "--"] if exported else ["--exec", "--"]
        with open(self.folder / "stdout", "w") as out, open(self.folder / "stderr", "w") as err:
            self.started_ns = self.ended_ns = time.monotonic_ns()
            self.process = subprocess.Popen(
                prefix + self.command, env=environment | variables, cwd=self.folder,
                stdin=subprocess.PIPE, stdout=out, stderr=err, start_new_session=True, bufsize=0)

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *exception: object) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        self.await_helpers()
        shutil.rmtree(self.folder, ignore_errors=True)

    def all_processes(self) -> dict[int, str]:
        return processes.with_variable("HOME", str(self.folder))

    def helpers(self) -> list[int]:
        """The profiler's own processes."""
        host = os.path.realpath(shutil.which(self.command[0], path=os.defpath) or "")
        return [process for process, file in self.all_processes().items() if file != host]

    def wait_until(self, condition: Callable[[], object], failure: str) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            if time.monotonic() > deadline:
                raise self.failure(failure)
            time.sleep(0.005)

    def await_helpers(self) -> None:
        """An observer seals its last windows after its host has ended."""
        if self.subject.launcher:
            self.wait_until(lambda: not self.helpers(), "left a process behind")

    def await_output(self, text: str) -> None:
        def has_said_it() -> bool:
            if self.process.poll() is not None:
                raise self.failure(f"ended early, with status {self.process.returncode}")
            return text in (self.folder / "stdout").read_text(errors="replace")

        self.wait_until(has_said_it, f"never said {text!r}")

    @contextlib.contextmanager
    def living(self) -> Iterator[None]:
        """For whatever needs its processes to be there."""
        try:
            yield
        except OSError as error:
            raise self.failure(f"lost a process early ({error})") from error

    def next_phase(self) -> None:
        assert self.process.stdin
        self.process.stdin.write(b".")

    def windows(self) -> list[pathlib.Path]:
        return sorted((self.folder / "spool" / "windows").glob("*.window"))

    def failure(self, what: str) -> RunFailed:
        said = (self.folder / "stderr").read_text(errors="replace").strip()[-300:]
        command = " ".join([os.path.basename(self.command[0]), *self.command[1:]])
        return RunFailed(f"{self.subject.name}: `{command}` {what}" + (said and f": {said!r}"))

    def wait(self, status: int = 0, timeout_s: int = 120) -> None:
        """Closes the program's input, and waits for its end."""
        def give_up(*_: object) -> None:
            raise self.failure(f"did not end in {timeout_s} s")

        # Popen's own timeout polls, which would blur the time of the exit.
        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(timeout_s)
        try:
            self.process.communicate()
            self.ended_ns = time.monotonic_ns()
        finally:
            signal.alarm(0)
        if self.process.returncode != status:
            raise self.failure(f"ended with status {self.process.returncode}")
        self.await_helpers()
        if self.expects_windows and not self.windows():
            raise self.failure("left no window, so it was not profiled")

    def finish(self, status: int = 0, timeout_s: int = 120) -> Any:
        """Waits, and returns the JSON that the program printed."""
        self.wait(status, timeout_s)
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
        """With its default, the observer outside the host."""
        return Subject("rumprof", (("RUMPROF_CPU_TIME", "true"),), "pprof",
                       (str(self.build / "rumprof"), "run"))

    @property
    def inside(self) -> Subject:
        """The sampler that an app gets with the SDK. Its figures have rows of their own."""
        return Subject(INSIDE, (("LD_PRELOAD", str(self.build / "librumprof-preload.so")),
                                ("RUMPROF_CPU_TIME", "true")))

    @property
    def profilers(self) -> list[Subject]:
        """Less perf, which is slow to start, and so is only in the sections on steady cost."""
        return [self.rumprof, *(peer for peer in self.peers if peer != PERF)]

    @property
    def profilers_and_perf(self) -> list[Subject]:
        return [self.rumprof, *self.peers]

    def settling_s(self, threads: int) -> float:
        """Meeting new threads is not the steady cost. Only a mere trial run cuts this short."""
        return (0.4 + 0.0003 * threads) * min(1, 10 * self.scale) + self.settle_s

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

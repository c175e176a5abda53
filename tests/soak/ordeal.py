"""Runs a profiled Redis while all around it changes and fails, and notes what was done."""

import collections
import concurrent.futures
import contextlib
import random
import signal
import threading
import time

from support import service
from support.attaching import observer_of
from support.intake import RESET, STALL, Intake
from support.local_intake import LocalIntake
from support.sandbox import wait_until
from usage import read_usage

REQUESTS_IN_A_BURST = 5000
FLAG_CHANGES = ["profiling_record_cpu_time=false", "profiling_cpu_time_rollout=0",
                "profiling_sampling_hz=499", "is_profiling_enabled=false"]
USUAL_FLAGS = ["profiling_record_cpu_time=true", "profiling_cpu_time_rollout=100",
               "profiling_sampling_hz=101", "is_profiling_enabled=true"]
LOST_ANSWER = "lost"
OUTAGES = [503, (429, {"Retry-After": "3"}), 401, RESET, STALL, LOST_ANSWER]

# The change was made between the first two times, and undone between the last two.
Change = collections.namedtuple("Change", "flag asked_ns made_ns undoing_ns undone_ns")


class Ordeal:
    def __init__(self, sandbox, seconds):
        self.sandbox, self.seconds = sandbox, seconds
        self.socket, self.plist = sandbox.folder / "redis.sock", sandbox.folder / "redis.plist"
        self.over = threading.Event()
        self.outage = None
        self.changes, self.counts = [], collections.Counter()
        self.usage = collections.defaultdict(list)
        self.lasting_service = None

    def succeed(self, *command):
        result = self.sandbox.run(*command)
        assert result.returncode == 0, result
        return result.stdout.strip()

    def redis_command(self, *words):
        return self.succeed("redis-cli", "-s", self.socket, *words)

    def set_flags(self, *flags):
        self.succeed(self.sandbox.cli, "flags", "set", "--defaults", self.plist, *flags)

    def load(self, chance):
        while not self.over.wait(chance.uniform(0, 0.4)):
            for test in ["-t", "set,get", "-r", 2000], ["INCR", "requests"]:
                self.succeed("redis-benchmark", "-s", self.socket, "-q", "-c", 8,
                             "-n", REQUESTS_IN_A_BURST, *test)
            self.counts["bursts"] += 1
            time.sleep(0.05)  # until the clients' sockets are closed
            self.usage["redis"].append(read_usage(self.redis.pid))
            self.usage["observer"].append(read_usage(self.observer))
            if self.counts["bursts"] % 50 == 0:
                self.redis_command("BGSAVE")
                self.counts["forks"] += 1

    def change_flags(self, chance):
        while not self.over.wait(chance.uniform(10, 20)):
            flag, asked_ns = FLAG_CHANGES[len(self.changes) % len(FLAG_CHANGES)], time.time_ns()
            self.set_flags(flag)
            made_ns = time.time_ns()
            time.sleep(chance.uniform(6, 9))
            undoing_ns = time.time_ns()
            self.set_flags(*USUAL_FLAGS)
            self.changes.append(Change(flag, asked_ns, made_ns, undoing_ns, time.time_ns()))

    def cause_outages(self, chance):
        while not self.over.wait(chance.uniform(20, 50)):
            self.outage = OUTAGES[self.counts["outages"] % len(OUTAGES)]
            self.counts["outages"] += 1
            self.over.wait(chance.uniform(5, 30))
            self.outage = None

    def relay(self, request):
        """The network between the service and the real intake."""
        outage = self.outage
        if outage not in (None, LOST_ANSWER):
            return outage
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        status, _ = self.intake.ask(request.path, request.body, headers)
        return RESET if outage else status

    def start_service(self):
        with open(self.sandbox.folder / "service.log", "a") as log:
            return service.start_service(self.sandbox, self.network.url, stdout=log, stderr=log)

    def kill_services(self, chance):
        """For a third of the time. The last service lives on, so that a leak can show."""
        last_kill = time.monotonic() + self.seconds / 3
        while time.monotonic() < last_kill and not self.over.is_set():
            with self.start_service() as victim:
                time.sleep(chance.uniform(0.01, 10))
                victim.kill()
            assert victim.returncode == -signal.SIGKILL
            self.counts["kills"] += 1
            time.sleep(chance.uniform(0, 3))
        self.lasting_service = self.start_service()

    def watch_usage(self, _):
        while not self.over.wait(0.7):
            for name, process in ("intake", self.intake.process), ("service", self.lasting_service):
                if process:
                    self.usage[name].append(read_usage(process.pid))

    def endure(self):
        jobs = [self.load, self.change_flags, self.cause_outages, self.kill_services,
                self.watch_usage]
        with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
            futures = [pool.submit(job, random.Random(job.__name__)) for job in jobs]
            try:
                concurrent.futures.wait(futures, self.seconds, concurrent.futures.FIRST_EXCEPTION)
            finally:
                self.over.set()
        for future in futures:
            future.result()

    def run(self):
        self.intake = LocalIntake(self.sandbox, quiet=True)
        self.set_flags(*USUAL_FLAGS, "profiling_window_seconds=1")
        with contextlib.ExitStack() as stack:
            self.network = stack.enter_context(Intake(then=self.relay))
            self.launched_ns = time.time_ns()
            self.redis = self.sandbox.start(
                self.sandbox.cli, "run", "--exec", "--spool", self.sandbox.spool, "--defaults",
                self.plist, "--", "redis-server", "--port", 0, "--unixsocket", self.socket,
                "--save", "", "--logfile", "redis.log")
            wait_until(self.socket.exists)
            self.observer = observer_of(self.redis.pid)
            self.ready_ns = time.time_ns()
            self.endure()
            time.sleep(6)  # for the last change to take effect
            self.increments = int(self.redis_command("GET", "requests"))
            self.stopping_ns = time.time_ns()
            self.redis.terminate()
            self.redis_output = self.redis.communicate(timeout=60)
            self.ended_ns = time.time_ns()
            self.lasting_service.terminate()
            assert self.lasting_service.wait(60) == 0
            self.last_drain = service.serve_once(self.sandbox, self.network.url, timeout=600)

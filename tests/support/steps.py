"""Drives tests/programs/hazards/steps.c under `rumprof run`, so that a test can act between steps.

    steps = Steps(host, "--endpoint", intake.url)
    steps.take("work_early")                    # returns how many timers the host then has
    os.kill(steps.observer(), signal.SIGSTOP)
    run = steps.finish()
"""

import pathlib
import select
import subprocess

from support import hosts
from support.hazards import build
from support.sandbox import TIMEOUT, wait_until


def command():
    return build("steps.c"), "follow_input"


class Steps:
    def __init__(self, host, *options, process=None):
        """`process` is a `command()` that the test has started itself."""
        self.sandbox = host.sandbox
        self.process = process or hosts.start(host.sandbox, host.mode, *command(),
                                              options=["--spool", host.sandbox.spool, *options],
                                              stdin=subprocess.PIPE)
        self.pid = self._answer()

    def _answer(self):
        assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "the host hangs"
        line = self.process.stdout.readline()
        assert line, f"status {self.process.wait()}: {self.process.stderr.read()}"
        return int(line)

    def take(self, step):
        print(step, file=self.process.stdin, flush=True)
        return self._answer()

    def repeat(self, step, until):
        wait_until(lambda: (self.take(step), until())[1], TIMEOUT)

    def observer(self):
        children = pathlib.Path("/proc/{0}/task/{0}/children".format(self.process.pid)).read_text()
        (observer,) = (pid for pid in map(int, children.split())
                       if pathlib.Path(f"/proc/{pid}/comm").read_text() == "rumprof-observe\n")
        return observer

    def await_checkpoint(self):
        """Until the host's window holds all of its steps so far. No window may end meanwhile."""
        def sizes():
            return [path.stat().st_size for path in self.sandbox.spool.glob("windows/*.open")]

        for _ in range(3):
            before = sizes()
            wait_until(lambda: sizes() != before)

    def finish(self):
        run = hosts.finish(self.sandbox, self.process)
        assert run.stdout == "finished\n"
        return run

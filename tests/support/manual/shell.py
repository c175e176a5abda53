"""A shell into which a page's commands are typed, in a temporary home and on ports of its own."""

import contextlib
import itertools
import os
import re
import shlex
import signal
import socket
import subprocess

from support.local_intake import LocalIntake
from support.programs import BUILD
from support.sandbox import TIMEOUT, wait_until

HOME = "/home/you"
INTAKE_PORT = "8127"
BACKEND_PORTS = {"8080", "4040"}  # where a page supposes that the reader's backend listens
ADDRESS = re.compile(r"(?:127\.0\.0\.1|localhost):(\d+)")
PEERS = {"go", "curl"}
PROGRAMS = PEERS | {"rumprof", "build/rumprof", "./app", "./shop", "./server", "cc", "pkg-config",
                    "cat", "chmod", "export", "grep", "gunzip", "head", "mkdir", "objcopy",
                    "strings", "strip", "notes-build/notes"}
VARIABLE = re.compile(r"\w+=")


def simple_commands(text):
    """The words of each, without the variables that lead it."""
    found = []
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        for is_operator, words in itertools.groupby(lexer, lambda word: not word.strip(";&|")
                                                    or word == "("):
            if words := [] if is_operator else list(itertools.dropwhile(VARIABLE.match, words)):
                found.append(words)
    return found


def programs_in(command):
    return {words[0] for words in simple_commands(command)}


def hazard(command):
    """Why typing it might reach beyond the test's own folder and servers, or None."""
    command = ADDRESS.sub("OURS", command).replace("/usr/local/lib/", "")
    if others := programs_in(command) - PROGRAMS:
        return f"it runs {', '.join(sorted(others))}"
    if re.search(r"://(?!OURS)|--listen[ =](?!OURS)|\bcurl (?!.*://)", command):
        return "it names an address other than 127.0.0.1:PORT"
    if re.search(r"\bDD_|--api-key-file|--client-token-file", command) and "OURS" not in command:
        return "it may send to a default address"
    if re.search(r"(^|[\s=>'\"])(/\w|\.\./)", command):
        return "it names a path outside its folder"
    return None


def is_shown_by(output, shown):
    """`...` stands for any text in a line, and alone for any lines."""
    lines = (r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
             for line in shown.splitlines())
    return re.fullmatch("".join(lines), output) is not None


class Shell(contextlib.ExitStack):
    def __init__(self, sandbox):
        super().__init__()
        self.sandbox, self.backend = sandbox, None
        self._addresses, self._jobs, self._count = {}, {}, 0
        self._process = sandbox.start("bash", stdin=subprocess.PIPE, cwd=sandbox.home, env={
            "PATH": f"{BUILD}:{sandbox.env['PATH']}", "RUMPROF_LISTEN": self._address(INTAKE_PORT)})
        self._process.stdin.write("set -o pipefail\n")
        # Every job inherits this, so the pipe ends only when they all have.
        self._process.stdin.write("exec 9>&1\n")

    def __exit__(self, *exception):
        failed = [f"{command}\n{self._output(number)}" for number, command in self._jobs.items()
                  if self._status(number) not in ("", "0")]
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate(timeout=TIMEOUT)
        super().__exit__(*exception)
        assert not failed, failed

    def _address(self, port):
        if port in BACKEND_PORTS:
            self.backend = self.backend or LocalIntake(self.sandbox, quiet=True)
            return self._addresses.setdefault(port, self.backend.address)
        if port not in self._addresses:
            # Ours until the end. It refuses connections unless the page starts an intake on it.
            reserved = self.enter_context(socket.socket())
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("127.0.0.1", 0))
            self._addresses[port] = f"127.0.0.1:{reserved.getsockname()[1]}"
        return self._addresses[port]

    def _localize(self, text):
        text = ADDRESS.sub(lambda found: self._address(found[1]), text)
        return text.replace("/usr/local/lib/", f"{BUILD}/")

    def _output(self, number):
        path = self.sandbox.folder / f"output-{number}"
        text = path.read_text(errors="replace") if path.exists() else ""
        for port, address in self._addresses.items():
            text = text.replace(address, f"127.0.0.1:{port}")
        return text.replace(str(self.sandbox.home), HOME)

    def _status(self, number):
        path = self.sandbox.folder / f"status-{number}"
        return path.read_text().strip() if path.exists() else ""

    def save(self, name, text):
        (self.sandbox.home / name).write_text(self._localize(text))

    def type(self, command):
        """Its exit status and output. A job in the background has the status None."""
        assert not hazard(command), f"{command}: {hazard(command)}"
        number = self._count = self._count + 1
        folder = shlex.quote(str(self.sandbox.folder))
        is_job = command.endswith(" &")
        self._process.stdin.write(
            f"{{ {{ {self._localize(command.removesuffix(' &'))}\n"
            f"}} </dev/null >{folder}/output-{number} 2>&1; echo $? >{folder}/status-{number}; }}"
            f"{' &' * is_job}\n")
        self._process.stdin.flush()
        if not is_job:
            return int(wait_until(lambda: self._status(number), TIMEOUT)), self._output(number)
        # As a person would, before typing on.
        if re.search(r"rumprof (intake|service)", command):
            wait_until(lambda: re.search("http://|serving", self._output(number))
                       or self._status(number), TIMEOUT)
        self._jobs[number] = command
        return None, ""

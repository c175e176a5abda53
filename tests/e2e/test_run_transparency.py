"""Under `rumprof run`, a command meets the same streams, signals and terminal as without it."""

import fcntl
import os
import pathlib
import pty
import resource
import select
import shlex
import signal
import socket
import subprocess
import termios
import time

import pytest

from support import pprof, programs
from support.attaching import children_of, state
from support.sandbox import wait_until

MARKER = signal.SIGRTMAX - 1  # sent last, and the highest number: nothing can overtake it


def under_rumprof(sandbox):
    return [sandbox.cli, "run", "-o", "p.pprof", "--"]


def children(pid):
    """By name."""
    found = subprocess.run(["pgrep", "-lP", str(pid)], capture_output=True, text=True).stdout
    return {name: int(child) for child, name in map(str.split, found.splitlines())}


def start_echo(sandbox, *arguments, **options):
    process = sandbox.start(*under_rumprof(sandbox), programs.build("signal_echo.c"), int(MARKER),
                            *arguments, stdin=subprocess.PIPE, **options)
    pid = int(process.stdout.readline().split()[1])
    wait_until(lambda: "signal-witness" in children(process.pid))
    return process, pid


def caught(process):
    """Every signal that the command got, once rumprof has passed on all that it is going to."""
    process.send_signal(MARKER)
    return [int(line) for line in iter(process.stdout.readline, f"{MARKER}\n")]


def test_streams_and_status_are_the_commands(sandbox):
    data = bytes(range(256)) * 1000
    result = sandbox.run(*under_rumprof(sandbox), "sh", "-c", "cat; echo oops >&2; exit 42",
                         input=data, text=False)
    assert (result.returncode, result.stdout) == (42, data)
    assert result.stderr.startswith(b"oops\n")


def test_arguments_after_the_command_are_its_own(sandbox):
    result = sandbox.rumprof("run", "-op.pprof", "printf", "[%s]", "--help", "", "--", "a b", "-o")
    assert result.stdout == "[--help][][--][a b][-o]"


@pytest.mark.parametrize("closed", [[], [0], [1], [2], [0, 1, 2]], ids=str)
def test_descriptors_mask_and_ignored_signals_are_inherited(sandbox, closed):
    def prepare():
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR1, signal.SIGTERM])
        for number in [signal.SIGHUP, signal.SIGINT, signal.SIGCHLD] if closed else []:
            signal.signal(number, signal.SIG_IGN)
        for fd in closed:
            os.close(fd)

    program = programs.build("inheritance.c")
    with open(os.devnull) as extra:
        options = {"preexec_fn": prepare, "pass_fds": [extra.fileno()]}
        sandbox.run(program, "alone", **options)
        profile, _ = sandbox.profile(program, "profiled", **options)
        assert f"open {extra.fileno()}\n" in (sandbox.folder / "alone").read_text()
    assert (sandbox.folder / "profiled").read_text() == (sandbox.folder / "alone").read_text()
    assert profile.totals["windows"] == 1


def test_a_pipe_closes_when_the_command_closes_it(sandbox):
    reader, writer = os.pipe()
    script = f"exec >&- {writer}>&-; read line"
    process = sandbox.start(*under_rumprof(sandbox), "bash", "-c", script, stdin=subprocess.PIPE,
                            pass_fds=[writer])
    os.close(writer)
    with open(reader) as extra:
        for pipe in process.stdout, extra:
            assert select.select([pipe], [], [], 20)[0] and pipe.read() == ""
    assert process.poll() is None


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1,
                                    signal.SIGWINCH, signal.SIGCONT, signal.SIGRTMIN + 2])
def test_a_signal_arrives_once_whether_sent_to_rumprof_or_its_group(sandbox, number):
    process, _ = start_echo(sandbox, int(number))
    for send in os.kill, os.killpg, os.kill:
        send(process.pid, number)
        assert caught(process) == [number]


@pytest.mark.parametrize("first, second", [(signal.SIGCONT, signal.SIGTSTP),
                                           (signal.SIGTSTP, signal.SIGCONT)])
def test_a_stop_and_a_continue_keep_their_order(sandbox, first, second):
    process, _ = start_echo(sandbox, int(first), int(second))
    os.kill(process.pid, first)
    time.sleep(0.002)  # rumprof is asking whether the group got it too
    os.killpg(process.pid, second)
    assert caught(process)[-1] == second


def test_a_command_in_its_own_group_still_gets_the_jobs_signals(sandbox):
    process, _ = start_echo(sandbox, int(signal.SIGTERM), "group")
    os.killpg(process.pid, signal.SIGTERM)
    assert caught(process) == [signal.SIGTERM]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV, signal.SIGPIPE])
def test_death_by_signal_is_repeated_without_a_core(sandbox, number):
    def allow_cores():
        limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.setrlimit(resource.RLIMIT_CORE, (limit, limit))

    script = f"ulimit -c 0; sleep 0.01; kill -{int(number)} $$"
    process = sandbox.start(*under_rumprof(sandbox), "sh", "-c", script, preexec_fn=allow_cores)
    ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, number)
    assert pprof.read(sandbox.folder / "p.pprof").total(pprof.WALL) > 0


def test_rumprof_stops_and_continues_with_the_command_alone(sandbox):
    process, pid = start_echo(sandbox)
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: state(process.pid) == "T")
    os.kill(pid, signal.SIGCONT)
    assert process.communicate("hello\n", 20)[0] == "echo hello\n"
    assert process.returncode == 0


def test_continuing_rumprof_alone_continues_a_stopped_job(sandbox):
    process, pid = start_echo(sandbox)
    os.killpg(process.pid, signal.SIGSTOP)
    wait_until(lambda: state(process.pid) == state(pid) == "T")
    process.send_signal(signal.SIGCONT)
    assert process.communicate("hello\n", 20)[0] == "echo hello\n"


def test_a_signal_ends_the_last_upload_and_loses_nothing(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(20)
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        process = sandbox.start(sandbox.cli, "run", "-o", "p.pprof", "--spool", sandbox.spool,
                                "--endpoint", endpoint, "--window", "0.3",
                                "--", "sh", "-c", "read line; exit 3", stdin=subprocess.PIPE)
        # It hangs before the command ends, so a slow export takes none of the time for the signal.
        with silent.accept()[0]:
            process.stdin.write("end\n")
            process.stdin.flush()
            # Until it waits for the upload, a signal is taken for the command's.
            task = pathlib.Path(f"/proc/{process.pid}/task/{process.pid}")
            wait_until(lambda: len(children_of(process.pid)) <= 1  # the observer
                       and "futex" in (task / "wchan").read_text())
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=20)[1]
    assert process.returncode == 3
    assert "interrupted" in errors and f"kept in {sandbox.spool}" in errors
    assert any(path.is_file() for path in (sandbox.spool / "outbox").rglob("*"))
    assert pprof.read(sandbox.folder / "p.pprof").total(pprof.WALL) > 0


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Terminal:
    """A program that leads a session on a new pseudo-terminal."""

    def __init__(self, sandbox, *command):
        self.fd, device = pty.openpty()
        self.unread = ""
        self.process = sandbox.start(*command, env={"PS1": "prompt>", "TERM": "dumb"},
                                     stdin=device, stdout=device,
                                     stderr=device, preexec_fn=take_terminal)
        os.close(device)

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, text):
        """Returns what came before the text."""
        while text not in self.unread:
            assert select.select([self.fd], [], [], 20)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.fd, 4096).decode()
        before, _, self.unread = self.unread.partition(text)
        return before


@pytest.fixture
def shell(sandbox):
    terminal = Terminal(sandbox, "bash", "--norc", "--noediting", "-ib")
    terminal.expect("prompt>")
    yield terminal
    os.close(terminal.fd)
    terminal.process.wait(20)


def type_echo_command(sandbox, shell, arguments):
    words = [*under_rumprof(sandbox), programs.build("signal_echo.c")]
    shell.type(f"{shlex.join(map(str, words))} {arguments}\n")
    shell.expect("pid ")
    pid = int(shell.expect("\r\n"))
    leader = os.getpgid(pid)
    wait_until(lambda: "signal-witness" in children(leader))
    return leader


def test_ctrl_c_arrives_once(sandbox, shell):
    rumprof = type_echo_command(sandbox, shell, f"2 {int(MARKER)}")
    for _ in range(3):
        shell.type("\x03")
        shell.expect("02\r\n")
        os.kill(rumprof, MARKER)
        assert "02" not in shell.expect(f"{int(MARKER)}\r\n")
    shell.type("\x04")
    shell.expect("prompt>")


def test_ctrl_c_ends_the_command_and_keeps_the_profile(sandbox, shell):
    type_echo_command(sandbox, shell, "")
    time.sleep(0.5)  # for the window's first checkpoint
    shell.type("\x03")
    assert "wrote p.pprof" in shell.expect("prompt>")
    shell.type("echo status $?\n")
    shell.expect("status 130")


def test_ctrl_z_bg_and_fg(sandbox, shell):
    type_echo_command(sandbox, shell, "")
    for _ in range(2):
        shell.type("\x1a")
        shell.expect("Stopped")
        shell.type("bg\n")
        shell.expect("Stopped")  # by reading from the terminal in the background
        shell.type("fg\n")
        shell.expect("signal_echo")
        shell.type("hello\n")
        shell.expect("echo hello")
    shell.type("\x04")
    assert "wrote p.pprof" in shell.expect("prompt>")


def test_a_hang_up_reaches_the_command_when_rumprof_leads_the_session(sandbox):
    terminal = Terminal(sandbox, *under_rumprof(sandbox), "sh", "-c", "echo ready; exec sleep 60")
    terminal.expect("ready")
    os.close(terminal.fd)
    assert terminal.process.wait(20) == -signal.SIGHUP

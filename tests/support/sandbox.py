"""Runs rumprof and other programs apart from the user's own settings, files and network.

    result = sandbox.rumprof("top", path)              # a CompletedProcess, with text output
    result = sandbox.run(program, env={"A": "b"})      # any command; `env` adds to a clean one
    profile, result = sandbox.profile(program, "arg", options=["--hz", "500"])   # with CPU time
    process = sandbox.start(sandbox.cli, "run", ...)   # a Popen with pipes; killed at the end
"""

import contextlib
import functools
import os
import pathlib
import plistlib
import select
import shutil
import signal
import subprocess
import tempfile
import time

from support import pprof, programs
from support.programs import BUILD

TIMEOUT = 60
NOBODY = 65534
KEPT_WINDOWS = "kept-windows"
PRODUCTS = ["rumprof", "librumprof.so.1", "librumprof-preload.so", "signal-witness",
            "rumprof-demo-app", "librumprof-stub.so"]
# Who runs rumprof. The last two are under a filter that refuses perf, as most users are, and DOCKER
# is root with a container's default capabilities.
SETTINGS = ROOT, USER, FILTERED, DOCKER = "root", "user", "filtered", "docker"


def without_perf():
    return programs.build("without_perf.c", "-static")


def wait_until(condition, timeout=20):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {condition}"
        time.sleep(0.01)
    return value


class Sandbox:
    """A temporary folder, which is the current one of its commands and holds their HOME."""

    # Each gets the folder. support.evidence replaces both, to keep the files of a failed test.
    on_open, on_close = staticmethod(lambda folder: None), staticmethod(shutil.rmtree)

    def __init__(self, ordinary_user=False, setting=None):
        self.setting = setting or (USER if ordinary_user else ROOT)
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="rumprof-test-")).resolve()
        self.on_open(self.folder)
        self.home, self.tmp = self.folder / "home", self.folder / "tmp"
        self.spool = self.folder / "spool"  # for --spool; not created
        self.env = {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "HOME": str(self.home),
                    "TMPDIR": str(self.tmp), "LC_ALL": "C.UTF-8"}
        self._processes = []
        self._identity = {}
        self.home.mkdir()
        self.tmp.mkdir()
        products = BUILD
        if self.setting in (USER, FILTERED) and os.geteuid() == 0:
            self._identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for folder in self.folder, self.home, self.tmp:
                os.chown(folder, NOBODY, NOBODY)
            products = self.copy_products("products")
        self.cli = products / "rumprof"
        self.preload = products / "librumprof-preload.so"
        self._launcher = []
        if self.setting in (FILTERED, DOCKER):
            self._launcher = [self.copy(without_perf(), "launcher")]

    @functools.cached_property
    def allows_perf(self):
        return self.run(without_perf()).returncode == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            self._kill(process)
        self._kill_observers()
        self.on_close(self.folder)

    def _kill_observers(self):
        """They outlive their hosts, in sessions of their own, and would write to the folder."""
        for process in pathlib.Path("/proc").glob("[0-9]*") if self._processes else []:
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                if (process / "comm").read_bytes() != b"rumprof-observe\n":
                    continue
                handle = os.pidfd_open(int(process.name))
                stack.callback(os.close, handle)
                if bytes(self.folder) in (process / "environ").read_bytes():
                    signal.pidfd_send_signal(handle, signal.SIGKILL)
                    select.select([handle], [], [], TIMEOUT)

    @staticmethod
    def _kill(process):
        # Once it has been waited for, its id may belong to a stranger.
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        with process:
            process.kill()

    def copy(self, file, folder="bin"):
        """A copy in the sandbox, where an ordinary user can reach it."""
        (self.folder / folder).mkdir(exist_ok=True)
        # Were it open here, another thread's fork could keep it open, and exec would get ETXTBSY.
        subprocess.run(["cp", "--preserve=mode", file, self.folder / folder], check=True)
        return self.folder / folder / pathlib.Path(file).name

    def copy_products(self, folder):
        for name in PRODUCTS:
            self.copy(BUILD / name, folder)
        return self.folder / folder

    def write_defaults(self, service, flags, **options):
        """Writes the service's plist where rumprof looks for it."""
        path = self.home / ".config" / "rumprof" / f"{service}.plist"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(plistlib.dumps(flags, **options))
        return path

    def keeping_windows(self, env=None):
        """`env`, and what makes a rumprof that starts with it leave its windows for a replay."""
        folder = self.folder / KEPT_WINDOWS
        library = self.folder / "keeper" / "keep_windows.so"
        if not folder.exists():
            folder.mkdir()
            folder.chmod(0o777)
            self.copy(programs.build("keep_windows.c", "-shared", "-fPIC", name=library.name),
                      library.parent)
        env = env or {}
        libraries = ":".join(map(str, filter(None, [library, env.get("LD_PRELOAD")])))
        return env | {"LD_PRELOAD": libraries, "KEPT_WINDOWS": folder}

    def start(self, *command, env=None, **options):
        """In a session of its own, unless `options` say otherwise. None in `env` unsets."""
        if self._identity:
            command = [self.copy(word) if isinstance(word, pathlib.Path) and word.is_file()
                       and word.is_relative_to(BUILD) else word for word in command]
        variables = {k: str(v) for k, v in (self.env | (env or {})).items() if v is not None}
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                    "stderr": subprocess.PIPE, "cwd": self.folder, "start_new_session": True}
        if options.get("text", True):
            defaults |= {"encoding": "utf-8", "errors": "backslashreplace"}
        process = subprocess.Popen([str(word) for word in (*self._launcher, *command)],
                                   env=variables, **(defaults | self._identity | options))
        self._processes.append(process)
        return process

    def run(self, *command, input=None, timeout=TIMEOUT, **options):
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(*command, **options)
        output, errors = process.communicate(input, timeout)
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def rumprof(self, *arguments, **options):
        return self.run(self.cli, *arguments, **options)

    def profile(self, *command, options=(), cpu_time=True, status=0, env=None, **run_options):
        """Runs the command under `rumprof run -o profile.pprof`, and checks its exit status."""
        path = self.folder / "profile.pprof"
        path.unlink(missing_ok=True)
        result = self.rumprof("run", *["--cpu-time"] * cpu_time, "-o", path, *options, "--",
                              *command, env=self.keeping_windows(env), **run_options)
        assert result.returncode == status and path.exists(), result.stderr
        return pprof.read(path), result

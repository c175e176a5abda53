"""Has today's build store one of everything, as a user's would. Each step says what it leaves."""

import json
import plistlib
import shutil
import time

from support import programs, remote, sdk, service
from support.intake import Intake
from support.local_intake import LocalIntake
from support.programs import BUILD
from support.sandbox import wait_until

# So that no later build of these programs can lend its names to their windows.
OWN_ID = "-Wl,--build-id=uuid"
TAGS = {"RUMPROF_SERVICE": "shop", "RUMPROF_ENV": "prod", "RUMPROF_APP_VERSION": "2.4.0",
        "RUMPROF_INSTALL_ID": "install"}
RULES = {"version": 7, remote.HZ: 50, "profiling_operation_sample_rate": 12.5, "rules": [
    {"match": {"service": "shop", "app_version": ["2.3.0", "2.5.*"]}, remote.ENABLED: False},
    {"match": {"env": "prod"}, remote.ROLLOUT: 100}]}
EXPECTATION = {"scale_by_duration": False, "pprof-regex": ".", "stacks": [
    {"profile-type": "wall-time", "error-margin": 99, "stack-content": [
        {"regular_expression": ";descend;", "percent": 50,
         "labels": [{"key": "thread name", "values_regex": "^ren"}]}]},
    {"profile-type": "cpu-time", "value-matching-sum": 1, "stack-content": [
        {"regular_expression": ";spin$", "value": 1, "error_margin": 5}]}]}


class Writer:
    def __init__(self, sandbox, folder):
        self.sandbox, self.folder = sandbox, folder
        # Copies without debug information, so that no file names the checkout.
        self.script, self.deep, self.steps, *_ = copies = [sandbox.copy(path) for path in [
            sdk.script("-lrumprof", OWN_ID), programs.build("compat/deep.c", OWN_ID),
            programs.build("names/steps.c", OWN_ID), *BUILD.glob("librumprof*.so*")]]
        self.check(sandbox.run("strip", "--strip-debug", *copies))
        # Its fault puts a note in each window.
        faulty = sandbox.folder / "faulty.plist"
        faulty.write_bytes(plistlib.dumps({"profiling_window_seconds": "soon"}))
        self.env = TAGS | {"LD_LIBRARY_PATH": self.script.parent, "RUMPROF_DEFAULTS": faulty}

    @staticmethod
    def check(result):
        assert result.returncode == 0, result.stderr

    def rumprof(self, *arguments, **options):
        self.check(self.sandbox.rumprof(*arguments, **options))

    def app(self):
        return sdk.App(self.sandbox, self.script, env=self.env)

    def record(self, *command):
        preload = self.script.parent / self.sandbox.preload.name
        assert service.record(self.sandbox, *command, env=self.env | {
            "LD_PRELOAD": preload, "RUMPROF_CPU_TIME": "true"}).wait() == 0

    def run_deep(self):
        self.record(self.deep)

    def use_everything(self, app):
        app.session(sdk.PICKED).do("offset", -1_500_000_000).do("view", "home", "Home")
        app.do("label", "job", "caf\N{LATIN SMALL LETTER E WITH ACUTE}").do("begin", "pay", "Pay")
        app.work("compute_a", 30).do("view", "cart", "Cart").work("wait_a", 50).do("end", "pay")
        app.do("hang", "frozen", time.time_ns(), 5000).do("long_task", "slow", time.time_ns(), 70)
        return app.do("thread", "job", "brief", "compute_b", 30)

    def write_flags(self):
        """The defaults plist in both forms, and a signed document with its public key."""
        (self.folder / "binary.plist").write_bytes(
            plistlib.dumps({"another program's": [1, "two"]}, fmt=plistlib.FMT_BINARY))
        for name in "xml.plist", "binary.plist":
            self.rumprof("flags", "set", "--defaults", self.folder / name,
                         f"{remote.ENABLED}=false", f"{remote.CPU_TIME}=true",
                         f"{remote.ROLLOUT}=0.1", f"{remote.HZ}=997",
                         "profiling_continuous_sample_rate=42", "profiling_window_seconds=2.5",
                         "profiling_app_launch_sample_rate=100",
                         "profiling_operation_sample_rate=0")
        (self.folder / "flags.pub").write_text(remote.keygen(self.sandbox))
        (self.folder / "signed.plist").write_bytes(remote.sign(self.sandbox, RULES))
        shutil.copy(self.sandbox.folder / "rules.plist", self.folder)

    def write_history(self):
        """The counters and the state of a service that has had successes and failures."""
        for answer in 202, 400:
            self.run_deep()
            with Intake(then=answer) as intake:
                service.serve_once(self.sandbox, intake.url)
        with remote.FlagServer((self.folder / "signed.plist").read_bytes()) as server:
            self.check(service.serve_once(self.sandbox, None, "--spool-size", "100M",
                                          *server.options))
            server.document = b"no plist"
            service.serve_once(self.sandbox, None, *server.options)

    def write_entries(self):
        self.use_everything(self.app().enable(record_cpu_time=sdk.ON)).flush().work().exit()
        service.serve_once(self.sandbox, None)

    def write_batch(self):
        """What a service leaves that can write no entry."""
        self.run_deep()
        self.run_deep()
        self.sandbox.run("prlimit", "--fsize=0", self.sandbox.cli, "service", "--once", "--spool",
                         self.sandbox.spool)

    def write_windows(self):
        """Sealed ones with every kind of record, and one that a power cut has shortened."""
        self.run_deep()
        self.record(self.steps, "generate", "name", "compiled", "run-generated", "delete-map")
        self.app().enable(app_launch_sample_rate=100, continuous_sample_rate=sdk.NEVER).exit()
        app = self.app().work("compute_b", 30).enable(continuous_sample_rate=sdk.NEVER)
        app.do("launch_finished", "first-frame").exit()
        app = self.app().enable(application_id=sdk.APPLICATION)
        app.work("compute_a", 10).do("flag", remote.CPU_TIME, "true")
        self.use_everything(app).do("flag", remote.ENABLED, "false").flush()
        app.do("flag", remote.ENABLED, None).work("wait_b", 30).exit()

        app = self.app().enable(app_launch_sample_rate=100, record_cpu_time=sdk.ON).work()
        for _ in range(2):
            sizes = self.open_sizes()
            wait_until(lambda: self.open_sizes() > sizes)
        app.crash()
        (orphan,) = service.files(self.sandbox, "windows/*.open")
        orphan.write_bytes(orphan.read_bytes()[:-3])

    def open_sizes(self):
        return [path.stat().st_size for path in service.files(self.sandbox, "windows/*.open")]

    def write_pending(self):
        """The spool of a running app whose user has not answered yet."""
        app = self.app().enable(sdk.PENDING).work().flush()
        app.do("flag", remote.ENABLED, "false").flush()
        shutil.copytree(self.sandbox.spool, self.folder / "pending-spool")
        app.exit()

    def write_intake(self):
        """A database with each protocol, whose last upload is still in its log; and downloads."""
        first, *_, second = sorted(self.folder.glob("spool/outbox/*.entry"))
        (refused,) = self.folder.glob("spool/aside/*.entry")
        intake = LocalIntake(self.sandbox, "--keep-age", "5000w", "--keep-size", "2G")
        self.rumprof("send", "--endpoint", intake.endpoint, first, env=sdk.TOKEN)
        self.rumprof("send", "--endpoint", intake.ingest, "--protocol", "pyroscope", refused)
        (self.folder / "request.http").write_bytes(intake.fetch("uploads/1/request.http"))
        intake.stop()
        intake = LocalIntake(self.sandbox)
        self.rumprof("send", "--endpoint", intake.endpoint, second)
        intake.process.kill()
        intake.process.wait()
        shutil.copytree(self.sandbox.folder / "data", self.folder / "intake",
                        ignore=shutil.ignore_patterns("*-shm"))

    def write_profile(self):
        cli = self.sandbox.copy(self.sandbox.cli)
        self.sandbox.copy(BUILD / "signal-witness")
        self.check(self.sandbox.run(cli, "run", "--cpu-time", "-o", self.folder / "run.pprof", "--",
                                    self.deep, env=self.env))
        (self.folder / "expected_profile.json").write_text(json.dumps(EXPECTATION, indent=1) + "\n")


def store_everything(sandbox, folder):
    folder.mkdir()
    writer = Writer(sandbox, folder)
    writer.write_flags()
    writer.write_pending()
    shutil.rmtree(sandbox.spool)
    writer.write_history()
    writer.write_entries()
    writer.write_batch()
    writer.write_windows()
    shutil.copytree(sandbox.spool, folder / "spool")
    writer.write_intake()
    writer.write_profile()

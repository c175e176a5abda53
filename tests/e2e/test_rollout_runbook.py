"""Runs the commands of docs/guide/rollout.md, as typed, in one shell."""

import functools
import http.server
import json
import plistlib
import re
import subprocess
import threading
import time

import pytest

from support import pprof
from support.intake import Intake
from support.manual import pages
from support.sandbox import wait_until
from support.service import status

OFF = None
# tests/peers/test_monitoring.py has these blocks.
WITH_PEERS = ["alert:", "$INTAKE", "rumprof diff"]
# A part of each block, and then the cohort of an install that is in at 10%, but not at 1%.
STEPS = [("keygen", OFF), ("./shop", OFF), ("sample_rate 1\n", OFF), ("sample_rate 10\n", "wall"),
         ("sample_rate 100", "wall"), ("rollout 1\n", "control"), ("rollout 10\n", "cpu"),
         ("status", "cpu"), ("rollout 100", "cpu"), ("rollout 1\n", "control"),
         ("cpu_time false", "wall"), ("enabled false", OFF), ("enabled true", "wall"),
         ("flags set", OFF), ("flags unset", "wall"), ("keygen", "wall"), ("flags sign", "wall"),
         ("mv next.pub", "wall"), ("--check", "wall")]


@pytest.fixture
def web(sandbox):
    (sandbox.folder / "www").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler,
                                directory=sandbox.folder / "www")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def install_between_1_and_10_percent(sandbox):
    def installs_in(percent):
        sandbox.write_defaults("probe", {"profiling_continuous_sample_rate": percent})
        answers = json.loads(sandbox.rumprof(
            "flags", "rollout", "--service", "probe", "--json",
            *(f"web-{number}" for number in range(1000))).stdout)["ids"]
        return {each["id"] for each in answers
                if each["continuous"]["in"] and 1 <= each["position"] < 10}

    return min(installs_in(10) - installs_in(1))


def test_each_command_of_the_runbook_does_what_it_says(sandbox, web):
    blocks = [block.text for block in pages.blocks("docs/guide/rollout.md")
              if not any(words in block.text for words in WITH_PEERS)]
    assert len(blocks) == len(STEPS)
    (sandbox.folder / "shop").write_text("#!/bin/sh\nexec sleep 600\n")
    (sandbox.folder / "shop").chmod(0o755)
    log = sandbox.folder / "log"

    def type_in(number):
        shell.stdin.write(f"{blocks[number]}touch done-{number}\n")
        shell.stdin.flush()
        wait_until(lambda: (sandbox.folder / f"done-{number}").exists() or shell.poll() is not None)
        assert shell.returncode is None, log.read_text()

    def report():
        return status(sandbox, "--service", "shop")

    def is_at_rest():
        before = report()
        time.sleep(1)
        return not any(each["contents"]["open_windows"]["count"] for each in [before, report()])

    with Intake() as intake, log.open("w") as output:
        shell = sandbox.start("sh", "-e", stdin=subprocess.PIPE, stdout=output, stderr=output, env={
            "PATH": f"{sandbox.cli.parent}:{sandbox.env['PATH']}", "URL": web,
            "WWW": sandbox.folder / "www", "RUMPROF_ENDPOINT": intake.url, "RUMPROF_WINDOW": 0.2,
            "RUMPROF_FLAGS_INTERVAL": 0.2,
            "RUMPROF_INSTALL_ID": install_between_1_and_10_percent(sandbox)})
        unsampled = set()
        for number, (words, cohort) in enumerate(STEPS):
            assert words in blocks[number]
            type_in(number)
            if number == 0:
                continue
            typed_ns = time.time_ns()
            document = plistlib.loads((sandbox.folder / "www/flags.plist").read_bytes())
            version = document["version"]
            wait_until(lambda: report()["remote_flags"]["version"] == version)
            if cohort is OFF:
                wait_until(is_at_rest)
                unsampled |= set() if words == "flags set" else {str(version)}
                continue
            upload = wait_until(lambda: next((
                each for each in intake.accepted if each.start_ns > typed_ns
                and each.tags["profiling_flags_version"] == str(version)), None))
            assert upload.tags["profiling_cohort"] == cohort
            assert (pprof.CPU in upload.profile.types) == (cohort == "cpu")
    assert not unsampled & {each.tags["profiling_flags_version"] for each in intake.accepted}
    assert len({each.tags["runtime-id"] for each in intake.accepted}) == 1
    assert re.search(r"cohort +cpu", log.read_text()) and "Remote flags" in log.read_text()

"""librumprof-service in a host of its own, on windows that other processes left."""

import collections
import errno
import itertools
import random
import shutil
import time

import pytest

from support import programs
from support.certificates import self_signed_tls
from support.intake import STALL, Intake
from support.sandbox import wait_until

LIBRARY = programs.BUILD / "librumprof-service.so"


@pytest.fixture(scope="module")
def host():
    return programs.build("service_host.c", LIBRARY, f"-Wl,-rpath,{programs.BUILD}")


def record(sandbox, *command, window=60):
    variables = {"LD_PRELOAD": sandbox.preload, "RUMPROF_SPOOL": sandbox.spool,
                 "RUMPROF_WINDOW": window}
    return sandbox.start(*command, env=variables)


def settings(sandbox, intake):
    return {"RUMPROF_SPOOL": sandbox.spool, "RUMPROF_ENDPOINT": intake.url}


def serve(sandbox, host, intake, *words):
    result = sandbox.run(host, *words, env=settings(sandbox, intake))
    assert result.returncode == 0, result.stderr
    return int(result.stdout), result.stderr


def test_it_exports_three_versioned_functions(sandbox):
    listing = sandbox.run("nm", "-D", "--defined-only", LIBRARY).stdout
    assert {line.split()[2] for line in listing.splitlines() if " A " not in line} == {
        f"rumprof_service_{name}@@RUMPROF_SERVICE_1" for name in ["start", "flush", "stop"]}


@pytest.mark.parametrize("ending", ["flush", "stop", "exit"])
def test_a_timeout_keeps_the_data_for_the_next_service(sandbox, host, ending):
    record(sandbox, "sleep", "0.05").wait()
    with Intake(then=STALL) as intake:
        assert serve(sandbox, host, intake, ending, 300)[0] == -errno.ETIMEDOUT
        intake.then = 202
        assert serve(sandbox, host, intake, ending, 20000)[0] == 0
    assert len(intake.accepted) == 1 and len({request.key for request in intake.requests}) == 1


def test_a_killed_hosts_window_is_recovered_by_a_running_service(sandbox, host):
    with Intake() as intake:
        sandbox.start(sandbox.cli, "run", "--", "sleep", 30, env=settings(sandbox, intake))
        victim = record(sandbox, "sleep", 30, window=2)
        wait_until(lambda: intake.accepted)
        time.sleep(1)
        victim.kill()
        wait_until(lambda: len(intake.accepted) >= 2)
    assert [request.tags.get("recovered") for request in intake.accepted] == [None, "true"]


def test_a_service_killed_again_and_again_loses_and_doubles_nothing(sandbox, host):
    loop = "i=0; while [ $i -lt 300 ]; do /bin/true; i=$((i + 1)); done; exec sleep 1"
    record(sandbox, "sh", "-c", loop, window=0.1).wait()
    shutil.copytree(sandbox.spool, sandbox.folder / "copy")
    with Intake() as reference:
        sandbox.run(host, "stop", 30000,
                    env=settings(sandbox, reference) | {"RUMPROF_SPOOL": sandbox.folder / "copy"})
    chance, recorded = random.Random(1), set(sandbox.spool.glob("windows/*"))
    with Intake() as intake:
        # On a busy machine the first kills all come before any work, so the delays keep growing.
        for step in itertools.count():
            if step >= 60 and set(sandbox.spool.glob("windows/*")) != recorded:
                break
            assert step < 150, "no service got to work"
            services = [sandbox.start(host, "stop", 30000, env=settings(sandbox, intake))
                        for _ in range(2)]
            time.sleep(chance.uniform(0.005, 0.02 * 1.04**step))
            for service in services:
                service.kill()
                service.communicate()
        assert serve(sandbox, host, intake, "stop", 30000)[0] == 0

    def wall_by_thread(requests):
        once = {request.key: request.profile for request in requests}
        return sum((profile.by_label("wall-time", "thread id") for profile in once.values()),
                   collections.Counter())

    assert len(wall_by_thread(reference.accepted)) >= 300
    assert wall_by_thread(intake.accepted) == wall_by_thread(reference.accepted)
    assert list((sandbox.spool / "aside").iterdir()) == []


def test_https_sends_nothing_until_the_certificate_is_trusted(sandbox, host):
    tls = self_signed_tls(sandbox)
    record(sandbox, "sleep", "0.05").wait()
    with Intake(tls=tls) as intake:
        result, log = serve(sandbox, host, intake, "stop", 20000)
        assert result == -errno.ETIMEDOUT and "certificate" in log and not intake.requests
        assert serve(sandbox, host, intake, "stop", 20000, "ca.pem")[0] == 0
    assert len(intake.accepted) == 1

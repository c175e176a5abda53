"""The installed unit confines the service, and still lets it work. No test starts systemd."""

import os
import re

import pytest

from support import programs, remote
from support.installing import install
from support.intake import Intake
from support.programs import ROOT
from support.sandbox import NOBODY
from support.service import record

UNIT = (ROOT / "tools/systemd/rumprof@.service.in").read_text()


def settings(key):
    return re.findall(rf"^{key}=(.*)", UNIT, re.M)


def calls_in(sandbox, names):
    groups = [name for name in names if name.startswith("@")]
    listing = groups and sandbox.run("systemd-analyze", "syscall-filter", *groups).stdout
    return set(names) - set(groups) | (
        calls_in(sandbox, re.findall(r"^ +([@\w-]+)$", listing, re.M)) if groups else set())


def test_the_installed_unit_is_sound_and_little_exposed(sandbox):
    prefix = install(sandbox, sandbox.folder / "prefix")
    units = prefix / "lib/systemd/system"
    assert f'ExecStart="{prefix}/bin/rumprof" service' in (units / "rumprof@.service").read_text()
    path = {"SYSTEMD_UNIT_PATH": f"{units}:"}
    result = sandbox.run("systemd-analyze", "verify", "rumprof@shop.service", env=path)
    assert result.returncode == 0 and "rumprof" not in result.stderr, result.stderr
    result = sandbox.run("systemd-analyze", "security", "--offline=true", "rumprof@shop.service",
                         env=path)
    assert float(re.search(r"level for \S+ ([\d.]+)", result.stdout)[1]) <= 3, result.stdout


def test_the_filter_allows_all_that_a_service_calls(sandbox):
    allowed, denied = (calls_in(sandbox, each.lstrip("~").split())
                       for each in settings("SystemCallFilter"))
    record(sandbox, programs.build("spin.c"), 100).wait()
    remote.keygen(sandbox)
    with Intake() as intake, remote.FlagServer(remote.sign(sandbox, {"version": 1})) as server:
        result = sandbox.run("strace", "-fo", "trace", sandbox.cli, "service", "--once", "--spool",
                             sandbox.spool, "--endpoint", intake.url, *server.options,
                             "--metrics-file", "shop.prom")
    assert result.returncode == 0 and "spin" in intake.accepted[0].profile.functions()
    trace = (sandbox.folder / "trace").read_text()
    calls = set(re.findall(r"^\d+ +(\w+)\(", trace, re.M))
    assert "connect" in calls and calls - (allowed - denied) == set()
    assert set(re.findall(r"socket\((\w+)", trace)) <= set(
        settings("RestrictAddressFamilies")[0].split())
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", trace)


def test_roots_service_still_names_the_frames_of_another_users_private_program(sandbox):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    program = sandbox.copy(programs.build("spin.c"))
    record(sandbox, program, 100).wait()
    os.chown(program.parent, NOBODY, NOBODY)
    program.parent.chmod(0o700)
    kept = settings("CapabilityBoundingSet")[0].lower().replace("cap_", ",+").replace(" ", "")
    with Intake() as intake:
        result = sandbox.run("setpriv", f"--bounding-set=-all{kept}", sandbox.cli, "service",
                             "--once", "--spool", sandbox.spool, "--endpoint", intake.url)
    assert result.returncode == 0, result.stderr
    assert "spin" in intake.accepted[0].profile.functions()

"""What libcurl and glibc would do to a host of the service, if they were left to it."""

import subprocess

import pytest

from support import programs
from support.intake import Intake, dead_endpoint
from support.outbox import add_entry
from support.remote import FlagServer, keygen, sign
from support.service import record, serve_once


def host(way, *command):
    return [programs.build("service_corners.c"), programs.BUILD / "librumprof-service.so", way,
            *command]


def settings(sandbox, endpoint):
    return {"RUMPROF_SPOOL": sandbox.spool, "RUMPROF_ENDPOINT": endpoint}


def open_descriptors(sandbox):
    lines = (sandbox.folder / "inherited").read_text().splitlines()
    return [int(line.split()[1]) for line in lines if line.startswith("open")]


def test_a_program_that_the_host_starts_gets_no_descriptor_of_the_service(sandbox):
    add_entry(sandbox)
    with Intake() as intake:
        result = sandbox.run(*host("exec", programs.build("inheritance.c"), "inherited"),
                             env=settings(sandbox, intake.url))
    assert result.returncode == 0 and len(intake.accepted) == 1
    assert open_descriptors(sandbox) == [0, 1, 2]


def test_nor_does_the_command_of_a_run(sandbox):
    keygen(sandbox)
    with FlagServer(sign(sandbox, {})) as server, Intake() as intake:
        sandbox.profile(programs.build("inheritance.c"), "inherited",
                        options=["--endpoint", intake.url, *server.options])
    assert open_descriptors(sandbox) == [0, 1, 2]


def test_nor_does_it_get_those_of_a_name_lookup_in_progress(sandbox):
    keygen(sandbox)
    process = sandbox.start(
        sandbox.cli, "run", "--flags-url", "http://flags.invalid/", "--flags-key", "flags.pub",
        "--", "sh", "-c", 'read line; exec "$0" inherited', programs.build("inheritance.c"),
        env={"LD_PRELOAD": programs.build("stuck_resolver.c", "-shared", "-fPIC")},
        stdin=subprocess.PIPE)
    assert process.stderr.readline() == "stuck on flags.invalid\n"
    process.communicate("\n", 30)
    assert open_descriptors(sandbox) == [0, 1, 2]


@pytest.mark.parametrize("way", ["hang-in-log", "exit-in-log"])
@pytest.mark.parametrize("variable", ["RUMPROF_ENDPOINT", "RUMPROF_FLAGS_URL"])
def test_the_log_callback_cannot_stop_an_exit(sandbox, way, variable):
    add_entry(sandbox)
    keygen(sandbox)
    with dead_endpoint() as url:
        result = sandbox.run(*host(way), timeout=20, env={
            "RUMPROF_SPOOL": sandbox.spool, "RUMPROF_FLAGS_KEY": "flags.pub", variable: url})
    assert result.returncode == 3


def test_unloading_leaves_libcurl_to_a_name_lookup_in_progress(sandbox):
    add_entry(sandbox)
    resolver = {"LD_PRELOAD": programs.build("stuck_resolver.c", "-shared", "-fPIC")}
    process = sandbox.start(*host("unload"), stdin=subprocess.PIPE,
                            env=settings(sandbox, "http://intake.invalid/") | resolver)
    assert process.stderr.readline() == "stuck on intake.invalid\n"
    process.communicate("\n", 30)
    assert process.returncode == 0


def test_a_hosts_small_default_stack_is_not_the_services(sandbox):
    record(sandbox, programs.build("spin.c")).wait()
    with Intake() as intake:
        result = sandbox.run(*host("small-stacks"), env=settings(sandbox, intake.url))
    assert result.returncode == 0 and len(intake.accepted) == 1


def test_debuginfod_without_a_server_says_so(sandbox):
    _, result = sandbox.profile("true", options=["--debuginfod"])
    assert "DEBUGINFOD_URLS names none" in result.stderr


def in_bash(sandbox, words):
    return sandbox.run("bash", "-c", f'exec "$0" {words}', sandbox.cli)


def test_keys_from_descriptors_outlast_the_run_that_closes_those(sandbox):
    keygen(sandbox)
    with FlagServer(sign(sandbox, {})) as server, Intake(503) as intake:
        result = in_bash(sandbox, f"run --spool spool --endpoint {intake.url} --api-key-file "
                         f"<(echo key) --flags-url {server.url} --flags-interval 0.1 "
                         "--flags-key <(cat flags.pub) -- sleep 2")
        assert len(server.requests) >= 2
        assert serve_once(sandbox, intake.url, env={"DD_API_KEY": "key"}).returncode == 0
    assert result.returncode == 0 and "in use" not in result.stderr
    assert {request.headers["DD-API-KEY"] for request in intake.requests} == {"key"}


def test_a_ca_file_that_can_be_read_only_once_is_refused(sandbox):
    with dead_endpoint() as url:
        result = in_bash(sandbox, f"service --once --spool spool --endpoint {url} "
                         "--ca-file <(echo -----BEGIN CERTIFICATE-----)")
    assert result.returncode == 2 and "must be a regular file" in result.stderr

"""Which observer `rumprof run` starts, how long it lives, and whose settings it follows."""

import os
import pathlib
import re
import signal
import subprocess

import pytest

from support import pprof, programs
from support.attaching import has_ended, need_perf, observer_of, state
from support.intake import Intake
from support.pprof import CPU, WALL
from support.sandbox import FILTERED, Sandbox, wait_until
from support.service import files, in_namespaces, serve_once, status

STUB, PRELOAD = "librumprof-stub.so", "librumprof-preload.so"
INSIDE = ["--observer", "inside"]
SHOW = 'echo "$LD_PRELOAD"; echo "$RUMPROF_OBSERVER_ADDRESS"'


@pytest.fixture
def spin():
    return programs.build("spin.c")


def start(sandbox, *options, script="echo $$; read line", **popen_options):
    """rumprof, its observer's id, and the number that the script printed."""
    process = sandbox.start(sandbox.cli, "run", "--cpu-time", *options, "--", "sh", "-c", script,
                            stdin=subprocess.PIPE, **popen_options)
    printed = int(process.stdout.readline())
    return process, observer_of(process.pid), printed


def await_checkpoint(sandbox):
    (window,) = wait_until(lambda: files(sandbox, "windows/*.open"))
    size = wait_until(lambda: window.stat().st_size)
    wait_until(lambda: window.stat().st_size > size)


def served(sandbox, *options):
    with Intake() as intake:
        result = serve_once(sandbox, intake.url, *options)
    assert result.returncode == 0, result.stderr
    return intake.accepted


def what_is_loaded(output):
    libraries, address = output.splitlines()
    return [os.path.basename(path) for path in libraries.split(":") if path], address


@pytest.mark.parametrize("options, env, libraries", [
    ([], {}, [STUB]), (["--sampler", "timer"], {}, [STUB]), (["--sampler", "perf"], {}, []),
    (INSIDE, {}, [PRELOAD]), ([], {"RUMPROF_OBSERVER": "inside"}, [PRELOAD]),
    (["--observer=outside"], {"RUMPROF_OBSERVER": "inside"}, [STUB])], ids=str)
def test_each_choice_loads_its_library_and_gives_running_stacks(sandbox, spin, options, env,
                                                                libraries):
    if "perf" in options:
        need_perf(sandbox)
    profile, result = sandbox.profile("sh", "-c", f'{SHOW}; "$0" 200 >&2', spin, options=options,
                                      env=env)
    loaded, address = what_is_loaded(result.stdout)
    assert loaded == libraries and bool(address) == (libraries != [PRELOAD])
    assert profile.share(CPU, "spin") > 0.5, profile.describe(CPU)


def test_perf_refuses_to_start_where_it_is_not_allowed():
    with Sandbox(setting=FILTERED) as sandbox:
        result = sandbox.rumprof("run", "--sampler", "perf", "echo", "started")
        assert (result.returncode, result.stdout) == (125, "")
        assert re.search("--sampler perf is not allowed here.*seccomp", result.stderr)
        assert list(sandbox.tmp.iterdir()) == []


def test_where_no_observer_can_run_outside_it_runs_inside_unless_told_not_to(sandbox, spin):
    run = [*in_namespaces(sandbox, "--pid", "--fork"), sandbox.cli, "run", "-o", "p.pprof"]
    refused = sandbox.run(*run, "--observer", "outside", spin)
    assert (refused.returncode, refused.stdout) == (125, "") and "/proc is not" in refused.stderr
    result = sandbox.run(*run, spin, 200)
    assert result.stdout == "spun\n" and re.search("runs inside.*/proc is not", result.stderr)
    assert "spin" in pprof.read(sandbox.folder / "p.pprof").functions()


@pytest.mark.parametrize("outer, inner, library", [
    ([], [], STUB), ([], INSIDE, PRELOAD), (INSIDE, [], STUB)], ids=str)
def test_an_inner_run_takes_its_command_from_the_outer_one(sandbox, spin, outer, inner, library):
    script = f'echo "$RUMPROF_OBSERVER_ADDRESS" >outer; exec "$@" sh -c \'{SHOW}; {spin} 200 >&2\''
    profile, result = sandbox.profile("sh", "-c", script, "sh", sandbox.cli, "run", *inner,
                                      "--cpu-time", "-o", "inner.pprof", options=outer)
    loaded, address = what_is_loaded(result.stdout)
    assert loaded == [library] and address != (sandbox.folder / "outer").read_text().strip()
    assert pprof.read(sandbox.folder / "inner.pprof").share(CPU, "spin") > 0.5
    assert "spin" not in profile.label_values("process_name")


def test_a_daemon_stays_profiled_in_a_lasting_spool_and_the_observer_ends_with_it(sandbox, spin):
    os.mkfifo(sandbox.folder / "go")
    script = (f"(read line <go; exec {spin} 200) >/dev/null 2>&1 </dev/null & echo $!; read line")
    process, observer, daemon = start(sandbox, "--spool", sandbox.spool, "-o", "p.pprof",
                                      script=script)
    wait_until(lambda: len(files(sandbox, "windows/*.open")) == 2)
    assert "left 1 process running" in process.communicate("\n", 60)[1]
    assert not has_ended(observer)
    (sandbox.folder / "go").write_text("\n")
    wait_until(lambda: has_ended(daemon) and has_ended(observer))
    assert not files(sandbox, "windows/*.open")
    assert sum(each.profile.total(CPU, "spin") for each in served(sandbox)) > 100e6


def test_with_a_temporary_spool_the_observer_ends_with_the_run(sandbox):
    script = "exec 3<&0; (read line <&3) >/dev/null 2>&1 & echo $!; exec sleep 60"
    process, observer, daemon = start(sandbox, script=script)
    process.terminate()
    process.wait(60)
    wait_until(lambda: has_ended(observer))
    assert not has_ended(daemon) and list(sandbox.tmp.iterdir()) == []


@pytest.mark.parametrize("options", [[], ["--exec"]], ids=str)
def test_the_observer_holds_nothing_of_the_jobs_and_does_not_stop_with_it(sandbox, options):
    with open(sandbox.folder / "extra", "w") as extra:
        process, observer, pid = start(sandbox, *options, "--spool", sandbox.spool, "--window", 0.1,
                                       pass_fds=[extra.fileno()])
        numbers = 0, 1, 2, extra.fileno()
    os.killpg(process.pid, signal.SIGSTOP)
    wait_until(lambda: state(pid) == state(process.pid) == "T")
    sealed = set(files(sandbox, "windows/*.window"))
    wait_until(lambda: len(set(files(sandbox, "windows/*.window")) - sealed) > 1)
    os.kill(observer, signal.SIGSTOP)
    wait_until(lambda: state(observer) == "T")
    held = {os.readlink(fd) for fd in pathlib.Path(f"/proc/{observer}/fd").iterdir()}
    os.kill(observer, signal.SIGCONT)
    assert not held & {os.readlink(f"/proc/{pid}/fd/{number}") for number in numbers}


def test_sigterm_seals_the_windows_and_the_host_runs_on(sandbox):
    process, observer, _ = start(sandbox, "--exec", "--spool", sandbox.spool)
    await_checkpoint(sandbox)
    os.kill(observer, signal.SIGTERM)
    wait_until(lambda: has_ended(observer))
    assert [path.suffix for path in files(sandbox, "windows/*")] == [".window"]
    (request,) = served(sandbox)
    assert request.profile.total(WALL) > 0 and not request.profile.totals.get("recovered_windows")
    assert process.communicate("\n", 60) == ("", "") and process.returncode == 0


def test_when_the_observer_dies_the_summary_says_so_and_its_window_is_recovered(sandbox):
    process, observer, _ = start(sandbox, "--spool", sandbox.spool, "-o", "p.pprof",
                                 script="echo $$; read line; exit 3")
    await_checkpoint(sandbox)
    os.kill(observer, signal.SIGKILL)
    errors = process.communicate("\n", 60)[1]
    assert process.returncode == 3 and "The observer died" in errors and "running;" not in errors
    profile = pprof.read(sandbox.folder / "p.pprof")
    assert profile.total(WALL) > 0 and profile.totals["recovered_windows"] == 1


def test_a_service_that_starts_as_the_command_ends_gets_its_window(sandbox):
    with Intake() as intake:
        script = ('"$0" run --exec --spool spool true && '
                  '"$0" service --once --spool spool --endpoint "$1"')
        for count in range(1, 4):
            result = sandbox.run("sh", "-c", script, sandbox.cli, intake.url)
            assert result.returncode == 0 and len(intake.accepted) == count, result.stderr


def test_children_keep_their_own_service_and_spool_and_may_opt_out(sandbox, spin):
    script = """RUMPROF_SERVICE=own RUMPROF_TAGS=team:a "$0" 100
        RUMPROF_SERVICE=apart RUMPROF_SPOOL=spool "$0" 100
        DD_PROFILING_ENABLED=false RUMPROF_SERVICE=unwilling "$0" 100"""
    with Intake() as intake:
        sandbox.profile("sh", "-c", script, spin,
                        options=["--spool", "main", "--endpoint", intake.url])
    by_service = {each.tags["service"]: each for each in intake.accepted}
    assert by_service.keys() == {"sh", "own"} and by_service["own"].tags["team"] == "a"
    assert "spin" in by_service["own"].profile.functions()
    assert "spin" not in by_service["sh"].profile.label_values("process_name")
    assert status(sandbox)["contents"]["sealed_windows"]["count"] == 1
    (apart,) = served(sandbox)
    assert apart.tags["service"] == "apart" and "spin" in apart.profile.functions()

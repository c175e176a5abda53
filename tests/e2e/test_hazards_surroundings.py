"""A host may change its descriptors, locale, environment, namespaces, user and limits."""

import functools
import resource
import subprocess

import pytest

from support import hosts, pprof, programs
from support.hazards import (EVERY_HOST, INSIDE, INSIDE_AS_ROOT, SHORT_WINDOWS, Host,
                             assert_sampled, build, has_note, on, require_user_namespaces)
from support.sandbox import DOCKER, FILTERED, NOBODY, ROOT, USER

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
SMALL_LIMITS = {"fsize": 1, "nofile": 4, "sigpending": 0}


@pytest.mark.parametrize("scenario", ["close_from_3", "start_with_nothing_open"])
def test_the_hosts_files_are_untouched_and_profiling_goes_on(host, scenario):
    run = host.same(build("surroundings.c"), scenario, options=SHORT_WINDOWS)
    assert run.profile.totals["windows"] >= 2
    assert run.profile.totals["loss.windows_not_written"] == 0


def test_a_pipe_ends_when_the_host_closes_it(host):
    host.same(build("surroundings.c"), "see_end_of_file")


@functools.cache
def comma_locale():
    path = programs.BUILD / "programs" / "comma"
    if not (path / "LC_NUMERIC").exists():
        path.parent.mkdir(exist_ok=True)
        subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", path], check=True)
    return path / "LC_NUMERIC"


@pytest.mark.parametrize("source", ["option", "plist"])
def test_numbers_have_a_point_in_a_decimal_comma_locale(host, source):
    host.sandbox.copy(comma_locale(), "comma")
    if source == "plist":
        host.sandbox.write_defaults("surroundings", {"profiling_window_seconds": 0.1})
    run = host.same(build("surroundings.c"), "decimal_comma", env={"LOCPATH": "."},
                    options=SHORT_WINDOWS if source == "option" else [])
    assert run.stdout.startswith("0,5\n")
    assert run.profile.totals["windows"] >= 2 and not has_note(run, "window")


def test_the_environment_is_read_only_at_start(host):
    run = host.same(build("surroundings.c"), "change_environment", options=SHORT_WINDOWS)
    assert len(run.profile.where(lambda s: "work" in s.stack).label_values("process_id")) == 2


@on(*EVERY_HOST, *INSIDE_AS_ROOT)
@pytest.mark.parametrize("when", ["first", "after_fork"])
@pytest.mark.parametrize("call", ["user", "pid", "setns"])
def test_entering_a_namespace(host, call, when):
    require_user_namespaces(host.sandbox)
    holder = host.sandbox.start("unshare", "--user", "sh", "-c", "echo; exec cat",
                                stdin=subprocess.PIPE)
    holder.stdout.readline()
    command = build("namespaces.c"), "enter", call, when, holder.pid
    bare, run = host.bare(*command), host.profiled(*command)
    if ": done" not in bare.stdout:
        pytest.skip(f"this machine refuses {bare.stdout.splitlines()[0]}")
    assert_sampled(run)
    if host.is_wrapped or (call == "pid" and host.is_root):
        assert run.stdout == bare.stdout
    else:
        # The limit of linking: only a wrapper can take the sampler's thread out of the way.
        assert ": Invalid argument\n" in run.stdout


def test_sampling_goes_on_after_a_wrapper_gave_up_waiting_for_the_sampler(sandbox):
    run = Host(sandbox, hosts.PRELOADED).profiled(build("namespaces.c"),
                                                  "call_beside_a_stalled_sampler")
    if "was held: 0" in run.stdout:
        pytest.skip("this machine refuses ptrace")
    assert "unshare: Invalid argument\n" in run.stdout
    assert_sampled(run)


@on((hosts.OUTSIDE, ROOT), (hosts.OUTSIDE, DOCKER), (hosts.PRELOADED, ROOT))
def test_setpriv_drops_root(host):
    sandbox = host.sandbox
    sandbox.folder.chmod(0o755)
    sandbox.cli = sandbox.copy_products("products") / "rumprof"
    run = host.same(
        "setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups", "id", "-u", sampled=None)
    assert run.stdout == f"{NOBODY}\n"
    # From outside, a program that calls exec before its first tick gives its time to the next.
    program = "id" if host.mode == hosts.OUTSIDE else "setpriv"
    assert program in run.profile.label_values("process_name")


def assert_loss_is_told(run):
    """A window that could not be replaced runs long instead, and loses nothing."""
    assert run.profile.totals["loss.windows_not_written"] > 0 or has_note(run, "ran long")


@on(*EVERY_HOST, (hosts.UNWRAPPED, FILTERED))
@pytest.mark.parametrize("limit", SMALL_LIMITS)
def test_a_limit_that_is_lowered_for_a_while(host, limit):
    run = host.same(build("limits.c"), "lower_limit", getattr(resource, f"RLIMIT_{limit.upper()}"),
                    SMALL_LIMITS[limit], options=SHORT_WINDOWS)
    if limit == "sigpending" and not host.sandbox.allows_perf:
        assert run.profile.totals["loss.threads_without_timer"] > 0 and has_note(run, "ulimit -i")
    elif host.is_inside and limit != "sigpending":
        assert_loss_is_told(run)
    else:
        assert run.profile.totals["loss.windows_not_written"] == 0 and not has_note(run, "ran long")
        assert_sampled(run, "work_in_thread")


@pytest.mark.parametrize("limit", SMALL_LIMITS)
def test_a_limit_that_is_small_from_the_start(host, limit):
    run = host.same("prlimit", f"--{limit}={SMALL_LIMITS[limit]}", build("limits.c"), "just_work",
                    sampled=None)
    if run.profile or limit == "sigpending" or not host.is_inside:
        # With or without stacks, the 100 ms that the host burns are accounted for.
        assert run.profile.total(pprof.CPU) >= 90_000_000, run.profile.describe(pprof.CPU)
    else:
        assert "no profile" in run.stderr and "could not write" in run.stderr


@on((hosts.OUTSIDE, USER), (hosts.OUTSIDE, FILTERED), *INSIDE)  # root may write anyway
def test_a_spool_that_is_read_only_for_a_while(host):
    run = host.profiled(build("limits.c"), "forbid_writing", "spool/windows",
                        options=[*SHORT_WINDOWS, "--spool", "spool"])
    assert run.stdout == "finished\n"
    assert_sampled(run)
    assert_loss_is_told(run)


def on_own_disk(host, mount_options, *command, **options):
    """Runs the command with a file system of its own in the folder `disk`."""
    require_user_namespaces(host.sandbox)
    script = f'mkdir disk && mount -t tmpfs -o {mount_options} disk disk && exec "$@"'
    process = host.sandbox.start(*OWN_MOUNTS, "sh", "-c", script, "sh", *command, **options)
    return hosts.finish(host.sandbox, process)


def test_a_spool_that_is_full_for_a_while(host):
    run = on_own_disk(host, "size=256k", *hosts.rumprof_run(host.sandbox, host.mode),
                      *SHORT_WINDOWS, "--spool", "disk/spool",
                      "-o", hosts.output_path(host.sandbox), "--",
                      build("limits.c"), "fill_disk", "disk/ballast")
    assert run.stdout == "finished\n"
    assert_sampled(run)
    assert_loss_is_told(run)


@on(*INSIDE)
@pytest.mark.parametrize("mount_options, has_window", [("ro", False), ("rw", True)])
def test_a_spool_on_a_read_only_disk(host, mount_options, has_window):
    library = hosts.products(host.sandbox, host.mode) / host.sandbox.preload.name
    run = on_own_disk(host, mount_options, "sh", "-c",
                      'LD_PRELOAD="$1" "$2" just_work && find disk -type f -size +0', "sh",
                      library, build("limits.c"),
                      env={"RUMPROF_SPOOL": "disk/spool", "DD_PROFILING_ENABLED": "true"})
    assert run.stdout.startswith("finished\n") and run.stderr == ""
    assert ("disk/spool/windows/" in run.stdout) == has_window

"""The defaults plist, its layers and the kill switch, as a profiled process meets them."""

import plistlib

import pytest

from support import programs
from support.pprof import CPU, WALL

CPU_FLAG = "profiling_record_cpu_time"


def profile_spin(sandbox, *options, **run_options):
    return sandbox.profile(programs.build("spin.c"), 50, options=options, cpu_time=False,
                           **run_options)


@pytest.mark.parametrize("variables", [{}, {"RUMPROF_CPU_TIME": "0"}, {"RUMPROF_CPU_TIME": ""}])
def test_without_the_flag_there_is_no_cpu_time(sandbox, variables):
    profile, result = profile_spin(sandbox, env=variables)
    assert profile.types == [WALL] and "add --cpu-time" in result.stderr


@pytest.mark.parametrize("form", [plistlib.FMT_XML, plistlib.FMT_BINARY])
def test_the_flag_in_the_plist_alone_records_cpu_time(sandbox, form):
    sandbox.write_defaults("spin", {CPU_FLAG: True}, fmt=form)
    profile, _ = profile_spin(sandbox)
    assert profile.types == [WALL, CPU] and profile.total(CPU) > 40e6


def test_a_relative_plist_holds_for_children_in_other_folders(sandbox):
    (sandbox.folder / "flags.plist").write_bytes(plistlib.dumps({"profiling_sampling_hz": 50}))
    profile, _ = sandbox.profile("sh", "-c", "cd /; exec sleep 0.05",
                                 options=["--defaults", "flags.plist"])
    assert profile.period == 20_000_000 and profile.notes == []


def test_the_command_line_beats_the_environment_which_beats_the_plist(sandbox):
    sandbox.write_defaults("spin", {"profiling_sampling_hz": 50})
    variables = {"RUMPROF_HZ": 100}
    assert profile_spin(sandbox)[0].period == 20_000_000
    assert profile_spin(sandbox, env=variables)[0].period == 10_000_000
    assert profile_spin(sandbox, "--hz", "200", env=variables)[0].period == 5_000_000


def test_the_kill_switch_for_cpu_time_beats_the_command_line(sandbox):
    path = sandbox.write_defaults("spin", {CPU_FLAG: False})
    profile, result = profile_spin(sandbox, "--cpu-time")
    assert profile.types == [WALL]
    assert f"{CPU_FLAG} is false in {path}" in result.stderr


@pytest.mark.parametrize("in_plist, in_environment, cause, is_preloaded", [
    (False, "true", "is_profiling_enabled is false in", True),
    (True, "false", "DD_PROFILING_ENABLED is false", False),
    (False, "false", "DD_PROFILING_ENABLED is false", False),
])
def test_switched_off_the_command_is_preloaded_only_if_it_can_be_switched_on(
        sandbox, in_plist, in_environment, cause, is_preloaded):
    sandbox.write_defaults("sh", {"is_profiling_enabled": in_plist})
    result = sandbox.rumprof("run", "-o", "p.pprof", "sh", "-c", 'printf "$LD_PRELOAD"; exit 7',
                             env={"DD_PROFILING_ENABLED": in_environment})
    assert (result.returncode, bool(result.stdout)) == (7, is_preloaded)
    assert cause in result.stderr and "no profile" in result.stderr
    assert not (sandbox.folder / "p.pprof").exists()


def test_a_damaged_plist_is_named_once_and_left_alone(sandbox):
    path = sandbox.write_defaults("spin", {CPU_FLAG: True})
    damaged = path.read_bytes()[:-20]
    path.write_bytes(damaged)
    result = sandbox.rumprof("run", programs.build("spin.c"), 50)
    assert result.returncode == 0 and "no profile" in result.stderr and path.read_bytes() == damaged
    assert result.stderr.count(f"{path} is cut short; profiling stays off") == 1


def windows_in(spool):
    return list(spool.glob("windows/*.window"))


def test_a_bare_preload_profiles_children_under_one_service(sandbox):
    variables = {"LD_PRELOAD": sandbox.preload, "RUMPROF_SPOOL": "spool", "KEPT": "yes"}
    result = sandbox.run("bash", "-c", "cd /; printenv RUMPROF_SERVICE KEPT; true", env=variables)
    assert (result.stdout, result.stderr) == ("bash\nyes\n", "")
    contents = [window.read_bytes() for window in windows_in(sandbox.spool)]
    assert any(b"printenv" in window for window in contents)
    assert all(b"service:bash" in window for window in contents)


@pytest.mark.parametrize("variables, spool", [
    ({}, "home/.local/state/rumprof/a_b"),
    ({"XDG_STATE_HOME": "{}/xdg"}, "xdg/rumprof/a_b"),
    ({"XDG_STATE_HOME": "{}/xdg", "STATE_DIRECTORY": "{}/unit:/other"}, "unit/rumprof/a_b"),
    ({"HOME": ""}, "tmp/rumprof-*-a_b"),
    ({"HOME": "/dev/null"}, "tmp/rumprof-*-a_b"),
])
def test_the_default_spool(sandbox, variables, spool):
    variables = {name: value.format(sandbox.folder) for name, value in variables.items()}
    sandbox.run("sleep", "0.01",
                env={"LD_PRELOAD": sandbox.preload, "RUMPROF_SERVICE": "a/b", **variables})
    [found] = sandbox.folder.glob(spool)
    assert len(windows_in(found)) == 1 and found.stat().st_mode & 0o777 == 0o700


def test_the_kill_switch_holds_for_a_bare_preload(sandbox):
    sandbox.write_defaults("true", {"is_profiling_enabled": False})
    result = sandbox.run("true", env={"LD_PRELOAD": sandbox.preload, "DD_PROFILING_ENABLED": "true",
                                      "RUMPROF_SPOOL": sandbox.spool})
    assert (result.returncode, result.stderr) == (0, "") and not windows_in(sandbox.spool)


def test_numbers_are_read_with_a_point_under_a_decimal_comma_locale(sandbox):
    sandbox.run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./comma")
    sandbox.write_defaults("shop", {"profiling_window_seconds": 0.25})
    early = programs.build("early_locale.c", "-shared", "-fPIC")
    variables = {"LOCPATH": sandbox.folder, "LC_ALL": "comma"}
    profile, result = sandbox.profile(
        "sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:$0" exec sleep 1.5', early,
        options=["--service", "shop"], env=variables)
    assert result.stdout == "0,5\n"
    assert profile.notes == [] and profile.totals["windows"] >= 3

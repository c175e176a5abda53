"""The gate's own checks can fail: on skips, wrong shares, busy machines and mistyped names."""

import os
import pathlib
import random
import re
import shutil
import sys

import pytest

from support import quiet, skips
from support.programs import BUILD, ROOT
from support.shares import Shares


def run_pytest(sandbox, source, conftests=("conftest.py",), folder="e2e"):
    """Runs one file of tests in a copy of the tree that has this project's settings."""
    tests = sandbox.folder / "tests"
    (tests / folder).mkdir(parents=True)
    for name in conftests:
        shutil.copy(ROOT / "tests" / name, tests / name)
    (tests / "support").symlink_to(ROOT / "tests/support")
    shutil.copy(ROOT / "pytest.ini", sandbox.folder)
    (tests / folder / "test_trial.py").write_text(f"import pytest\n{source}\n")
    return sandbox.run(sys.executable, "-B", "-m", "pytest", tests, env={"TEST_BUILD": BUILD})


@pytest.mark.parametrize("source", [
    'def test(): pytest.skip("no reason")',
    '@pytest.mark.skip\ndef test(): pass',
    '@pytest.mark.xfail(reason="needs root")\ndef test(): assert False',
    'pytest.importorskip("no_such_module")',
    'def test(): pytest.skip("this machine refuses io_uring")',  # listed, but for other tests
])
def test_a_skip_that_is_not_listed_fails(sandbox, source):
    result = run_pytest(sandbox, source)
    assert result.returncode != 0 and "does not allow this skip" in result.stdout, result.stdout


def test_a_listed_skip_passes_and_is_shown(sandbox):
    result = run_pytest(sandbox, 'def test(): pytest.skip("needs root")')
    assert result.returncode == 0 and re.search("SKIPPED .* needs root", result.stdout)


@pytest.mark.parametrize("tests, reason", skips.read_list())
def test_each_listed_skip_is_still_needed(tests, reason):
    files = ROOT.glob("tests/**/*.py" if tests == "tests/*" else tests.partition("::")[0])
    assert any(f'"{reason}' in path.read_text() for path in files if path != pathlib.Path(__file__))


def test_a_mistyped_name_fails_make_test(sandbox):
    result = sandbox.run("make", "-C", ROOT, "-n", f"BUILD={BUILD}", "test-picked",
                         "PYTEST_FLAGS=-k no_test_has_this_name", "-o", "test-programs")
    (command,) = (line for line in result.stdout.splitlines() if "-m pytest" in line)
    result = sandbox.run("sh", "-c", f"{command} -n 0", cwd=ROOT)
    assert result.returncode == pytest.ExitCode.NO_TESTS_COLLECTED, result.stdout


def test_a_live_test_that_fails_keeps_its_windows_for_a_replay(sandbox):
    result = run_pytest(sandbox, """
from support import programs
def test_good(sandbox): sandbox.profile("true")
def test_bad(sandbox):
    sandbox.profile(programs.build("spin.c"), 100)
    assert False""")
    (kept,) = re.findall(r"^make replay WINDOWS=(.*)", result.stdout, re.M)
    assert list(sandbox.tmp.iterdir()) == [pathlib.Path(kept).parent]
    replayed = sandbox.run(sys.executable, "-B", "-m", "support.replay", kept, "replayed",
                           env={"PYTHONPATH": ROOT / "tests", "TEST_BUILD": BUILD})
    assert re.search(r"%.*\bspin\b", replayed.stdout), replayed.stderr


def judge(truth, found, seed):
    """Draws samples from `found` until the shares are decided."""
    chance, shares = random.Random(seed), Shares("wall time")
    while not shares.is_decided():
        drawn = chance.choices(list(found), found.values(), k=500)
        shares.add(truth, {name: drawn.count(name) for name in truth}, len(drawn))
    shares.check()


@pytest.mark.parametrize("truth, wrong", [
    ({"a": 50, "b": 50}, {"a": 55, "b": 45}),
    ({"a": 60, "b": 30, "c": 10}, {"a": 60, "b": 35, "c": 5}),
    ({"work": 1, "wait": 99}, {"work": 0, "wait": 100}),
], ids=["five points", "five points of a small share", "zero"])
def test_right_shares_pass_and_wrong_ones_fail(truth, wrong):
    for seed in range(200):
        judge(truth, truth, seed)
        with pytest.raises(AssertionError, match="wrong share"):
            judge(truth, wrong, seed)


def test_too_few_samples_do_not_pass():
    shares = Shares("wall time")
    shares.add({"a": 1, "b": 1}, {"a": 1, "b": 1}, 1000)
    assert not shares.is_decided()
    with pytest.raises(AssertionError):
        shares.check()


@pytest.mark.parametrize("idle_s, own_s, stolen_s, is_busy", [
    (10, 10, 0, False), (0, 10, 0, False), (9, 0.5, 0, False), (0, 6.7, 0, True), (0, 0.1, 0, True),
    (8, 10, 2, True)])
def test_ten_seconds_are_too_busy_without_a_core_to_spare(idle_s, own_s, stolen_s, is_busy):
    assert bool(quiet.complaint(quiet.Counters(10, idle_s, own_s, stolen_s))) == is_busy


@pytest.mark.parametrize("earlier, status", [("pass", os.EX_TEMPFAIL), ("assert False", 1)])
def test_a_machine_that_stays_busy_is_neither_a_pass_nor_a_wrong_share(sandbox, earlier, status):
    result = run_pytest(sandbox, f"""
import os, subprocess, time
from support import quiet
def test_earlier(): {earlier}
def test_beside_a_busy_loop():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    quiet.PAUSES_S = 0, 0, 0
    loop = subprocess.Popen(["timeout", "20", "sh", "-c", "while :; do :; done"])
    try:
        quiet.run(time.sleep, 0.3)
    finally:
        loop.terminate()
""", ["conftest.py", "accuracy/conftest.py"], "accuracy")
    assert result.returncode == status, result.stdout
    assert re.search("NOT JUDGED.* in 3 tries, other work left", result.stdout), result.stdout

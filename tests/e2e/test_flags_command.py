"""`rumprof flags list`, `get` and `rollout`, and the plists that people really save."""

import json
import math
import pathlib
import plistlib
import random
import re
import uuid

import pytest

from support import pprof, programs

DOCS = (pathlib.Path(__file__).parents[2] / "docs/reference/flags.md").read_text()
ENABLED = "is_profiling_enabled"
CPU_FLAG = "profiling_record_cpu_time"
ROLLOUT = "profiling_cpu_time_rollout"
RATE = "profiling_continuous_sample_rate"
HZ = "profiling_sampling_hz"
WINDOW = "profiling_window_seconds"
SESSION = "123e4567-e89b-42d3-a456-426614174000"  # at 4.2356 for CPU time, and 89.x for sampling


def flags(sandbox, *arguments, **options):
    return sandbox.rumprof("flags", *arguments, "--service", "shop", **options)


def read_json(sandbox, *arguments, **options):
    result = flags(sandbox, *arguments, "--json", **options)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def make_spool(sandbox):
    sandbox.run("true", env={"LD_PRELOAD": sandbox.preload, "RUMPROF_SERVICE": "shop"})
    return sandbox.home / ".local/state/rumprof/shop"


def test_the_docs_and_the_help_give_the_same_table(sandbox):
    text = sandbox.rumprof("flags", "--help").stdout
    in_help = re.findall(r"^  (\w+) +(.+) \(default (\S+)\)\n +(.+)$", text, re.M)
    in_docs = re.findall(r"^\| `(\w*profiling\w*)` \| (.+) \| (.+) \| (.+) \|$", DOCS, re.M)
    assert in_docs == in_help
    assert [row[0] for row in in_docs] == list(read_json(sandbox, "list")["flags"])


def test_list_names_each_layer_and_its_file(sandbox):
    spool = make_spool(sandbox)
    app, remote = spool / "app.plist", spool / "remote.plist"
    app.write_bytes(plistlib.dumps({RATE: 20, ROLLOUT: 1}))
    remote.write_bytes(plistlib.dumps({
        "version": 7, ROLLOUT: 10, CPU_FLAG: False,
        "rules": [{"match": {"env": "beta"}, ROLLOUT: 50}]}))
    defaults = sandbox.write_defaults("shop", {WINDOW: 0.5, HZ: 50, CPU_FLAG: True})
    listed = read_json(sandbox, "list", "--cpu-time", env={"RUMPROF_HZ": 20})
    seen = {key: [(each["value"], each["source"], each["origin"])
                  for each in [flag, *flag["overridden"]]] for key, flag in listed["flags"].items()}
    assert seen[ENABLED] == [(True, "built-in", None)]
    assert seen[RATE] == [(20, "application", str(app))]
    assert seen[ROLLOUT] == [(10, "remote", str(remote)), (1, "application", str(app))]
    assert seen[WINDOW] == [(0.5, "defaults", str(defaults))]
    assert seen[HZ] == [(20, "environment", "RUMPROF_HZ"), (50, "defaults", str(defaults))]
    assert seen[CPU_FLAG] == [(False, "remote", str(remote)), (True, "command-line", "--cpu-time"),
                              (True, "defaults", str(defaults))]
    assert [key for key, flag in listed["flags"].items() if flag["kill_switch"]] == [CPU_FLAG]
    assert listed["remote_version"] == 7

    text = sandbox.rumprof("flags", "list", "--spool", spool, env={"DD_SERVICE": "other"}).stdout
    rows = [" ".join(line.split()) for line in text.splitlines()]
    assert f"{CPU_FLAG} false remote {remote} (kill switch)" in rows
    assert f"overrides true defaults {defaults}" in rows and "service shop" in rows
    assert flags(sandbox, "get", ROLLOUT).stdout == "10\n"
    assert flags(sandbox, "get", ROLLOUT, "--env", "beta").stdout == "50\n"


def test_without_a_service_those_that_exist_are_named(sandbox):
    spool, plist = make_spool(sandbox), sandbox.write_defaults("till\x1b", {})
    services = json.loads(sandbox.rumprof("flags", "list", "--json").stdout)["services"]
    assert services["shop"] == {"defaults_file": None, "spool": str(spool)}
    assert services["till\x1b"] == {"defaults_file": str(plist), "spool": None}
    result = sandbox.rumprof("flags", "set", HZ, 5)
    assert result.returncode == 2 and "  shop\n" in result.stderr
    assert "  till\\x1b\n" in result.stderr and "\x1b" not in result.stderr


@pytest.mark.parametrize("arguments, message", [
    (["get", "profiling_record_cputime"], f"did you mean {CPU_FLAG}?"),
    (["unset", "sampling_hz"], f"did you mean {HZ}?"),
    (["set", "colour", "red"], "'colour' is not a flag"),
    (["set", CPU_FLAG, "true", HZ], f"{HZ} needs a value"),
    (["set", CPU_FLAG, "maybe"], f"{CPU_FLAG} must be true or false, not 'maybe'"),
    (["set", ROLLOUT, "-5"], f"{ROLLOUT} must be a number from 0 to 100, not '-5'"),
    (["set", ROLLOUT, "0,5"], "not '0,5'"),
    (["set", ROLLOUT, "nan"], "not 'nan'"),
    (["set", HZ, "10%"], "not '10%'"),
    (["rollout", "a", "--session-rate", "101"], "--session-rate must be"),
    (["frobnicate"], "unknown command 'flags frobnicate'"),
])
def test_wrong_usage_is_explained_and_writes_nothing(sandbox, arguments, message):
    result = flags(sandbox, *arguments)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr
    assert list(sandbox.home.iterdir()) == []


CLEAN = plistlib.dumps({CPU_FLAG: True, ROLLOUT: 12.5, WINDOW: 10.0}).decode()


def test_every_way_of_saving_gives_the_same_flags(sandbox):
    path = sandbox.write_defaults("shop", {})
    texts = [CLEAN, "\r\n\r\n" + CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"),
             CLEAN.replace("<true/>", "<!-- <false/> -->\n<true></true>"),
             CLEAN.replace("<real>10.0</real>", "<integer>010</integer>"),
             CLEAN.replace("<real>12.5</real>", "<string>12.5 %</string>"),
             *(CLEAN.replace("<true/>", f"<string>{word}</string>") for word in ["YES", "true", 1])]
    forms = [text.encode(code) for text in texts for code in ["utf-8", "utf-8-sig", "utf-16"]]
    forms.append(plistlib.dumps({CPU_FLAG: "YES", ROLLOUT: 12.5, WINDOW: 10},
                                fmt=plistlib.FMT_BINARY))
    for form in forms:
        path.write_bytes(form)
        listed = read_json(sandbox, "list")
        values = [listed["flags"][key]["value"] for key in (CPU_FLAG, ROLLOUT, WINDOW)]
        assert (values, listed["problems"]) == ([True, 12.5, 10], []), form


@pytest.mark.parametrize("right, wrong, message, status", [
    ("12.5", "12,5", f"{ROLLOUT} must be a number from 0 to 100, not '12,5'", 1),
    ("12.5", "100.5", f"{ROLLOUT} must be a number from 0 to 100, not '100.5'", 1),
    ("<real>12.5</real>", "<array/>", f"{ROLLOUT} must be a number from 0 to 100, not an array", 1),
    (ROLLOUT, "profilingCpuTimeRolout", f"did you mean {ROLLOUT}?", 1),
    ("<real>12.5</real>", "", f"the key '{ROLLOUT}' has no value at line 7", 1),
    ("<real>10.0</real>", "", f"the key '{WINDOW}' has no value", 1),
    ("<true/>", "true", "text stands outside any key or value at line 8", 1),
    ("</dict>", f"<key>{WINDOW}</key><real>5</real></dict>", f"{WINDOW} is there 2 times", 0),
])
def test_a_fault_is_named_with_its_file(sandbox, right, wrong, message, status):
    path = sandbox.write_defaults("shop", {})
    path.write_text(CLEAN.replace(right, wrong))
    result = flags(sandbox, "list")
    assert result.returncode == status and HZ in result.stdout
    [line] = result.stderr.splitlines()
    assert str(path) in line and message in line


def test_get_fails_only_for_the_flag_that_is_wrong(sandbox):
    sandbox.write_defaults("shop", {CPU_FLAG: True, HZ: 0})
    results = [flags(sandbox, "get", key) for key in (CPU_FLAG, HZ)]
    assert [(each.returncode, each.stdout) for each in results] == [(0, "true\n"), (1, "101\n")]


def is_within_three_deviations(count, of, percent):
    share = percent / 100
    return abs(count - of * share) <= 3 * math.sqrt(of * share * (1 - share))


def test_shares_of_100_000_ids_are_right_nested_and_the_same_among_the_profiled(sandbox):
    generator = random.Random(6)
    ids = [str(uuid.UUID(int=generator.getrandbits(128), version=4)) for _ in range(100_000)]
    narrower = set()
    for percent in 1, 10, 50:
        assert flags(sandbox, "set", CPU_FLAG, "true", ROLLOUT, percent, RATE, 5).returncode == 0
        result = flags(sandbox, "rollout", "-", input="\n".join(ids))
        rows = [line.split() for line in result.stdout.splitlines()[1:]]
        assert [row[-1] for row in rows] == ids
        chosen = {row[-1] for row in rows if row[0] == "in"}
        profiled = {row[-1] for row in rows if row[1] == "in"}
        assert is_within_three_deviations(len(chosen), len(ids), percent)
        assert is_within_three_deviations(len(profiled), len(ids), 5)
        assert is_within_three_deviations(len(chosen & profiled), len(profiled), percent)
        assert narrower < chosen and f"{len(chosen)} in for CPU time" in result.stderr
        narrower = chosen


def test_the_documented_hash_is_the_real_one(sandbox):
    documented = {}
    exec(re.search(r"```python\n(.*?)```", DOCS, re.S)[1], documented)
    ids = [SESSION, "Web-1", "büro/shop", *(f"till-{number}" for number in range(200))]
    answers = read_json(sandbox, "rollout", *ids)["ids"]
    assert [each["position"] for each in answers] == [documented["position"](id) for id in ids]


def test_a_list_of_ids_may_come_from_windows(sandbox):
    text = f"\ufeff{SESSION.upper()}\r\n\r\n web-1 \r\n"
    answers = read_json(sandbox, "rollout", "-", input=text)["ids"]
    assert [(each["kind"], each["position"]) for each in answers] == [
        ("session", 4.2356), ("install", 96.4443)]
    result = flags(sandbox, "rollout", "-", input=text.encode("utf-16-le"), text=False)
    assert (result.returncode, result.stdout) == (1, b"") and b"UTF-8" in result.stderr


def test_rollout_says_why(sandbox):
    def answer(*options):
        return flags(sandbox, "rollout", SESSION, *options).stdout

    assert f"out: {CPU_FLAG} is false (built-in)" in answer()
    path = sandbox.write_defaults("shop", {ROLLOUT: 4, RATE: 95})
    assert f"out: {ROLLOUT} is 4 (defaults: {path}); this id is in any rollout above 4.2356\n" in (
        answer("--cpu-time"))
    assert f"in: {RATE} is 95" in answer()
    assert f"out: {RATE} is 95" in answer("--session-rate", 90)
    sandbox.write_defaults("shop", {CPU_FLAG: True})
    assert f"out: {RATE} is 5 (built-in)" in answer("--application-id", SESSION)
    assert "only during a session" in answer("--application-id", SESSION, "--installs")
    sandbox.write_defaults("shop", {ENABLED: False})
    assert f"out: {ENABLED} is false (the kill switch in defaults: {path})" in answer()


@pytest.mark.parametrize("option, ids", [
    ("--install-id", [f"web-{number}" for number in range(8)]),
    ("--session-id", [str(uuid.uuid5(uuid.NAMESPACE_OID, str(number))) for number in range(8)]),
])
def test_rollout_predicts_what_a_program_does(sandbox, option, ids):
    flags(sandbox, "set", CPU_FLAG, "true", ROLLOUT, 50, RATE, 70)
    outcomes = set()
    for identity in [[], *([option, id] for id in ids)]:
        [answer] = read_json(sandbox, "rollout", *identity)["ids"]
        predicted = answer["cohort"] if answer["continuous"]["in"] else None
        output = sandbox.folder / f"{len(identity) and identity[1]}.pprof"
        assert sandbox.rumprof("run", "--service", "shop", *identity, "-o", output,
                               programs.build("spin.c"), 20).returncode == 0
        profile = pprof.read(output) if output.exists() else None
        assert (profile and ("cpu" if pprof.CPU in profile.types else "control")) == predicted
        outcomes.add(predicted)
    assert outcomes == {"cpu", "control", None}

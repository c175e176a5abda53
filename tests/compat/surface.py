"""Lists today's public names, one a line, from the built product where it can tell them."""

import json
import re

from compat import abi
from compat.history import RELEASES
from support import remote, sdk
from support.intake import Intake
from support.local_intake import LocalIntake
from support.programs import BUILD, ROOT

PRODUCT = ["base", "exporter", "flags", "proto", "sampler", "sdk", "service", "spool", "tools",
           "transport"]
# By which `rumprof run` talks to its own library.
PRIVATE_VARIABLES = {"RUMPROF_RUN_ID", "RUMPROF_RUN_CONFIG_HOME", "RUMPROF_OBSERVER_ADDRESS"}


def in_source(pattern, *folders):
    paths = (path for folder in folders or PRODUCT for path in (ROOT / folder).rglob("*.[ch]"))
    return [found for path in sorted(paths)
            for found in re.findall(pattern, path.read_text(), re.M)]


def table(name):
    """The text of a table of X macros."""
    (text,) = in_source(rf"^#define {name}\(X\)((?:.*\\\n)*.*)")
    return text


def commands(sandbox, *words):
    text = sandbox.rumprof(*words, "--help").stdout
    name = " ".join(["rumprof", *words])
    yield f"command {name}"
    options = re.findall(r"^  (?:(-\w), )?(--[\w-]+)( \S+)? (.*)(?:\n +\[(.*)\])?$",
                         text.partition("\nOptions")[2], re.M)
    assert sum(bool(each[-1]) for each in options) == len(re.findall(r"^ +\[RUMPROF_", text, re.M))
    for letter, option, argument, explanation, variables in options:
        yield f"option {name} {option}{' VALUE' * bool(argument)}"
        yield from [f"option {name} {letter}"] * bool(letter)
        yield from (f"variable {each} sets {option}" for each in variables.split(", ") if each)
        yield from (f"default {option} {value}"
                    for value in re.findall(r"\(default (\w+)\)", explanation))
    for key, takes in re.findall(r"^  (\w*profiling\w+) +(.*)", text, re.M):
        yield f"flag {key} {takes}"
    if "COMMAND [OPTIONS]" in text:
        for word in re.findall(r"^  ([a-z]+) +\w", text, re.M):
            yield from commands(sandbox, *words, word)


def libraries(sandbox):
    for library in abi.LIBRARIES:
        listing = sandbox.run("nm", "-Dj", "--defined-only", BUILD / f"{library}.so").stdout
        yield from (f"function {name}" for name in listing.split()
                    if "@" in name and "PRIVATE" not in name)
    header = ROOT / "sdk/include/rumprof_service.h"
    text = sandbox.run("gcc", "-E", "-dD", header).stdout
    names = set(re.findall(r"^#define (RUMPROF_\w+) +\S", text, re.M))
    names |= set(re.findall(r"\bRUMPROF_\w+", re.sub(r"(?m)^#.*", "", text)))
    prints = "".join(f'printf("constant {name} %g\\n", (double){name});' for name in names)
    source = f'#include <stdio.h>\n#include "{header}"\nint main(void) {{ {prints} }}'
    assert sandbox.run("gcc", "-xc", "-", "-o", "constants", input=source).returncode == 0
    yield from sandbox.run("./constants").stdout.splitlines()


def members(name, value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{name}.{key}"
            yield from members(f"{name}.{key}", item)
    for item in value if isinstance(value, list) else ():
        yield from members(f"{name}[]", item)


def outputs(sandbox):
    """Of the first release's files and a fixture, which leave no part of an output empty."""
    stored = RELEASES[0] / "stored"
    sandbox.run("cp", "-r", "--no-preserve=mode", stored / "spool", sandbox.spool, umask=0o077)
    sandbox.write_defaults("shop", {remote.HZ: 10})
    sandbox.rumprof("fixtures", "fixtures")
    for name, *arguments in [
        ("status", "--spool", "spool"), ("status",), ("flags list", "--spool", "spool"),
        ("flags list",), ("flags get", remote.HZ, "--service", "shop"),
        ("flags rollout", "install", "--service", "shop"),
        ("why", "fixtures/wall-and-cpu"),
        ("top", "fixtures/wall-and-cpu", "--callers", "poll"),
        ("diff", "fixtures/wall-and-cpu", "fixtures/launch", "--per", "run", "--fail-above", 5),
        ("validate", stored / "run.pprof", "--expect", stored / "expected_profile.json"),
    ]:
        value = json.loads(sandbox.rumprof(*name.split(), *arguments, "--json").stdout)
        yield from (re.sub(r"\.flags\.\w+", ".flags.KEY", line)
                    for line in members(f"json {name} ", value))


def intake(sandbox):
    server = LocalIntake(sandbox)
    yield from members("json receipt ", server.add(samples=[{"view": "cart", "cpu": 10**10}]))
    api = in_source(r'\{RP_INTAKE_API_PATH "(.+?)",', "tools/intake")
    for route in "/", *(f"/api/v1/{route}" for route in api):
        status, answer = server.ask(route.replace("#", "1").replace("*", "event"))
        assert status == 200, (route, answer)
        yield f"route GET {route}"
        if re.search("(s|#)$", route):
            yield from members(f"json {route} ", json.loads(answer))
    for route in set(in_source(r'"(/[a-z][\w/.]*\w)"', "tools/intake")):
        if server.post(b"", path=route)[0] != 404:
            yield f"route POST {route}"
    for name in in_source(r'^    \{"(\w+)", (?:parse_|json_string)', "tools/intake"):
        yield f"query {name}"


def profiles(sandbox):
    with Intake() as server:
        profile, _ = sandbox.profile("true", options=[
            "--endpoint", server.url, "--application-id", sdk.APPLICATION, "--session-id",
            sdk.PICKED], env=sdk.TOKEN)
        (request,) = server.accepted
    yield from (f"tag {key}" for key in request.tags if key not in ("recovered", "remote_symbols"))
    yield from (f"comment #total.{name}" for name in profile.totals if name != "outside_cpu_ns")
    yield from (f"{kind.lower()} {name}" for kind, name in in_source(
        r'^#define RP_(LABEL|COMMENT)_\w+ "(.+?)"'))
    frames = in_source(r'^#define \w+(?<!_PATH) "(\[[a-z :]+\])"')
    yield from (f"frame {name}" for name in frames)


def tables():
    """With each name's number, where files hold that."""
    for kind, name, first in [("marker", "RP_MARKERS", 1), ("loss", "RP_LOSSES", 0),
                              ("counter", "RP_COUNTERS", 0)]:
        for number, text in enumerate(re.findall(r'X\(\w+, "(.+?)"', table(name)), first):
            yield f"{kind} {number} {text}"
    for number, name in re.findall(r"X\((\d+), (\w+),", table("RP_RECORDS")):
        yield f"record {number} {name}"
    for name in re.findall(r'X\(\w+, "(.+?)"', table("RP_SAMPLE_TYPES")):
        yield f"type {name}"
    for rule, severity in re.findall(r'X\(\w+, "(.+?)", (\w+)', table("RP_RULES")):
        yield f"rule {rule} {severity.lower()}"
    for name in in_source(r'^    \{"(rumprof_\w+)", "', "tools/cli/status"):
        yield f"metric {name}"
    for name, status in in_source(r"^ +RP_EXIT_(\w+) = (\d+)"):
        yield f"exit {status} {name.lower()}"
    for name in set(in_source(r'"((?:RUMPROF|DD)_[A-Z_]*[A-Z])"')) - PRIVATE_VARIABLES:
        yield f"variable {name}"


def list_today(sandbox):
    lines = {*commands(sandbox), *libraries(sandbox), *outputs(sandbox), *intake(sandbox),
             *profiles(sandbox), *tables()}
    return {line for line in lines if ".figures." not in line}


def read_list(path):
    return {line for line in path.read_text().splitlines() if line and not line.startswith("#")}

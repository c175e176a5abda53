"""Leaves windows in a spool, serves it, and reads its status.

    record(sandbox, "true").wait()                      # a preloaded host, with no service
    result = serve_once(sandbox, intake.url)
    status(sandbox)["losses"]["spool"]
"""

import json
import re

import pytest

OWN_NAMESPACES = ["unshare", "--map-root-user", "--mount"]


def record(sandbox, *command, env=None):
    variables = {"LD_PRELOAD": sandbox.preload, "RUMPROF_SPOOL": sandbox.spool}
    return sandbox.start(*command, env=variables | (env or {}))


def start_service(sandbox, endpoint, *options, **popen_options):
    return sandbox.start(sandbox.cli, "service", "--spool", sandbox.spool,
                         *["--endpoint", endpoint] * bool(endpoint), *options, **popen_options)


def serve_once(sandbox, endpoint, *options, env=None, **run_options):
    return sandbox.rumprof("service", "--once", "--spool", sandbox.spool,
                           *["--endpoint", endpoint] * bool(endpoint), *options,
                           env=sandbox.keeping_windows(env), **run_options)


def status(sandbox, *options, **run_options):
    result = sandbox.rumprof("status", "--json", *(options or ["--spool", sandbox.spool]),
                             **run_options)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def parse_metrics(text):
    """By the name without its prefix, and the value of any label but the spool."""
    rows = re.findall(r'^rumprof_(\w+)\{spool=".*?"(?:,\w+="(\w+)")?\} (.*)', text, re.M)
    return {(name, label) if label else (name,): float(value) for name, label, value in rows}


def metrics(sandbox):
    result = sandbox.rumprof("status", "--prometheus", "--spool", sandbox.spool)
    assert (result.returncode, result.stderr) == (0, "")
    return parse_metrics(result.stdout)


def spool_losses(sandbox):
    return {name: count for name, count in status(sandbox)["losses"]["spool"].items() if count}


def files(sandbox, pattern):
    return sorted(sandbox.spool.glob(pattern))


def in_namespaces(sandbox, *options):
    """The start of a command that runs as root of its own mounts."""
    result = sandbox.run(*OWN_NAMESPACES, *options, "true")
    if result.returncode != 0:
        pytest.skip(f"needs user namespaces: {result.stderr.strip()}")
    return [*OWN_NAMESPACES, *options]

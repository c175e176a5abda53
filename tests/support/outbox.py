"""Puts entries in a sandbox's outbox, by docs/reference/formats.md, and has them sent."""

import gzip
import hashlib
import json
import struct
import time

from support import pprof


def make_profile(stacks=1, repeats=1, name_size=0, start_ns=None, labels=None):
    """Sample N of each repeat has a function of its own, N + 1 ns of wall time and 1 of CPU.

    `labels` is a dict, or a function that gives one for N.
    """
    message = pprof.message_class()(time_nanos=start_ns or time.time_ns(), duration_nanos=10**9)
    strings = {"": 0}

    def string(text):
        return strings.setdefault(text, len(strings))

    for kind in pprof.WALL, pprof.CPU:
        message.sample_type.add(type=string(kind), unit=string("nanoseconds"))
    message.period_type.CopyFrom(message.sample_type[0])
    message.default_sample_type = string(pprof.WALL)
    for number in range(1, stacks + 1):
        message.function.add(id=number, name=string(f"f{number}".ljust(name_size, "x")))
        message.location.add(id=number).line.add(function_id=number)
        for repeat in range(1, repeats + 1):
            sample = message.sample.add(location_id=[number], value=[number, 1])
            sample.label.add(key=string("end_timestamp_ns"), num=repeat)
            for key, value in (labels(number - 1) if callable(labels) else labels or {}).items():
                sample.label.add(key=string(key), str=string(value))
    message.string_table.extend(text.encode() for text in strings)
    return gzip.compress(message.SerializeToString(), 1)


def add_entry(sandbox, profile=b"PPROF", tags=("service:shop",), start_ns=None, **more):
    """Returns its idempotency key."""
    start_ns = start_ns or time.time_ns()
    key = hashlib.sha256(str(start_ns).encode()).digest()
    event = json.dumps({"start_ns": start_ns, "end_ns": start_ns + 10**9, "tags": list(tags)}
                       | more)
    data = b"RPOUTBOX" + struct.pack("<I", 1)
    for kind, section in enumerate([key, event.encode(), profile], 1):
        data += struct.pack("<II", kind, len(section)) + section
    for folder in sandbox.spool, sandbox.spool / "outbox":
        folder.mkdir(mode=0o700, exist_ok=True)
    (folder / f"{start_ns:019}-{key.hex()}.entry").write_bytes(data + hashlib.sha256(data).digest())
    return key.hex()


def waiting(sandbox, folder="outbox"):
    return sorted((sandbox.spool / folder).glob("*"))


def upload_state(sandbox):
    path = sandbox.spool / "uploads.json"
    return json.loads(path.read_text()) if path.exists() else {}


def service(sandbox, endpoint, *options):
    """The command, for sandbox.start."""
    return [sandbox.cli, "service", "--spool", sandbox.spool, "--endpoint", endpoint, *options]


def drain(sandbox, endpoint, *options, status=0, **more):
    """Runs `rumprof service --once` with a short back-off, and returns what it said."""
    result = sandbox.run(*service(sandbox, endpoint, "--once", "--retry-delay", "0.01", *options),
                         **more)
    assert result.returncode == status, result.stderr
    return result.stderr


def assert_no_trace(secret, sandbox, said):
    assert secret not in said
    stored = [path for path in sandbox.spool.rglob("*") if path.is_file()]
    assert stored and not [path for path in stored if secret.encode() in path.read_bytes()]

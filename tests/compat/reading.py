"""Opens a release's stored files through today's commands, and returns all that they show.

Each reading gives JSON, less what depends on the machine or the moment and not on the files.
"""

import dataclasses
import fcntl
import hashlib
import json
import shutil
import time

from support import pprof, programs, remote, sdk, service
from support.intake import Intake
from support.local_intake import LocalIntake

READINGS = {}
# Tags that the sender adds.
OWN_VERSIONS = ("profiler_version:", "sdk_version:")


def reading(function):
    READINGS[function.__name__] = function
    return function


def read(name, sandbox, stored):
    """On a copy, and a minute after the files were made, so that the age limit drops none."""
    shutil.copytree(stored, sandbox.folder, dirs_exist_ok=True)
    for folder in sandbox.folder, *sandbox.folder.glob("*spool/**/"):
        folder.chmod(0o700)
    made_s = pprof.read(stored / "run.pprof").end_ns // 10**9
    sandbox.env |= {"LD_PRELOAD": programs.build("compat/clock.c", "-shared", "-fPIC"),
                    "CLOCK_SHIFT_SECONDS": made_s + 60 - int(time.time())}
    return json.loads(json.dumps(READINGS[name](sandbox)).replace(str(sandbox.folder), "HERE"))


def without(value, *keys):
    if isinstance(value, dict):
        return {key: without(item, *keys) for key, item in value.items() if key not in keys}
    return [without(item, *keys) for item in value] if isinstance(value, list) else value


def describe_frame(frame):
    """The system's own files give names on some machines only."""
    if frame.mapping and "/rumprof-test-" not in frame.mapping.file:
        return hex(frame.address)
    return f"{frame.name}@{frame.address:x}"


def lasting_labels(sample):
    """The kind of a futex wait comes from the names of libc's frames."""
    if sample.labels.get("rumprof.wait") not in ("lock", "condition", "other"):
        return sample.labels
    return without(sample.labels, "rumprof.wait", "rumprof.holder", "rumprof.raw_wait",
                   "rumprof.raw_holder")


def describe_profile(profile, is_named_here=False):
    mappings = [mapping[:5] for mapping in profile.mappings]
    return dataclasses.asdict(dataclasses.replace(profile, samples=[])) | {
        "mappings": [" ".join(map(str, mapping)) for mapping in mappings],
        "comments": {comment: True for comment in profile.comments if not (
            is_named_here and comment.startswith("note=") and any(
                mapping.file in comment for mapping in profile.mappings))},
        "samples": [{"values": sample.values, "labels": lasting_labels(sample), "stack": " ".join(
            describe_frame(frame) for frame in sample.frames if not frame.inlined)}
            for sample in profile.samples]}


def describe_request(request):
    tags = request.event["tags_profiler"].split(",")
    return {"key": request.key, "event": without(request.event, "tags_profiler"),
            "tags": {tag: True for tag in tags if not tag.startswith(OWN_VERSIONS)},
            "rum_events": json.loads(request.parts.get("rum-mobile-events.json", "null")),
            "profile": describe_profile(request.profile, is_named_here=True)}


def output_of(sandbox, *arguments, status=0):
    result = sandbox.rumprof(*arguments, "--json")
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def lasting_status(sandbox):
    status = service.status(sandbox)
    del status["time"], status["machine"], status["rumprof_version"]
    return without(status, "stored", "oldest_age_seconds", "overdue")


def deliveries(sandbox):
    with Intake() as intake:
        result = service.serve_once(sandbox, intake.url, env=sdk.TOKEN)
        assert result.returncode == 0, result.stderr
        return [describe_request(request) for request in intake.accepted]


@reading
def spool(sandbox):
    before = lasting_status(sandbox)
    for entry in service.files(sandbox, "aside/*.entry"):
        entry.rename(sandbox.spool / "outbox" / entry.name)
    uploads = deliveries(sandbox)
    after = without(service.status(sandbox), "last_counted")
    return {"status": before, "uploads": uploads, "left": sdk.recordings(sandbox),
            "then": {key: after[key] for key in ("losses", "counters", "counted_since")}
            | {"uploaded": after["uploads"]["uploaded"]}}


@reading
def pending_windows(sandbox):
    shutil.rmtree(sandbox.spool)
    (sandbox.folder / "pending-spool").rename(sandbox.spool)
    (sandbox.spool / "windows").mkdir(0o700, exist_ok=True)
    # What follows is the part of the release's app, which is still running.
    (lock,) = service.files(sandbox, "pending/*.lock")
    with lock.open() as held, Intake() as intake:
        fcntl.lockf(held, fcntl.LOCK_SH)
        service.serve_once(sandbox, intake.url)
        status = service.status(sandbox)
        waiting = {"sent": len(intake.requests), "consent": status["app"]["consent"],
                   "kept": status["contents"]["pending_windows"]["count"]}
        for window in service.files(sandbox, "pending/*.window"):
            window.rename(sandbox.spool / "windows" / window.name)
        (sandbox.spool / "consent").write_text("granted\n")
    return {"while pending": waiting, "once granted": deliveries(sandbox)}


@reading
def next_launch(sandbox):
    status = sdk.App(sandbox, env={"RUMPROF_SERVICE": "shop", "RUMPROF_ENV": "prod"}).status
    return without(status, "windows_sealed")


@reading
def defaults(sandbox):
    found = {}
    for name in "xml.plist", "binary.plist":
        found[name] = output_of(sandbox, "flags", "list", "--defaults", name)
        assert sandbox.rumprof("flags", "unset", remote.ENABLED, "--defaults", name).returncode == 0
        found[f"{name}, edited"] = output_of(sandbox, "flags", "list", "--defaults", name)
    return found | {"rollout": without(output_of(
        sandbox, "flags", "rollout", sdk.PICKED, sdk.NOT_PICKED, "install", "--defaults",
        "xml.plist"), "why")}


@reading
def signed_flags(sandbox):
    def flags_by_version():
        return {version: output_of(sandbox, "flags", "list", "--spool", "spool", "--service",
                                   "shop", "--env", "prod", "--app-version", version)
                for version in ("2.3.0", "2.4.0", "2.5.1")}

    def fetch(document):
        shutil.rmtree(sandbox.spool)
        with remote.FlagServer(document) as server:
            result = service.serve_once(sandbox, None, *server.options)
        assert result.returncode == 0, result.stderr
        return flags_by_version()["2.5.1"]

    found = {"stored": flags_by_version(),
             "fetched": fetch((sandbox.folder / "signed.plist").read_bytes())}
    (sandbox.folder / "flags.pub").unlink()
    remote.keygen(sandbox)
    return found | {"signed anew": fetch(
        remote.sign(sandbox, (sandbox.folder / "rules.plist").read_bytes()))}


@reading
def intake_database(sandbox):
    (sandbox.folder / "intake").rename(sandbox.folder / "data")
    # The database remembers that it keeps uploads for nearly a century.
    sandbox.env["CLOCK_SHIFT_SECONDS"] += 20 * 365 * 86400
    intake = LocalIntake(sandbox)
    found = {route: intake.get(route) for route in ("uploads", "sessions", "values")}
    found["upload"], found["downloads"] = [], {}
    for number in intake.ids():
        upload = intake.get(f"uploads/{number}")
        found["upload"].append(without(upload, "advice"))
        for name in "request.http", "profile.pprof", *(
                f"parts/{part['name']}" for part in upload["parts"]):
            route = f"uploads/{number}/{name}"
            found["downloads"][route] = hashlib.sha256(intake.fetch(route)).hexdigest()
    found["merge of a view"] = describe_profile(intake.merged(view="Cart"))
    assert sandbox.rumprof("send", "--endpoint", intake.endpoint, "request.http",
                           env=sdk.TOKEN).returncode == 0
    found["ids after a repeat"] = intake.ids()
    found["receipt"] = without(intake.add(), "advice", "message")
    return found


@reading
def saved_files(sandbox):
    entry = service.files(sandbox, "outbox/*.entry")[0].relative_to(sandbox.folder)
    found = {}
    for name in "run.pprof", "request.http", str(entry):
        folded = [sandbox.rumprof("top", name, "--folded", "--by", kind).stdout.splitlines()
                  for kind in ("wall", "cpu")]
        with Intake() as intake:
            assert sandbox.rumprof("send", "--endpoint", intake.url, name).returncode == 0
            (sent,) = intake.accepted
        found[name] = {"folded": folded, "sent": describe_profile(sent.profile)}
    found["validation"] = without(output_of(
        sandbox, "validate", "run.pprof", "--expect", "expected_profile.json", status=1),
        "advice", "message")
    return found

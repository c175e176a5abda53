"""Each rule catches a profile that breaks it alone, and spares those that only look alike."""

import gzip
import random
import re

import pytest

from support.pprof import CPU, WALL
from support.programs import ROOT
from support.validation import (MS, SECOND, START, Draft, findings, ids, request, save, timestamp,
                                validate, window)

PERIOD = 9_900_990
VITAL = {"id": "v", "type": "vital", "name": "checkout", "start_ns": START}
VITAL_KEYS = {"vital.id": ["v"], "vital.label": ["checkout"]}


def good(**options):
    return Draft(**options).sample()


def edited(change):
    draft = good()
    change(draft.message)
    return draft


def changed(table, **fields):
    """With these fields set in the table's first item, or in the profile itself for None."""
    draft = good()
    item = getattr(draft.message, table)[0] if table else draft.message
    for name, value in fields.items():
        item.ClearField(name)
        item.MergeFrom(type(item)(**{name: value}))
    return draft


def ios(ticks=300, cpu=MS, step=PERIOD):
    draft = Draft(start=0, duration=0)
    draft.message.mapping[0].memory_limit = 0
    for tick in range(ticks):
        draft.sample(wall=PERIOD, cpu=cpu, labels={"end_timestamp_ns": START + tick * step})
    return draft


def part(text, *comments):
    return window(0, f"#part={text}", *comments).sample()


def series(*drafts):
    return [draft.sample() for draft in drafts]


def foreign_window(sequence, start, **options):
    tags = f"service:s,runtime-id:r,profile_seq:{sequence}"
    return request(good(start=start, **options), {"tags_profiler": tags})


def expecting(entry, top=None, draft=None, **more):
    stacks = [{"profile-type": CPU, "stack-content": [{"regular_expression": "work"} | entry]}
              | more]
    return [draft or good(), {"stacks": stacks} | (top or {})]


def kernel(milliseconds):
    return f"#total.process_cpu_ns={milliseconds * MS}"


# Each gives an input or a list of them, where a last dict is an expectation.
BROKEN = [
    ("unreadable", lambda: b"<html>Not found</html>"),
    ("unreadable", lambda: "absent.pprof"),
    ("unreadable", lambda: request(good())[:-40]),
    ("profile-empty", lambda: b""),
    ("profile-empty", lambda: gzip.compress(b"")),
    ("gzip-damaged", lambda: gzip.compress(bytes(good()))[:-9]),
    ("protobuf-damaged", lambda: bytes(good())[:-3]),
    ("protobuf-damaged", lambda: bytes(good()) + b"\x12\x02\x0a\x05"),
    ("profile-too-large", lambda: good(types=[f"type{n}" for n in range(65)])),
    ("profile-too-large", lambda: gzip.compress(bytes(2**20), 1) * 257),
    ("profiles-concatenated", lambda: bytes(good(types=[WALL])) + bytes(good(types=[WALL]))),
    ("profiles-concatenated", lambda: gzip.compress(bytes(good())) * 2),
    ("string-table-start", lambda: edited(lambda m: m.string_table.__setitem__(0, b"x"))),
    ("string-table-start", lambda: changed(None, string_table=[])),
    ("string-index-invalid", lambda: changed("function", filename=99)),
    ("string-index-invalid", lambda: changed("mapping", build_id=-1)),
    ("string-index-invalid", lambda: changed("sample", label=[{"key": 1, "num_unit": 99}])),
    ("string-index-invalid", lambda: changed(None, drop_frames=99)),
    ("string-index-invalid", lambda: changed(None, comment=[99])),
    ("string-not-utf8", lambda: edited(lambda m: m.string_table.append(b"caf\xe9"))),
    ("sample-types-missing", lambda: changed(None, sample_type=[])),
    ("value-count", lambda: changed("sample", value=[1])),
    ("id-zero", lambda: edited(lambda m: m.mapping.add())),
    ("id-zero", lambda: edited(lambda m: m.location.add())),
    ("id-zero", lambda: edited(lambda m: m.function.add())),
    ("id-duplicate", lambda: edited(lambda m: m.mapping.add(id=1))),
    ("id-duplicate", lambda: edited(lambda m: [m.location.add(id=n) for n in (50, 3, 50)])),
    ("id-duplicate", lambda: edited(lambda m: m.function.add(id=2))),
    ("location-unknown", lambda: changed("sample", location_id=[1, 3])),
    ("location-unknown", lambda: changed("sample", location_id=[0])),
    ("function-unknown", lambda: changed("location", line=[{"function_id": 9}])),
    ("function-unknown", lambda: changed("location", line=[{"line": 9}])),
    ("mapping-unknown", lambda: changed("location", mapping_id=2)),
    ("address-outside-mapping", lambda: changed("location", address=0x100000)),
    ("address-outside-mapping", lambda: changed("location", address=0xfff)),
    ("stack-empty", lambda: changed("sample", location_id=[])),
    ("value-negative", lambda: good().sample(cpu=-1)),
    ("label-repeated", lambda: changed("sample", label=[{"key": 1, "num": n} for n in (1, 2)])),
    ("label-text-and-number", lambda: changed("sample", label=[{"key": 1, "str": 2, "num": 3}])),
    ("sample-type-repeated", lambda: good(types=[WALL, CPU, CPU])),
    ("default-type-unknown", lambda: changed(None, default_sample_type=2)),
    ("time-unit-unknown", lambda: good(unit="count")),
    ("window-invalid", lambda: good(duration=-1)),
    ("no-samples", Draft),
    ("nothing-recorded", lambda: Draft(types=[CPU])),
    ("nothing-recorded", lambda: window(0, "note=This is a Go program.")),
    ("event-invalid", lambda: request(good(), event=b'{"start": ')),
    ("event-invalid", lambda: request(good(), {"start": "2026-09-21 14:13:20"})),
    ("event-invalid", lambda: request(good(), {"start": "2026-02-30T14:13:20Z"})),
    ("event-invalid", lambda: request(good(), {"end": timestamp(START - 1)})),
    ("event-invalid", lambda: request(good(), {"tags_profiler": ["service:shop"]})),
    ("event-attachments", lambda: request(good(), {"attachments": []})),
    ("event-attachments", lambda: request(good(), {"attachments": ["wall.pprof"]}, [])),
    ("event-no-service", lambda: request(good(), {"tags_profiler": "env:prod"})),
    ("event-tag-malformed", lambda: request(good(), {"tags_profiler": "service:s,env:"})),
    ("event-window-differs", lambda: request(window().sample(),
                                             {"start": timestamp(START + 2 * MS)})),
    ("event-window-differs", lambda: request(good(duration=3600 * SECOND), {
        "start": timestamp(START - 7200 * SECOND), "end": timestamp(START - 3600 * SECOND)})),
    ("event-window-differs", lambda: request(ios(step=100 * MS))),
    ("event-clock-offset", lambda: request(ios(), {"start": timestamp(START + 5 * SECOND)})),
    ("event-tag-differs", lambda: request(window().sample(),
                                          {"tags_profiler": "service:s,profile_seq:4"})),
    ("event-session-differs", lambda: request(Draft().sample(labels={"rum.session_id": "a"}),
                                              {"session.id": "b"})),
    ("event-session-differs", lambda: request(Draft().sample(labels={"rum.application_id": "a"}),
                                              {"application": {"id": "b"}})),
    ("event-view-missing", lambda: request(Draft().sample(labels={"rum.view_id": "a"}),
                                           {"view.id": ["b"], "view.name": ["Cart"]})),
    ("event-lists-differ", lambda: request(good(), {"view.id": ["a", "b"], "view.name": ["A"]})),
    ("rum-events-invalid", lambda: request(good(), rum_events={})),
    ("rum-events-invalid", lambda: request(good(), VITAL_KEYS, [VITAL | {"duration_ns": -1}])),
    ("rum-events-differ", lambda: request(good(), VITAL_KEYS, [])),
    ("rum-events-differ", lambda: request(good(), rum_events=[VITAL])),
    ("cohort-differs", lambda: window(0, "#tag=profiling_cohort:control").sample()),
    ("cohort-differs", lambda: window(0, "#tag=profiling_cohort:cpu", types=[WALL]).sample()),
    ("thread-cpu-over-wall", lambda: window().sample(cpu=2 * SECOND + 1).sample(thread=8)),
    ("thread-cpu-over-wall", lambda: Draft().sample(cpu=3 * SECOND, thread="7")),
    ("thread-cpu-over-nominal-wall", lambda: ios(cpu=12 * MS, step=12 * MS)),
    ("thread-running-differs", lambda: window().sample(labels={"rumprof.state": "running"})),
    ("cpu-while-not-running", lambda: window().sample(labels={"rumprof.state": "running"})
     .sample(labels={"rumprof.state": "blocked"})),
    ("thread-wall-over-window", lambda: window().sample(wall=8 * SECOND + 1).sample("main")),
    ("thread-wall-over-window", lambda: Draft(types=[CPU]).sample(cpu=11 * SECOND)),
    ("thread-wall-over-window", lambda: Draft(unit="milliseconds").sample(wall=11000, cpu=1)),
    ("thread-wall-over-window", lambda: ios(step=PERIOD // 2)),
    ("thread-wall-over-window", lambda: request(ios(), {"end": timestamp(START + 2 * SECOND)})),
    ("sample-outside-window", lambda: window().sample(labels={"end_timestamp_ns": START - 1})),
    ("sample-outside-window", lambda: Draft().sample(labels={"end_timestamp_ns": START // MS})),
    ("cpu-total-differs", lambda: window(0, kernel(1100)).sample()),
    ("cpu-total-differs", lambda: window(0, kernel(900)).sample()),
    ("cpu-total-differs", lambda: window(0, kernel(1000)).sample(cpu=0)),
    ("cpu-total-differs", lambda: [part("0+1/2", kernel(1000)), part("1+1/2")]),
    ("cpu-on-blocking-calls", lambda: good().sample("main;__GI___poll", 8 * SECOND, 2 * SECOND)),
    ("cpu-on-blocking-calls", lambda: good().sample("ui;pthread_cond_wait;?;syscall", thread=8)),
    ("cpu-on-blocking-calls", lambda: Draft(types=[CPU]).sample("main;mach_msg2_trap")),
    ("cpu-all-zero", lambda: ios(cpu=0)),
    ("much-time-without-stack", lambda: window().sample().sample("[unobserved]", cpu=0)),
    ("cpu-without-stack", lambda: window().sample(cpu=100 * MS).sample(
        "main;[running: not sampled]", 100 * MS, 100 * MS)),
    ("no-cpu-time", lambda: good(types=[WALL])),
    ("no-function-names", lambda: Draft().sample("?")),
    ("window-recovered", lambda: window(0, "#total.recovered_windows=1").sample()),
    ("losses-reported", lambda: window(0, "#total.loss.windows_not_written=2").sample()),
    ("series-overlap", lambda: series(window(1, start=START + 9 * SECOND), window(0))),
    ("series-overlap", lambda: [foreign_window(0, START), foreign_window(1, START + 5 * SECOND)]),
    ("series-repeated", lambda: series(window(0), window(1), window(1))),
    ("series-seq-skipped", lambda: series(window(0), window(2))),
    ("series-seq-order", lambda: series(window(0), window(0, start=START + 10 * SECOND))),
    ("series-gap", lambda: series(window(0), window(1, start=START + 10010 * MS))),
    ("series-part-missing", lambda: [part("0+1/3", kernel(3000)), part("2+1/3")]),
    ("expect-no-profile", lambda: expecting({"percent": 100}, {"pprof-regex": "^heap"})),
    ("expect-type-missing", lambda: expecting({"percent": 100}, **{"profile-type": "cpu"})),
    ("expect-value", lambda: expecting({"value": 900 * MS, "error_margin": 11})),
    ("expect-percent", lambda: expecting({"percent": 90, "error_margin": 9})),
    ("expect-sum", lambda: expecting({}, **{"value-matching-sum": 0})),
    ("expect-no-match", lambda: expecting({"regular_expression": "gone", "percent": 2,
                                           "error_margin": 3})),
    ("expect-excused", lambda: expecting({"percent": 1}, {"allow_first_profile_failure": True})),
    ("expect-too-costly", lambda: expecting({"regular_expression": r"^(a|aa)+\1$", "percent": 0},
                                            draft=Draft().sample("a" * 80 + "b"))),
]

SOUND = {
    "a plain profile": good,
    "states": lambda: window().sample(wall=SECOND, labels={"rumprof.state": "running"}).sample(
        cpu=0, labels={"rumprof.state": "queued"}),
    "ids that are not dense": lambda: edited(lambda m: [m.location.add(id=n) for n in (2**63, 3)]),
    "no mapping": lambda: changed("location", mapping_id=0),
    "addresses within the file, as from ddprof": lambda: changed(
        "mapping", memory_start=0x5555_0000_0000, memory_limit=0x5555_0010_0000),
    "a heap that shrank": lambda: Draft(types=["inuse_space"]).sample(wall=-5),
    "the base of a difference": lambda: good().sample(cpu=-5, labels={"pprof::base": "true"}),
    "nominal wall time": lambda: request(ios(cpu=PERIOD)),
    "a zone": lambda: request(window().sample(), {"start": "2026-09-21T16:13:20+02:00"}),
    "RUM events": lambda: request(good(), VITAL_KEYS, [VITAL]),
    "a stale vital, as from iOS": lambda: request(good(), {"vital.id": "v"}, []),
    "threads of two processes": lambda: Draft().sample(wall=9 * SECOND, labels={"process_id": "1"})
    .sample(wall=9 * SECOND, labels={"process_id": "2"}),
    "one pid in two containers": lambda: window(0, "#tag=runtime-id:s").sample(wall=9 * SECOND)
    .sample(wall=9 * SECOND),
    "coroutines": lambda: Draft().sample(wall=30 * SECOND, labels={"task name": "a"}),
    "threads with CPU time alone": lambda: good().sample(wall=0, thread="NA"),
    "the profiler's own CPU time": lambda: window(0, kernel(1500),
                                                  f"#total.profiler_cpu_ns={500 * MS}").sample(),
    "a brief process that was never looked at": lambda: window().sample(
        "[unobserved]", SECOND, MS),
    "a little time without a stack": lambda: window().sample(wall=7 * SECOND, cpu=7 * SECOND)
    .sample("[running: not sampled]", cpu=2 * SECOND),
    "an idle process": lambda: window(0, kernel(1)).sample(cpu=0),
    "waking up": lambda: Draft().sample("main;poll", 10 * SECOND, 100 * MS),
    "a poll that never waits": lambda: Draft().sample("main;poll", SECOND, SECOND),
    "a read": lambda: Draft().sample("main;read"),
    "a signal handler under a wait": lambda: Draft().sample("main;poll;handler"),
    "a CPU timer's samples": lambda: Draft(types=[CPU], period=10 * MS).sample("main;poll"),
    "two processes": lambda: series(window(4), window(0, runtime="s"), window(3)),
    "explained gaps": lambda: series(window(0), window(1, "#gap_reason=off", "#stop_reason=off",
                                                       start=START + 60 * SECOND),
                                     window(2, start=START + 90 * SECOND)),
    "a new server offset": lambda: series(window(0), window(1, f"#server_offset_ns={-5 * SECOND}",
                                                            start=START + 5 * SECOND)),
    "a split window": lambda: [part("1+1/2"), part("0+1/2", kernel(2000)), window(1).sample()],
    "another tool's series": lambda: [foreign_window(0, START),
                                      foreign_window(0, START, types=[CPU]),
                                      foreign_window(1, START + 10050 * MS)],
}


def check(sandbox, make):
    inputs = made if isinstance(made := make(), list) else [made]
    expect = inputs.pop() if isinstance(inputs[-1], dict) else None
    return validate(sandbox, *inputs, expect=expect)


@pytest.mark.parametrize("rule, make", BROKEN, ids=[rule for rule, _ in BROKEN])
def test_a_fault_is_caught(sandbox, rule, make):
    assert ids(check(sandbox, make)) == [rule]


@pytest.mark.parametrize("name", SOUND)
def test_no_false_alarm(sandbox, name):
    assert findings(check(sandbox, SOUND[name])) == []


def test_the_code_the_manual_and_these_tests_have_the_same_rules(sandbox):
    built = re.findall(r"^  (error|warning|info) +(\S+)$",
                       sandbox.rumprof("validate", "--help").stdout, re.MULTILINE)
    described = re.findall(r"^\| `(\S+)` \| (error|warning|info) \| \S",
                           (ROOT / "docs/reference/validation.md").read_text(), re.MULTILINE)
    assert described == [(rule, severity) for severity, rule in built]
    assert {rule for rule, _ in BROKEN} == {rule for rule, _ in described}


def test_a_finding_has_figures_and_advice_and_counts_its_repeats(sandbox):
    draft = window().sample(cpu=3 * SECOND, labels={"thread name": "ui"})
    report = validate(sandbox, draft.sample(cpu=4 * SECOND, thread=8))
    file, = report["files"]
    assert (file["samples"], file["wall_ns"], file["cpu_ns"]) == (2, 4 * SECOND, 7 * SECOND)
    finding, = file["findings"]
    assert "CPU clock" in finding.pop("advice")
    assert finding == {
        "id": "thread-cpu-over-wall", "severity": "error", "count": 2,
        "message": "Thread 7 (ui) has 3.000 s of CPU time in 2.000 s of wall time.",
        "figures": {"cpu_ns": 3 * SECOND, "wall_ns": 2 * SECOND}}


@pytest.mark.parametrize("stack, wall_ms, cpu_ms, thread, cure", [
    ("main;[running: not sampled]", 900, 900, 7, "Allow perf"),
    ("[blocked: stack unreadable]", 5000, 0, 7, "CAP_SYS_PTRACE"),
    ("[unobserved]", 0, 300, None, "before sampling began"),
])
def test_much_time_without_a_stack_has_its_cause_and_cure(sandbox, stack, wall_ms, cpu_ms, thread,
                                                          cure):
    draft = window().sample(wall=100 * MS, cpu=MS).sample(stack, wall_ms * MS, cpu_ms * MS, thread)
    finding, = findings(validate(sandbox, draft), "error", "warning")
    assert finding["figures"]["without_stack_ns"] == (cpu_ms or wall_ms) * MS
    assert f"mostly as {stack.removeprefix('main;')}." in finding["message"]
    assert cure in finding["message"]


def test_a_script_of_many_brief_processes_gets_no_warning(sandbox):
    draft = window(0, "#total.windows=500").sample("[running: not sampled]", SECOND, SECOND)
    assert ids(validate(sandbox, draft)) == ["cpu-without-stack"]


def test_every_fault_of_a_file_is_reported_and_later_files_are_still_read(sandbox):
    draft = changed("location", mapping_id=5, line=[{"function_id": 9}]).sample(cpu=-1)
    assert ids(validate(sandbox, draft, b"text", ios(cpu=0))) == [
        "mapping-unknown", "function-unknown", "value-negative", "unreadable", "cpu-all-zero"]


def test_the_text_report_and_the_exit_status(sandbox):
    name = {"thread name": "\x1b[2Jui\n"}
    fine, doubtful, wrong = save(sandbox, [good(), ios(cpu=0),
                                           Draft().sample(cpu=9 * SECOND, labels=name)])
    for arguments, status in [([fine, doubtful], 0), (["--strict", fine], 0),
                              (["--strict", doubtful], 1), ([fine, wrong], 1), ([], 2)]:
        assert sandbox.rumprof("validate", *arguments).returncode == status
    lines = sandbox.rumprof("validate", fine, wrong).stdout.splitlines()
    assert lines[0] == "0.pprof: ok (1 sample, wall 2.000 s, CPU 1.000 s)"
    assert lines[1].startswith("2.pprof: FAILED")
    assert lines[2].startswith(r"  error [thread-cpu-over-wall] Thread 7 (\x1b[2Jui")
    assert lines[4:] == ["", "2 files, 1 error, 0 warnings"]


def test_damage_anywhere_gives_findings_and_no_crash(sandbox):
    draft = window(0, kernel(1000), "#part=0+1/1").sample(labels={"end_timestamp_ns": START})
    chance, inputs = random.Random(1), []
    for whole in bytes(draft), request(draft, VITAL_KEYS, [VITAL]):
        for place in range(len(whole)):
            inputs.append(whole[:place] + chance.randbytes(1) + whole[place + 1:])
    report = validate(sandbox, *inputs)
    assert len(report["files"]) == len(inputs) and len(set(ids(report))) > 15

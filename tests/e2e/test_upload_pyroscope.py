"""Profiles in the form, and within the limits, that Pyroscope takes."""

import gzip
import platform
import time
import urllib.parse

import pytest

from support import pprof, programs
from support.intake import Intake
from support.local_intake import LocalIntake
from support.outbox import add_entry, drain, make_profile, upload_state, waiting
from support.validation import MS, Draft

PYROSCOPE = ["--protocol", "pyroscope"]
SESSION = "c5b3c4ab-fa4a-4de9-8199-a522131ec48a"


def send(sandbox):
    with Intake(then=200) as intake:
        drain(sandbox, intake.base + "/ingest", *PYROSCOPE, env={"DD_API_KEY": "unsent"})
    assert not any("DD-API-KEY" in request.headers for request in intake.requests)
    return intake.requests


def by_type(requests):
    """The parts that hold wall time, and those that hold CPU time. None holds both."""
    parts = [pprof.parse(request.body) for request in requests]
    assert all(part.types == [part.period_type] == [part.default_type] for part in parts)
    return [[part for part in parts if part.types == [kind]] for kind in ("wall", "cpu")]


def total(parts):
    return sum(part.total(part.types[0]) for part in parts)


def test_a_run_arrives_with_its_totals_and_in_few_series(sandbox):
    intake = LocalIntake(sandbox)
    saved, _ = sandbox.profile(programs.build("numbered_threads.c"), options=[
        "--endpoint", intake.ingest, *PYROSCOPE, "--session-id", SESSION, "--env", "test"])
    wall, cpu = (pprof.parse(intake.fetch(f"uploads/{id}/profile.pprof")) for id in intake.ids())
    assert (wall.types, wall.period_type) == (["wall"], "wall")
    assert (cpu.types, cpu.period_type, cpu.start_ns) == (["cpu"], "cpu", wall.start_ns)
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    for upload in intake.uploads:
        assert (upload["protocol"], upload["errors"]) == ("pyroscope", 0)
        assert upload["tags"] == ["service:numbered_threads", "env:test",
                                  f"cpu_arch:{architecture}", "profiling_cohort:cpu"]
    for sent in wall, cpu:
        assert {key for s in sent.samples for key in s.labels} <= {
            "thread_name", "estimated", "rumprof_state", "rumprof_wait"}
        assert {"worker-N"} <= sent.label_values("thread_name") <= {"worker-N", "numbered_thread"}
    # The saved one also has the CPU time that no window holds.
    totals = saved.total(pprof.WALL), saved.total(pprof.CPU) - saved.totals.get("outside_cpu_ns", 0)
    assert (wall.total("wall"), cpu.total("cpu")) == totals
    # The intake puts the two together again.
    merged, (session,) = intake.merged(), intake.get("sessions")["sessions"]
    assert (merged.total(pprof.WALL), merged.total(pprof.CPU)) == totals
    assert (session["wall_ns"], session["cpu_ns"]) == totals
    assert (merged.period, merged.totals["process_cpu_ns"]) == (
        saved.period, saved.totals["process_cpu_ns"])


@pytest.mark.parametrize("interval_ns, comments", [(0, []), (10 * MS, []), (20 * MS, ["true"])])
def test_intervals_are_dropped_with_a_comment_if_the_period_cannot_stand_in(sandbox, interval_ns,
                                                                            comments):
    draft = Draft(period=10 * MS).sample(labels={"rumprof.interval_ns": interval_ns})
    add_entry(sandbox, gzip.compress(bytes(draft)))
    for (part,) in by_type(send(sandbox)):
        assert [sample.labels for sample in part.samples] == [{}]
        assert part.comment_values("intervals_unknown") == comments


def test_a_holder_is_not_sent(sandbox):
    draft = Draft().sample(labels={"rumprof.wait": "lock", "rumprof.holder": 8})
    add_entry(sandbox, gzip.compress(bytes(draft)))
    for (part,) in by_type(send(sandbox)):
        assert [sample.labels for sample in part.samples] == [{"rumprof_wait": "lock"}]


def test_equal_samples_are_merged(sandbox):
    add_entry(sandbox, make_profile(stacks=2, repeats=9000))
    assert [sample.values for request in send(sandbox)
            for sample in pprof.parse(request.body).samples] == [
        {"wall": 9000}, {"wall": 18000}, {"cpu": 9000}, {"cpu": 9000}]


@pytest.mark.parametrize("stacks, name_size", [(16001, 0), (500, 10000)])
def test_a_large_profile_is_split_and_adds_up(sandbox, stacks, name_size):
    add_entry(sandbox, make_profile(stacks, name_size=name_size))
    requests = send(sandbox)
    wall, cpu = by_type(requests)
    assert len({request.key for request in requests}) == len(requests)
    for parts in wall, cpu:
        assert len({part.start_ns // 10**6 for part in parts}) == len(parts) > 1
        assert max(len(part.samples) for part in parts) <= 16000
    assert max(len(gzip.decompress(request.body)) for request in requests) <= 2 * 10**6
    assert (total(wall), total(cpu)) == (stacks * (stacks + 1) // 2, stacks)


def test_an_accepted_part_is_not_sent_again_after_a_restart(sandbox):
    add_entry(sandbox, make_profile(500, name_size=10000))
    with Intake(200, 200, then=401) as intake:
        assert "RUMPROF_BASIC_AUTH" in drain(sandbox, intake.url, *PYROSCOPE, status=1)
    accepted = intake.requests[:2] + send(sandbox)
    assert (accepted[2].key, accepted[2].body) == (intake.requests[2].key, intake.requests[2].body)
    assert list(map(total, by_type(accepted))) == [500 * 501 // 2, 500]


def test_an_upload_that_the_first_release_began_is_finished(sandbox):
    # It cut this profile into four parts of 125 samples, each with both types, 1 ms apart.
    start_ns = time.time_ns() // 10**6 * 10**6
    key = add_entry(sandbox, make_profile(500, name_size=10000, start_ns=start_ns))
    (entry,) = waiting(sandbox)
    entry.rename(entry.with_suffix(".sent-2.entry"))
    with Intake(200, then=401) as intake:
        drain(sandbox, intake.url, *PYROSCOPE, status=1)
    accepted = intake.requests[:1] + send(sandbox)
    wall, cpu = by_type(accepted)
    assert (total(wall), total(cpu)) == (sum(range(251, 501)), 250)
    assert [request.key for request in accepted] == [f"{key}-{n}" for n in range(2, 6)]
    assert min(part.start_ns for part in wall + cpu) == start_ns + 2 * 10**6


def test_processes_that_start_together_get_different_milliseconds(sandbox):
    starts = [time.time_ns() // 10**6 * 10**6 + 1000 * number for number in range(1, 4)]
    for start_ns in starts:
        add_entry(sandbox, make_profile(start_ns=start_ns), start_ns=start_ns)
    intake = LocalIntake(sandbox)
    drain(sandbox, intake.ingest, *PYROSCOPE)
    assert len({pprof.parse(intake.fetch(f"uploads/{id}/profile.pprof")).start_ns // 10**6
                for id in intake.ids()}) == 3
    assert {upload["start_ns"] for upload in intake.uploads} == set(starts)


def test_a_frame_without_a_name_is_given_one(sandbox):
    message = pprof.message_class().FromString(gzip.decompress(make_profile()))
    message.string_table.append(b"/lib/libcart.so")
    message.mapping.add(id=1, memory_start=0x1000, memory_limit=0x2000, file_offset=0x400,
                        filename=len(message.string_table) - 1)
    message.location.add(id=2, mapping_id=1, address=0x1010)
    message.sample[0].location_id.insert(0, 2)
    add_entry(sandbox, gzip.compress(message.SerializeToString()))
    for request in send(sandbox):
        assert pprof.parse(request.body).samples[0].stack == ["libcart.so+0x410", "f1"]


def sent_labels(sandbox, count, labels):
    """Of the samples of make_profile(count, labels=labels), in their order."""
    add_entry(sandbox, make_profile(count, labels=labels))
    (wall,), (cpu,) = by_type(send(sandbox))
    assert (total([wall]), total([cpu])) == (count * (count + 1) // 2, count)
    assert [s.labels for s in wall.samples] == [s.labels for s in cpu.samples]
    return [sample.labels for sample in wall.samples]


def test_ids_are_masked_and_other_numbers_stay(sandbox):
    masked = [("thread name", "worker-7", "worker-N"), ("thread name", "GC#3", "GC#N"),
              ("thread name", "pool-2-thread-9", "pool-N-thread-N"),
              ("thread name", "io1", "ioN"), ("thread name", "io2", "ioN"),
              ("trace endpoint", "GET /v2/cart/17", "GET /v2/cart/N"),
              ("request", SESSION, "N"), ("user", "u123456", "uN"),
              ("job", "a:0x7ffe12ab:deadbeef01", "a:N:N")]
    kept = [("thread name", "python3.11"), ("thread name", "http2-io"), ("status", "404"),
            ("status", "200"), ("port", "8080"), ("kind", "deadbeef"), ("protocol", "HTTP/2"),
            ("span_id", "00f067aa0ba902b7"), ("trace_id", "4bf92f3577b34da6a3ce929d0e0e4736")]
    cases = masked + kept
    sent = sent_labels(sandbox, len(cases), lambda n: dict([cases[n][:2]]))
    assert [list(labels.values()) for labels in sent] == [[case[-1]] for case in cases]


def word(number):
    return "".join("ghijklmnop"[int(digit)] for digit in str(number))


def test_a_label_with_many_values_keeps_the_heaviest_and_spares_the_other_labels(sandbox):
    sent = sent_labels(sandbox, 300, lambda n: {
        "user": word(n), "order": f"o{n}", "side": "ab"[n % 2], "span_id": f"{n:016x}"})
    assert sent == [{"user": word(n) if n >= 300 - 32 else "[other]", "order": "oN",
                     "side": "ab"[n % 2], "span_id": f"{n:016x}"} for n in range(300)]


def test_combinations_of_labels_are_limited(sandbox):
    def labels(n):
        return {"a": word(n // 30), "b": word(n % 30)}

    assert sent_labels(sandbox, 900, labels) == [
        labels(n) if n >= 700 else {"rumprof_overflow": "true"} for n in range(900)]


@pytest.mark.parametrize("count", [200, 400])
def test_states_go_before_any_of_the_users_labels(sandbox, count):
    def own(n):
        return {"a": word(n // 2 // 20), "b": word(n // 2 % 20)}

    def wait(n):
        return ("lock", "disk")[n % 2]

    sent = sent_labels(sandbox, count, lambda n: own(n) | {
        "rumprof.state": "blocked", "rumprof.wait": wait(n)})
    assert sent == [own(n) | ({"rumprof_state": "blocked", "rumprof_wait": wait(n)}
                              if count == 200 else {}) for n in range(count)]


def test_names_are_made_valid_and_few(sandbox):
    labels = {"trace endpoint": "é" * 2000, "rum.view_id": "v", "__name__": "x", "9 lives": "y"}
    tags = ["service:my shop{", "a.b:c,d}&format=x\r\n", "a-b:twice", "profile_seq:3", "bare",
            *(f"t{number}:v" for number in range(40))]
    add_entry(sandbox, make_profile(labels=labels), tags)
    request, _ = send(sandbox)
    query = urllib.parse.parse_qs(urllib.parse.urlsplit(request.path).query)
    rest = ",".join(f"t{number}=v" for number in range(15))
    assert query["name"] == [f"my_shop_{{a_b=c_d_&format=x__,{rest}}}"]
    assert query["format"] == ["pprof"]
    assert pprof.parse(request.body).samples[0].labels == {
        "trace_endpoint": "é" * 1024, "name__": "x", "_9_lives": "y"}


def test_a_profile_past_the_age_limit_is_kept_aside_and_counted(sandbox):
    for age_s in 3700, 3000:
        start_ns = time.time_ns() - age_s * 10**9
        add_entry(sandbox, make_profile(start_ns=start_ns), start_ns=start_ns)
    intake = LocalIntake(sandbox)
    assert "older than an hour" in drain(sandbox, intake.ingest, *PYROSCOPE)
    state = upload_state(sandbox)
    assert (state["too_old"], state["uploaded"], len(waiting(sandbox, "aside"))) == (1, 1, 1)


def test_a_422_for_a_young_profile_is_retried(sandbox):
    add_entry(sandbox, make_profile())
    with Intake(422) as intake:
        drain(sandbox, intake.url, *PYROSCOPE)
    assert [request.answer for request in intake.requests] == [422, 202, 202]


def test_an_entry_without_a_profile_is_kept_aside(sandbox):
    add_entry(sandbox, b"junk"), add_entry(sandbox, make_profile())
    assert (len(send(sandbox)), len(waiting(sandbox, "aside"))) == (2, 1)

"""The intake's JSON API: lists, filters, merges and the page."""

import json

import pytest

from support.local_intake import SECOND, SESSION, START_NS, LocalIntake, time_text
from support.pprof import CPU, WALL

OTHER_SESSION = "00000000-0000-4000-8000-000000000011"


@pytest.fixture
def intake(sandbox):
    return LocalIntake(sandbox)


@pytest.fixture
def filled(intake):
    intake.add("service:shop,version:1,env:prod,profiling_cohort:cpu", [{"view": "cart"}])
    intake.add("service:shop,version:2,profiling_cohort:control", at=1, types=[WALL],
               session=OTHER_SESSION.upper(), **{"view.id": ["7"], "view.name": ["home"]})
    intake.add("service:db,version:1", at=2, session=None)
    intake.add("service:shop,version:1", [{"view": "home"}], at=3, types=[WALL], session=None,
               **{"session.id": SESSION.upper()})
    return intake


def test_each_filter_picks_its_uploads(filled):
    seconds = START_NS // SECOND
    for query, ids in [
        ({}, [1, 2, 3, 4]), ({"service": "shop"}, [1, 2, 4]), ({"service": "sho"}, []),
        ({"version": "1"}, [1, 3, 4]), ({"version": "1", "service": "shop"}, [1, 4]),
        ({"env": "prod"}, [1]), ({"cohort": "control"}, [2]), ({"cohort": ""}, [3, 4]),
        ({"session": SESSION.upper()}, [1, 4]), ({"session": ""}, [3]),
        ({"view": "home"}, [2, 4]), ({"view": "id of cart"}, [1]), ({"view": ""}, [3]),
        ({"type": "cpu-time"}, [1, 3]), ({"type": "wall-time,cpu-time/nanoseconds"}, [1, 3]),
        ({"tag": "version:1"}, [1, 3, 4]), ({"tag": "version:1, env"}, [1]), ({"tag": "env:p"}, []),
        ({"tag": ""}, []),
        ({"type": "cpu"}, []), ({"upload": "4,2"}, [2, 4]), ({"after": 2}, [3, 4]),
        ({"from": time_text(1), "until": time_text(3)}, [2, 3]),
        ({"from": "2026-05-07T11:54:58.5+02:00"}, [2, 3, 4]),
        ({"from": "2026-05-07 11:54:59 02:00"}, [3, 4]),
        *(({"until": (seconds + 2) * 1000**power}, [1, 2]) for power in range(4)),
        ({"until": seconds + 2.5}, [1, 2, 3]),
    ]:
        assert filled.ids(**query) == ids, query
    assert filled.get("values", service="shop") == {
        "service": ["shop"], "env": ["prod"], "version": ["1", "2"], "cohort": ["control", "cpu"],
        "view": ["cart", "home"]}


def test_tags_whose_key_has_few_values_are_listed_first(filled):
    assert filled.get("tags", version="1")["tags"] == [
        "env:prod", "profiling_cohort:cpu", "version:1", "service:db", "service:shop"]


def test_the_lists_follow_the_findings_of_a_series_as_uploads_come(intake):
    def add(sequence, at):
        intake.add(f"service:shop,runtime-id:a,profile_seq:{sequence}", at=at)
        [session] = intake.get("sessions")["sessions"]
        counts = [(each["series_errors"], each["series_warnings"]) for each in intake.uploads]
        assert (session["series_errors"], session["series_warnings"]) == tuple(
            map(sum, zip(*counts)))
        return counts

    add(0, 0)
    assert add(2, 2) == [(0, 0), (1, 0)]
    assert add(1, 1) == [(0, 0)] * 3
    add(3, 9)
    assert add(4, 7)[3:] == [(0, 1), (1, 0)]
    assert intake.get("uploads/5")["series_findings"][0]["id"] == "series-overlap"
    assert [intake.ids(findings=kind) for kind in ("any", "errors", "")] == [[4, 5], [5], [1, 2, 3]]
    assert intake.merged(findings="errors").total(WALL) == SECOND


def test_a_selection_that_does_not_fit_the_uploads_is_refused(filled):
    def upload(number="1", **members):
        return json.dumps({"uploads": {number: members}}).encode()

    for body, status, cause in [
        (b"[", 400, "not JSON"), (b"[]", 400, "no samples"), (upload("x"), 400, "ids"),
        (upload("9", samples="1"), 404, "no longer kept"), (b" " * (9 << 20), 413, "8 MiB"),
        *((upload(samples=marks, shares=shares), 400, "does not fit upload 1") for marks, shares in
          [("", []), ("11", []), ("1x", []), (1, []), ("p", [1]), ("p", [2, 1]), ("p", [1, -1])]),
    ]:
        answer = filled.ask("/api/v1/page.pprof", body)
        assert answer[0] == status and cause in answer[1].decode(), body[:99]
    assert len(filled.uploads) == 4


def test_a_wrong_query_is_named(intake):
    for query, cause in [
        ("servce=a", "'servce' is none of service"), ("view=a&view=b", "twice"),
        ("from=yesterday", "from takes a time"), ("from=2026-05-07T09:54:57", "from takes"),
        ("until=2026-02-30T00:00:00Z", "until takes"), ("from=5&until=4", "earlier"),
        ("limit=0", "1 to 1000"), ("limit=1001", "1 to 1000"), ("upload=1,x", "ids"),
        ("service=a%00b", "UTF-8"), ("order=up", "oldest or newest"),
        ("findings=all", "any, errors"), ("tag=a,,b", "tag takes tags"),
    ]:
        status, answer = intake.ask(f"/api/v1/uploads?{query}")
        assert status == 400 and cause in json.loads(answer)["error"], query
    assert intake.ask("/api/v1/merge.pprof?limit=1")[0] == 400
    assert intake.ask("/api/v1/merge.pprof")[0] == 404


def test_an_upload_is_described(filled):
    upload = filled.get("uploads/1")
    assert upload.items() >= filled.uploads[0].items()
    assert upload.items() >= {
        "start_ns": START_NS, "end_ns": START_NS + SECOND, "session_id": SESSION, "samples": 1,
        "wall_ns": SECOND, "cpu_ns": 1000, "views": [{"id": "id of cart", "name": "cart"}],
        "types": ["wall-time/nanoseconds", "cpu-time/nanoseconds"]}.items()
    assert [part["name"] for part in upload["parts"]] == ["event", "profile.pprof"]
    assert filled.get("uploads/2")["cpu_ns"] is None


def test_the_events_span_wins_where_the_profiles_differs(intake):
    intake.add(at=1, start=time_text(0), end=time_text(1))
    intake.add(at=1, start="", end="")
    assert [(u["start_ns"] - START_NS, u["end_ns"] - START_NS) for u in intake.uploads] == [
        (0, SECOND), (SECOND, 2 * SECOND)]


def test_lists_come_in_pages(filled):
    def pages(route, key, **query):
        return [[entry[key] for entry in page] for page in filled.pages(route, **query)]

    assert pages("uploads", "id", limit=2) == [[1, 2], [3, 4]]
    assert pages("uploads", "id", limit=1, order="newest", service="shop") == [[4], [2], [1]]
    assert pages("sessions", "last_upload_id", limit=2) == [[4, 3], [2]]


def test_a_session_has_no_cpu_total_unless_all_of_it_has_cpu_time(filled):
    assert [(s["session_id"], s["service"], s["uploads"], s["uploads_with_cpu"], s["wall_ns"],
             s["cpu_ns"], s["end_ns"] - s["start_ns"])
            for s in filled.get("sessions")["sessions"]] == [
        (SESSION, "shop", 2, 1, 2 * SECOND, None, 4 * SECOND),
        ("", "db", 1, 1, SECOND, 1000, SECOND),
        (OTHER_SESSION, "shop", 1, 0, SECOND, None, SECOND)]


@pytest.mark.parametrize("route", ["uploads", "sessions", "values", "page.json"])
def test_a_poll_gets_304_until_something_changes(intake, route):
    assert intake.ask(f"/api/v1/{route}")[0] == 200
    known = {"If-None-Match": intake.last_headers["ETag"]}
    assert intake.ask(f"/api/v1/{route}", headers=known) == (304, b"")
    intake.add()
    assert intake.ask(f"/api/v1/{route}", headers=known)[0] == 200


def test_a_merge_leaves_out_a_type_that_some_profiles_lack(filled):
    everything = filled.merged()
    assert everything.types == [WALL] and everything.total(WALL) == 4 * SECOND
    assert "cpu-time/nanoseconds is in 2" in everything.notes[0]
    both = filled.merged(type="wall-time,cpu-time")
    assert (both.total(WALL), both.total(CPU), both.notes) == (2 * SECOND, 2000, [])
    alone = filled.merged(type="cpu-time")
    assert alone.types == [CPU] and alone.total(CPU) == 2000


def test_types_are_matched_by_meaning_and_unit(intake):
    intake.add(samples=[{"wall": 5, "cpu": 3}])
    intake.add(samples=[{"wall": 20, "cpu": 70}], types=["cpu", "wall"], at=1)
    assert (intake.merged().total(WALL), intake.merged().total(CPU)) == (75, 23)
    intake.add(types=[WALL], unit="microseconds", at=2)
    status, answer = intake.ask("/api/v1/merge.pprof")
    assert status == 409 and b"wall-time/microseconds is in 1" in answer
    assert intake.ask("/api/v1/merge.pprof?type=wall-time")[0] == 409
    assert intake.merged(type="wall-time/nanoseconds").total(WALL) == 75


def test_a_merge_of_a_view_has_only_its_samples(intake):
    intake.add(samples=[{"view": "cart", "wall": 1}, {"view": "home", "wall": 10}, {"wall": 100}])
    intake.add(samples=[{"view": "cart", "wall": 1000}], at=1)
    assert intake.merged(view="cart").total(WALL) == 1001
    assert intake.merged(view="id of home").total(WALL) == 10
    intake.add(at=2, **{"view.id": ["7"], "view.name": ["cart"]})
    merged = intake.merged(view="cart")
    assert merged.total(WALL) == 1001 and "1 of the 3 profiles" in merged.notes[0]


def test_a_merge_of_a_time_range_has_only_that_time(intake):
    tenth = SECOND // 10
    intake.add(samples=[{"function": "early", "wall": tenth, "end": tenth},
                        {"function": "late", "wall": tenth, "end": 9 * tenth},
                        {"function": "long", "wall": SECOND, "cpu": 1001}])
    intake.add(samples=[{"function": "untimed", "end": None}], at=1)
    middle = START_NS + 3 * tenth
    before, after = intake.merged(until=middle), intake.merged(**{"from": middle})
    assert (before.functions(), before.duration_ns) == ({"early", "long"}, 3 * tenth)
    assert (after.functions(), after.start_ns) == ({"late", "long", "untimed"}, middle)
    assert (before.total(WALL, "long"), before.total(CPU, "long")) == (3 * tenth, 300)
    for kind in WALL, CPU:
        assert before.total(kind) + after.total(kind) == intake.merged().total(kind)
    partly = intake.merged(until=middle + SECOND)
    assert "untimed" not in partly.functions() and "without a time" in partly.notes[0]


def test_the_kernels_cpu_total_stays_only_with_all_of_its_samples(sandbox, intake):
    saved, _ = sandbox.profile("sleep", "0.3", options=["--endpoint", intake.endpoint])
    whole = intake.merged()
    assert whole.total(WALL) == saved.total(WALL) and whole.totals["process_cpu_ns"] > 0
    assert "process_cpu_ns" not in intake.merged(until=whole.start_ns + 10**8).totals
    intake.add()
    assert "process_cpu_ns" not in intake.merged().totals


def totals(**values):
    return [f"#total.{name}={value}" for name, value in values.items()]


def test_a_merge_of_whole_uploads_keeps_each_total_that_they_all_have(intake):
    cpu = {"windows": 1, "process_cpu_ns": 1100, "outside_cpu_ns": 5, "profiler_cpu_ns": 100}
    intake.add("service:shop,profiling_cohort:cpu", comments=totals(**cpu))
    for at in 1, 2:
        intake.add("service:shop,profiling_cohort:control", [{"view": "cart"}], at, [WALL],
                   comments=totals(windows=1, profiler_cpu_ns=30))
    for query in {"cohort": "control"}, {"view": "cart"}, {"from": time_text(1)}, {"upload": "2,3"}:
        merged = intake.merged(**query)
        assert (merged.totals, merged.notes) == ({"windows": 2, "profiler_cpu_ns": 60}, []), query
    assert intake.merged(cohort="cpu").totals == cpu
    assert intake.merged(cohort="cpu", type=WALL).totals == cpu
    assert intake.merged().totals == {"windows": 3, "profiler_cpu_ns": 160}
    assert [upload["profile"]["totals"]["profiler_cpu_ns"]
            for upload in intake.get("page.json", cohort="control")["uploads"]] == [30, 30]
    intake.add("service:foreign", at=3)
    assert intake.merged().totals == {"windows": 3} and "CPU totals" in intake.merged().notes[-1]


def test_a_merge_of_part_of_a_window_has_no_cpu_totals(intake):
    whole = {"windows": 1, "process_cpu_ns": 2100, "profiler_cpu_ns": 100}
    early = {"wall": 10, "end": 10}
    intake.add(samples=[early | {"view": "cart"}], comments=["#part=0+1/2", *totals(**whole)])
    intake.add(samples=[early], comments=["#part=1+1/2"])
    assert intake.merged().totals == whole
    for query in {"upload": 1}, {"view": "cart"}, {"until": START_NS + SECOND // 2}:
        merged = intake.merged(**query)
        assert merged.totals == {"windows": 1} and "Only parts" in merged.notes[-1], query


def test_the_fixtures_arrive_with_their_totals_and_reach_the_page(sandbox, intake):
    assert sandbox.rumprof("fixtures", "made").returncode == 0
    requests = sorted(sandbox.folder.glob("made/*/request.http"))
    for path in requests:
        head, _, body = path.read_bytes().partition(b"\r\n\r\n")
        first, *lines = head.decode().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines) | {"Host": intake.address}
        status, answer = intake.ask(first.split()[1], body, headers)
        assert status == 202, answer
        upload = intake.get(f"uploads/{json.loads(answer)['id']}")
        totals = json.loads(path.with_name("totals.json").read_text())["total"]
        assert (upload["wall_ns"], upload["cpu_ns"]) == (totals[WALL], totals.get(CPU))
        assert upload["errors"] == 0 and upload["start_ns"] < upload["end_ns"]
    assert len(intake.get("page.json")["uploads"]) == len(requests) >= 6
    assert [upload["name"] for upload in intake.get("page.json", upload=2)["uploads"]] == [
        "upload 2"]
    status, page = intake.ask("/")
    assert status == 200 and page.startswith(b"<!doctype html>")
    assert "frame-ancestors 'none'" in intake.last_headers["Content-Security-Policy"]

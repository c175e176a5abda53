"""rumprof top, on profiles that another protobuf library wrote."""

import gzip
import os
import pty
import re

import pytest

from support import pprof
from support.margins import top_margins
from support.validation import MS, Draft, save

SECOND = 10**9
TIMES = [(pprof.WALL, "nanoseconds"), (pprof.CPU, "nanoseconds")]
SAMPLES = [
    (["libc:futex", "libc:pthread_mutex_lock", "save", "main"], [6 * SECOND, 0], "ui"),
    (["walk", "walk", "main"], [3 * SECOND, 3 * SECOND], "ui"),
    (["decode"], [SECOND, SECOND], "worker"),
]


def encode(samples=SAMPLES, types=TIMES):
    message = pprof.message_class()(string_table=[b""])

    def string(text):
        message.string_table.append(text.encode())
        return len(message.string_table) - 1

    for kind, unit in types:
        message.sample_type.add(type=string(kind), unit=string(unit))
    message.mapping.add(id=7, filename=string("/lib/libc.so.6"))
    for stack, values, thread in samples:
        sample = message.sample.add(value=values)
        sample.label.add(key=string("thread name"), str=string(thread))
        for name in stack:
            sparse_id = 1000 * (len(message.location) + 1)
            message.function.add(id=sparse_id, name=string(name.removeprefix("libc:")))
            location = message.location.add(id=sparse_id, mapping_id=7 * name.startswith("libc:"))
            location.line.add(function_id=sparse_id)
            sample.location_id.append(sparse_id)
    return message.SerializeToString()


def top(sandbox, data, *options, **run_options):
    (sandbox.folder / "p.pprof").write_bytes(data)
    return sandbox.rumprof("top", "p.pprof", *options, **run_options)


def tables(result):
    assert result.returncode == 0, result.stderr
    return [[" ".join(row.split()) for row in table.splitlines()[1:]]
            for table in result.stdout.split("\n\n")[1:]]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_self_and_total_time_side_by_side(sandbox, pack):
    result = top(sandbox, pack(encode()))
    functions, callers, threads = tables(result)
    assert result.stdout.startswith("10.0 s of wall time and 4.00 s of CPU time in 2 threads.")
    assert functions[0] == "6.00 s 60.0% 6.00 s 60.0% 0 - 0 - futex"
    assert functions[1] == "3.00 s 30.0% 3.00 s 30.0% 3.00 s 75.0% 3.00 s 75.0% walk"
    assert functions[3] == "0 - 9.00 s 90.0% 0 - 3.00 s 75.0% main"
    assert callers[0] == "6.00 s 60.0% 0 - save (in pthread_mutex_lock)"
    assert threads == ["9.00 s 90.0% 3.00 s 75.0% ui", "1.00 s 10.0% 1.00 s 25.0% worker"]


def test_the_entry_point_is_not_one_of_the_programs_functions(sandbox):
    """As when main ends in a tail call."""
    stack = ["libc:clock_nanosleep", "libc:usleep", "libc:__libc_start_main", "_start"]
    _, callers, _ = tables(top(sandbox, encode([(stack, [SECOND, 0], "ui")])))
    assert callers == ["1.00 s 100.0% 0 - clock_nanosleep"]


def test_sorts_by_cpu_time(sandbox):
    functions, callers, _ = tables(top(sandbox, encode(), "--by", "cpu"))
    assert functions[0].endswith(" walk") and callers[0].endswith(" walk")


def test_shows_a_profile_of_something_else(sandbox):
    heap = encode([(["grow"], [5, 3 << 20], "t")], [("objects", "count"), ("space", "bytes")])
    assert tables(top(sandbox, heap))[0] == ["3.00 MiB 100.0% 3.00 MiB 100.0% grow"]
    result = top(sandbox, heap, "--by", "cpu")
    assert result.returncode == 1 and "--cpu-time" in result.stderr


def test_names_stay_text(sandbox):
    result = top(sandbox, encode([(["\x1b[2Jf\n"], [1], "\x07t")], [("\x1b]0;", "count")]))
    assert "\\x1b[2Jf\\x0a" in result.stdout and "\\x07t" in result.stdout
    assert not re.search("[\x00-\x09\x0b-\x1f]", result.stdout)


def test_only_a_terminal_gets_shortened_names_and_tables(sandbox):
    long_name = "ui::List<" + "std::vector<int>, " * 20 + "int>::operator<<"
    data = encode([([long_name], [99, 0], "t"), *[([f"f{i}"], [1, 0], "t") for i in range(20)]])
    assert len(tables(top(sandbox, data))[0]) == 21
    assert long_name in top(sandbox, data).stdout
    screen, terminal = pty.openpty()
    top(sandbox, data, stdout=terminal)
    os.close(terminal)
    with open(screen) as shown:
        rows = [shown.readline() for _ in range(19)]
    assert rows[3].endswith("  ui::List<>::operator<<\n") and "and 6 more" in rows[18]


@pytest.mark.parametrize("data, cause", [
    (b"", "it is empty"),
    (b"hello, world\n", "it is text"),
    (gzip.compress(encode())[:-9], "gzip stream"),
    (encode([(["f"], [1], "t")]), "one value for each sample type"),
], ids=["empty", "text", "cut", "values"])
def test_a_bad_file_is_named_with_its_fault(sandbox, data, cause):
    result = top(sandbox, data)
    assert (result.returncode, result.stdout) == (1, "")
    assert "p.pprof" in result.stderr and cause in result.stderr


def test_refuses_a_file_that_inflates_past_the_limit(sandbox):
    result = top(sandbox, gzip.compress(bytes(1 << 20)) * 257)
    assert result.returncode == 1 and "256 MiB" in result.stderr


def test_wrong_usage(sandbox):
    assert top(sandbox, encode(), "--by", "heat").returncode == 2
    assert sandbox.rumprof("top", "absent.pprof").returncode == 1


@pytest.mark.parametrize("script, suffix", [("sleep 0.1 & sleep 0.1; wait", r" of process \d+"),
                                            ("exec sleep 0.1", "")], ids=["several", "one"])
def test_threads_name_their_process_only_among_several(sandbox, script, suffix):
    sandbox.profile("sh", "-c", script)
    threads = tables(sandbox.rumprof("top", "profile.pprof"))[2]
    assert any(re.search(rf" sleep \(thread \d+{suffix}\)$", row) for row in threads), threads


def test_any_sample_type_can_be_chosen(sandbox):
    heap = encode([(["grow"], [5, 3 << 20], "t")], [("objects", "count"), ("space", "bytes")])
    assert tables(top(sandbox, heap, "--by", "objects"))[0] == ["5 100.0% 5 100.0% grow"]
    assert "(objects, space)" in top(sandbox, heap, "--by", "heat").stderr


def test_other_tools_names_for_time_add_up_with_ours(sandbox):
    (sandbox.folder / "node.pprof").write_bytes(encode(
        [(["walk"], [7, 2 * SECOND], "ui")], [("sample", "count"), ("wall", "nanoseconds")]))
    result = top(sandbox, encode(), "node.pprof")
    assert result.stdout.startswith("12.0 s of wall time and 4.00 s of CPU time")
    assert "cpu-time is in only 1 of the 2 profiles" in result.stderr


def halves(period=10 * MS, labels=None, time=2 * SECOND, **options):
    return (Draft(period=period, **options).sample("left", time, time, labels=labels)
            .sample("right", time, time, labels=labels))


@pytest.mark.parametrize("drafts, wall_ms, cpu_ms", [
    # 200 of 400 samples have a standard error of 10. The allowance for few samples adds 2.
    (lambda: [halves()], 220, 220),
    (lambda: [halves(10_000, time=2 * MS, unit="microseconds")], 220, 220),
    (lambda: [halves(labels={"rumprof.interval_ns": 40 * MS})], 480, 480),
    (lambda: [halves(labels={"rumprof.doubt_permille": 100})], 620, 620),
    (lambda: [halves(), halves(40 * MS)], 490, 490),
    (lambda: [halves(0)], 0, 0),
    (lambda: [halves(), halves(0)], 0, 0),
    (lambda: [halves(comments=["#intervals_unknown=true"])], 0, 0),
], ids=["period", "unit", "label", "doubt", "two periods", "no period",
        "one without a period", "intervals dropped"])
def test_margins_come_from_the_labels_or_else_the_period(sandbox, drafts, wall_ms, cpu_ms):
    wall, cpu = top_margins(sandbox, *save(sandbox, drafts()))["left"]
    assert (wall[1], cpu[1]) == (wall_ms * MS, cpu_ms * MS)


def test_margins_are_explained_once_and_measured_times_have_none(sandbox):
    result = top(sandbox, bytes(halves()), "--by", "cpu")
    functions, _, threads = tables(result)
    assert result.stdout.count("95% margin") == 1
    assert functions[0] == "2.00 s 50.0% " * 2 + "2.00 s ±220 ms 50.0% " * 2 + "left"
    assert threads == ["4.00 s 100.0% 4.00 s 100.0% [unnamed] (thread 7)"]


def test_folded_stacks(sandbox):
    data = encode([*SAMPLES, *SAMPLES, (["a;b\r\nc", "main"], [1, 2], "t"), ([], [3, 0], "t")])
    assert top(sandbox, data, "--folded").stdout.splitlines() == [
        "main;save;pthread_mutex_lock;futex 12000000000", "main;walk;walk 6000000000",
        "decode 2000000000", r"main;a\x3bb\x0d\x0ac 1", "[no stack] 3"]
    assert top(sandbox, data, "--folded", "--by", "cpu").stdout.splitlines() == [
        "main;walk;walk 6000000000", "decode 2000000000", r"main;a\x3bb\x0d\x0ac 2"]


def test_inlined_and_nameless_frames_in_unpacked_lists(sandbox):
    message = pprof.message_class()(string_table=[b"", b"wall", b"inner", b"/a/app.js", b"/b/Shop"])
    message.sample_type.add(type=1)
    message.mapping.add(id=1, memory_start=0x1000, filename=4)
    message.function.add(id=2, name=2)
    message.function.add(id=1, filename=3, start_line=7)
    message.location.add(id=2, mapping_id=1, address=0x1234)
    message.location.add(id=1, line=[{"function_id": 2}, {"function_id": 1}])
    sample = bytes([8, 1, 16, 9, 8, 2])  # location 1, the value 9, location 2
    data = message.SerializeToString() + bytes([18, len(sample)]) + sample
    result = top(sandbox, data, "--folded")
    assert result.stdout == "Shop+0x234;[anonymous] app.js:7;inner 9\n"


def difference(base_labels):
    """`load` became 500 ms faster, and `save` 200 ms slower."""
    return bytes(Draft(types=[pprof.WALL])
                 .sample("save", 300 * MS).sample("save", -100 * MS, labels=base_labels)
                 .sample("load", 400 * MS).sample("load", -900 * MS, labels=base_labels))


def test_a_difference_has_signs_and_shares_of_the_earlier_total(sandbox):
    result = top(sandbox, difference({"pprof::base": "true"}))
    assert result.stdout.splitlines()[:2] == [
        "-300 ms of wall time in 1 thread.",
        "This is a difference of two profiles. Shares are of the earlier one's total, 1.00 s."]
    assert [re.sub(r"±\d+ ms", "±", row) for row in tables(result)[1]] == [
        "-500 ms ± -50.0% load", "+200 ms ± +20.0% save"]


def test_a_difference_without_its_base_has_no_margins(sandbox):
    result = top(sandbox, difference(None))
    assert "Shares are of all gains and losses together, 700 ms." in result.stdout
    assert tables(result)[1] == ["-500 ms -71.4% load", "+200 ms +28.6% save"]

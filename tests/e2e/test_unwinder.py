"""Our unwinder against libdw's and against single steps, frame by frame, in real programs."""

import json

import pytest

from support import programs, single_steps

STOPS = 1500
QUERY = """select 'ready';
with recursive n(i) as (select 1 union all select i + 1 from n)
select count(distinct printf('%x', i * 7919 % 100003)), max(length(hex(randomblob(9)))) from n"""
SCRIPT = """
import json, re, threading, time, zlib
def work():
    while True:
        text = json.dumps([{str(i): i / 7} for i in sorted(range(300), key=lambda i: -i)])
        zlib.compress(re.sub("[0-9]+", lambda m: m[0][::-1], text).encode())
        time.sleep(0.001)
threading.Thread(target=work).start()
print("ready", flush=True)
work()
"""


def compare(sandbox, *command):
    oracle = programs.build("unwind_oracle.c", f"-I{programs.ROOT}/sampler/x86_64",
                            programs.BUILD / "librumprof.a", "-ldw", "-lelf")
    result = sandbox.run(oracle, STOPS, *command, timeout=240)
    assert result.returncode == 0, result.stderr
    counts = json.loads(result.stdout)
    assert counts["stacks"] > 0.9 * STOPS and counts["frames"] > 5 * counts["stacks"], counts
    assert counts["different"] == counts["different_without_registers"] == 0, result.stderr[:2500]
    return counts


def test_sqlite(sandbox):
    compare(sandbox, "stdbuf", "-o0", "sqlite3", ":memory:", QUERY)


def test_python_with_two_threads(sandbox):
    assert compare(sandbox, "/usr/bin/python3", "-c", SCRIPT)["blocked"] > 100


@pytest.mark.parametrize("flags", [
    "-O2", "-O0", "-O2 -fno-omit-frame-pointer",
    "-O2 -fno-omit-frame-pointer -fstack-clash-protection -fcf-protection -fno-plt"])
def test_cpp_frames_of_many_shapes(sandbox, flags):
    subject = programs.build("unwind_subject.cpp", *flags.split())
    assert compare(sandbox, subject)["blocked"] > 100


@pytest.mark.parametrize("recipe", ["gcc -O0", "gcc -O2 -fstack-clash-protection -fcf-protection",
                                    "clang -O1 -fuse-ld=lld"])
@pytest.mark.parametrize("pointers", ["-fno-omit-frame-pointer", "-fomit-frame-pointer"])
def test_code_without_tables_has_true_callers_at_every_instruction(sandbox, recipe, pointers):
    compiler, *flags = recipe.split()
    subject = programs.build("untabled.c", *flags, pointers, *programs.NO_TABLES, "-g0",
                             "-Wl,-z,now", compiler=compiler)
    running, blocked, errors = single_steps.compare(sandbox, 1, 8000, subject)
    assert running["without_tables"] > 7000 and blocked["without_tables"] > 40
    if pointers == "-fno-omit-frame-pointer":
        assert running["cut_short"] == blocked["cut_short"] == 0, errors
    else:
        # Nothing leads out of a function that never returns, or a blocked frame of variable size.
        assert running["cut_short"] < running["stacks"] / 5, errors
        assert blocked["cut_short"] < blocked["stacks"] * 2 / 3, errors


def test_a_generated_stub_without_a_frame_does_not_skip_its_caller(sandbox):
    subject = programs.build("untabled.c")
    running, _, errors = single_steps.compare(sandbox, 1, 300, subject, "stubs")
    assert running["cut_short"] < running["stacks"] / 4, errors


@pytest.mark.parametrize("library", ["libc.so.6", "libsqlite3.so.0"])
def test_rules_from_code_agree_with_the_compilers(sandbox, library):
    oracle = programs.build("derive_oracle.c", f"-I{programs.ROOT}/sampler/x86_64",
                            programs.BUILD / "librumprof.a")
    counts = json.loads(sandbox.run(oracle, library).stdout)
    assert counts["undecoded"] < counts["functions"] / 100, counts
    assert counts["same"] > counts["calls"] / 2 and counts["different"] == 0, counts

"""Profiles to compare, whose truth is known, and `rumprof diff` on them.

    save(sandbox, "old.pprof", profile({"main;parse": 300}))    # in samples of 10 ms
    diff(sandbox, "old.pprof", "new.pprof")["whole"]
"""

import collections
import json

from support.validation import MS, START, Draft

PERIOD = 10 * MS


def profile(counts, *comments, labels=None, **options):
    """One thread's samples by stack, each with equal wall time and CPU time."""
    options.setdefault("duration", round(sum(counts.values()) * PERIOD))
    draft = Draft(comments=comments, period=PERIOD, **options)
    for stack, count in counts.items():
        time = round(count * PERIOD)
        draft.sample(stack, wall=time, cpu=time, labels=labels)
    return draft


def drawn(chance, weights, count):
    return collections.Counter(chance.choices(list(weights), list(weights.values()), k=count))


def server(process, sequence, work, *comments, seconds=10, **options):
    """A window in which a thread does that work, in samples, and otherwise waits for more."""
    tags = [f"#tag=runtime-id:{process}", f"#tag=profile_seq:{sequence}", "#total.windows=1"]
    length = seconds * 100 * PERIOD
    draft = profile(work, *tags, *comments, labels={"rumprof.state": "running"}, duration=length,
                    start=START + sequence * length, **options)
    return draft.sample("main;loop;epoll_wait", wall=length - sum(work.values()) * PERIOD, cpu=0,
                        labels={"rumprof.state": "blocked", "rumprof.wait": "poll"})


def operations(process, lengths, *comments, name="checkout"):
    """Each lasts that many samples, in `pay`. Between them, a second goes to `animate`."""
    events, spans, now = [], [], START
    for number, count in enumerate(lengths):
        events.append("#rum_event=" + json.dumps({
            "id": f"{process}-{number}", "type": "vital", "name": name, "start_ns": now,
            "duration_ns": count * PERIOD}))
        for stack, time in ("main;pay", count * PERIOD), ("main;animate", 100 * PERIOD):
            now += time
            spans.append((stack, time, now))
    draft = profile({}, "#process=1 app", f"#tag=runtime-id:{process}", "#tag=operation:custom",
                    *events, *comments, duration=now - START)
    for stack, time, end in spans:
        draft.sample(stack, wall=time, cpu=time, labels={"end_timestamp_ns": end})
    return draft


def pooled(main, worker, *comments, workers=4):
    """Each maps a thread's stacks to samples."""
    draft = profile({}, *comments, duration=sum(main.values()) * PERIOD)
    for thread, counts in enumerate([main] + workers * [worker], 10):
        for stack, count in counts.items():
            wait = {"usleep": "sleep", "pthread_cond_wait": "condition"}.get(stack.split(";")[-1])
            labels = {"rumprof.state": "blocked", "rumprof.wait": wait} if wait else None
            draft.sample(stack, wall=count * PERIOD, cpu=0 if wait else count * PERIOD,
                         thread=thread, labels=labels)
    return draft


def save(sandbox, name, content):
    path = sandbox.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(bytes(content))
    return name


def save_all(sandbox, folder, contents):
    for number, content in enumerate(contents):
        save(sandbox, f"{folder}/{number}.pprof", content)
    return folder


def diff(sandbox, *arguments):
    result = sandbox.rumprof("diff", "--json", *arguments)
    assert result.stdout, result.stderr
    answer = json.loads(result.stdout)
    assert result.returncode == ((answer["gate"] or {}).get("outcome") == "failed")
    return answer

"""Writes profiles from what each thread did in turn, and runs `rumprof why`.

    story = Story().thread(1, "ui", ("main;draw", 30, "running"), ("main;save", 400, "lock", 2))
    why(sandbox, story.event("error", "h", 30, 400))      # the lines that it prints
"""

import json

from support.validation import MS, START, Draft, save

LIBC = {"poll", "nanosleep", "pthread_mutex_lock", "pthread_cond_wait", "pthread_join", "fsync",
        "recv", "send", "accept", "waitpid", "read", "malloc", "futex_wait", "start_thread",
        "pthread_cond_timedwait", "usleep", "select"}


class Story(Draft):
    """Process 1 by default, so thread 1 is the main thread."""

    def __init__(self, process=1, has_states=True, is_timed=True, name="app", **options):
        own = [f"#process={process} {name}", f"#tag=runtime-id:r{process}"] if process else []
        super().__init__(comments=own, **options)
        self.message.mapping.add(id=2, filename=self.string("/lib/libc.so.6"))
        self.has_states, self.is_timed = has_states, is_timed

    def thread(self, number, name, *steps, at_ms=0):
        """A step is a stack from its root, its length, a state or a wait, and perhaps a holder."""
        for stack, length_ms, activity, *holder in steps:
            at_ms += length_ms
            labels = {"thread name": name} if name else {}
            if self.is_timed:
                labels["end_timestamp_ns"] = START + at_ms * MS
            if self.has_states and activity in ("running", "queued", "blocked"):
                labels["rumprof.state"] = activity
            elif self.has_states:
                labels |= {"rumprof.state": "blocked", "rumprof.wait": activity}
                labels |= dict(zip(["rumprof.holder"], holder))
            self.sample(stack, length_ms * MS, length_ms * MS * (activity == "running"), number,
                        labels)
            for function in LIBC.intersection(stack.split(";")):
                self.message.location[self._locations[function] - 1].mapping_id = 2
        return self

    def event(self, kind, identifier, start_ms, duration_ms=None, **more):
        record = {"id": identifier, "type": kind, "start_ns": START + start_ms * MS, **more}
        if duration_ms is not None:
            record["duration_ns"] = duration_ms * MS
        self.message.comment.append(self.string("#rum_event=" + json.dumps(record)))
        return self


def why(sandbox, *stories, options=()):
    result = sandbox.rumprof("why", *save(sandbox, stories), *options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


def explanations(sandbox, *arguments):
    result = sandbox.rumprof("why", *arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["explanations"]


POLL = "main;run_loop;poll"
PARK = "start_thread;work;pthread_cond_wait"


def locking(callers):
    return f"{callers};pthread_mutex_lock;futex_wait"


def chain_of_holders(**options):
    """`ui` hangs for a lock of `decoder`, which in turn waits for one of `writer`."""
    return (Story(**options)
            .thread(1, "ui", (POLL, 500, "poll"), ("main;run_loop;draw", 100, "running"),
                    (locking("main;run_loop;update_cache"), 400, "lock", 2), (POLL, 1000, "poll"))
            .thread(2, "decoder", (PARK, 550, "condition"),
                    ("start_thread;work;decode_image;malloc", 350, "running"),
                    (locking("start_thread;work;log_line"), 100, "lock", 3),
                    (PARK, 1000, "condition"))
            .thread(3, "writer", (PARK, 800, "condition"),
                    ("start_thread;work;flush_log;fsync", 200, "disk"), (PARK, 1000, "condition"))
            .thread(4, "spare", (PARK, 2000, "condition"))
            .event("error", "stall", 600, 400).event("vital", "op", 500, 500, name="open photo"))


def deadlock(length_ms=2000):
    return (Story()
            .thread(1, "ui", ("main;draw", 100, "running"),
                    (locking("main;transfer"), length_ms, "lock", 2))
            .thread(2, "auditor", (PARK, 100, "condition"),
                    (locking("start_thread;work;audit"), length_ms, "lock", 1))
            .event("error", "last", 100, length_ms, thread_id=1, is_fatal=True))


def scattered():
    """Two threads with one large cause, and many small ones of two kinds."""
    story = Story()
    for number in 1, 2:
        story.thread(number, "pool", ("main;hot", 200, "running"), ("main;hot", 600, "queued"),
                     *((f"main;step_{i}", 20, "running") for i in range(10)),
                     *((f"main;file_{i};fsync", 5, "disk") for i in range(2)))
    return story

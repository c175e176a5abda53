"""Writes window files as docs/reference/formats.md describes them, in place of a sampler.

    window = Window(duration_ns)
    thread = window.thread(7, "ui", cpu_ns=10 * MS)
    window.running(thread, 5 * MS, "parse", weight_ns=10 * MS)      # a function of truth.c
    window.state(thread, 10 * MS, BLOCKED, "rest")
    path = window.save(folder)
"""

import functools
import struct
import subprocess
import zlib

from support import programs

MS, SECOND = 10**6, 10**9
PERIOD_NS = SECOND // 101
START_NS = 1_790_000_000 * SECOND
RUNTIME_ID = "5d1c0c0e-0000-4000-8000-000000000001"
RUNNING, BLOCKED, UNOBSERVED, GONE, WOKEN = range(5)
LOCK = 4
NOT_SEALED, SEALED = range(2)
OFF_TICK, ON_TICK, IN_PLACE_OF_TICK = range(3)
RECORDS = {"begin": 1, "tag": 2, "module": 5, "frame": 6, "thread": 7, "rename": 8, "clock": 9,
           "running": 10, "state": 11, "checkpoint": 12, "loss": 13, "source": 20}


@functools.cache
def program():
    """The file whose functions the stacks name, and the address of each."""
    path = programs.build("truth.c", "-no-pie", "-Wl,--build-id=0x0123456789abcdef")
    rows = map(str.split, subprocess.check_output(["nm", path], text=True).splitlines())
    return path, {row[2]: int(row[0], 16) for row in rows if len(row) == 3}


def encode(field):
    if isinstance(field, str):
        return field.encode() + b"\0"
    return bytes([field]) if field < 128 else bytes([field & 127 | 128]) + encode(field >> 7)


class Window:
    def __init__(self, duration_ns, sequence=0, cpu_time=True, states=False):
        self.duration_ns, self.cpu_ns, self.thread_count = duration_ns, 0, 0
        self.data = bytearray(b"RPWINDOW" + struct.pack("<I", 1))
        start_ns = START_NS + sequence * duration_ns
        self.name = f"{start_ns}-{RUNTIME_ID}-{sequence}"
        self.add("begin", start_ns, PERIOD_NS, duration_ns, int(cpu_time), 7, sequence, RUNTIME_ID,
                 "truth", "", "", "", int(states))
        path, addresses = program()
        self.add("module", addresses["_init"], addresses["_fini"], 0x1000, 0, str(path),
                 "0123456789abcdef", 0, 0)
        self.add("frame", 0, 1, addresses["main"], 1, 0)
        self.frames = {"main": 1}

    def add(self, record, *fields):
        body = b"".join(map(encode, fields))
        head = struct.pack("<BH", RECORDS[record], len(body))
        self.data += head + body + struct.pack("<I", zlib.crc32(head + body))

    def stack(self, function):
        if function not in self.frames:
            self.add("frame", 1, 1, program()[1][function], 1, 0)
            self.frames[function] = len(self.frames) + 1
        return self.frames[function]

    def thread(self, system_id, name, cpu_ns=0, start_ns=0, exit_ns=0, routine=0, queued_ns=-1):
        self.add("thread", system_id, start_ns, routine, name)
        self.thread_count += 1
        self.add("clock", self.thread_count, cpu_ns, exit_ns, queued_ns + 1)
        self.cpu_ns += cpu_ns
        return self.thread_count

    def running(self, thread, time_ns, function, weight_ns=PERIOD_NS, origin=OFF_TICK):
        self.add("running", thread, time_ns, self.stack(function), weight_ns, 0, origin)

    def state(self, thread, time_ns, state, function=None, is_preempted=False, woken_ns=0,
              holder=0):
        self.add("state", thread, time_ns, state, self.stack(function) if function else 0, 0, 0,
                 LOCK if holder else 0, holder, int(is_preempted), woken_ns)

    def checkpoint(self, time_ns, seal=NOT_SEALED, profiler_cpu_ns=0, other_cpu_ns=0,
                   observer_cpu_ns=0):
        self.add("checkpoint", time_ns, self.cpu_ns + profiler_cpu_ns + other_cpu_ns,
                 profiler_cpu_ns, seal, observer_cpu_ns)

    def save(self, folder, sealed=True, **cpu_times):
        """One that is not sealed is as a killed host leaves it."""
        if sealed:
            self.checkpoint(self.duration_ns, SEALED, **cpu_times)
        path = folder / (self.name + (".window" if sealed else ".open"))
        path.write_bytes(self.data)
        return path

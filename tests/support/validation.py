"""Writes profiles and requests that can be broken in any way, and runs `rumprof validate`.

    draft = Draft().sample("main;work", wall=SECOND, cpu=SECOND)
    draft.message.location[0].mapping_id = 9          # the protobuf itself
    report = validate(sandbox, draft, request(draft, family=None), b"bytes", path)
    ids(report), ids(report, "error", "warning")
"""

import datetime
import json

from support import pprof

MS, SECOND = 10**6, 10**9
START = 1_790_000_000 * SECOND


class Draft:
    def __init__(self, types=(pprof.WALL, pprof.CPU), comments=(), start=START,
                 duration=10 * SECOND, period=9_900_990, unit="nanoseconds"):
        self.message = pprof.message_class()(time_nanos=start, duration_nanos=duration,
                                             period=period, string_table=[b""])
        self._strings, self._locations = {"": 0}, {}
        for kind in types:
            self.message.sample_type.add(type=self.string(kind), unit=self.string(unit))
        self.message.period_type.CopyFrom(self.message.sample_type[0])
        self.message.comment.extend(map(self.string, comments))
        self.message.mapping.add(id=1, memory_start=0x1000, memory_limit=0x100000)

    def string(self, text):
        if text not in self._strings:
            self._strings[text] = len(self.message.string_table)
            self.message.string_table.append(text.encode())
        return self._strings[text]

    def _location(self, names):
        """`outer+inner` is one location with an inlined function, and `?` one without a name."""
        if names not in self._locations:
            number = self._locations[names] = len(self._locations) + 1
            location = self.message.location.add(id=number, mapping_id=1, address=0x1000 + number)
            for name in reversed(names.split("+") if names != "?" else []):
                function = self.message.function.add(id=len(self.message.function) + 1,
                                                     name=self.string(name))
                location.line.add(function_id=function.id)
        return self._locations[names]

    def sample(self, stack="main;work", wall=2 * SECOND, cpu=SECOND, thread=7, labels=None):
        """The stack has its root first."""
        values = [cpu if kind.type == self._strings.get(pprof.CPU) else wall
                  for kind in self.message.sample_type]
        locations = [self._location(names) for names in stack.split(";")]
        sample = self.message.sample.add(location_id=locations[::-1], value=values)
        for key, value in (({"thread id": thread} if thread else {}) | (labels or {})).items():
            label = {"str": self.string(value)} if isinstance(value, str) else {"num": value}
            sample.label.add(key=self.string(key), **label)
        return self

    def __bytes__(self):
        return self.message.SerializeToString()


def window(sequence=0, *comments, start=None, runtime="r", **options):
    """A profile that says it is rumprof's, and by default follows the one before."""
    tags = [f"#tag=runtime-id:{runtime}", f"#tag=profile_seq:{sequence}"]
    return Draft(comments=["#process=1 app", *tags, *comments],
                 start=start or START + sequence * 10 * SECOND, **options)


def timestamp(epoch_ns):
    moment = datetime.datetime.fromtimestamp(epoch_ns // SECOND, datetime.timezone.utc)
    return f"{moment:%Y-%m-%dT%H:%M:%S}.{epoch_ns % SECOND:09}Z"


def request(draft, members=None, rum_events=None, event=None):
    """`members` change the usual event, where None removes one. `event` replaces it."""
    files = {"wall.pprof": bytes(draft)}
    if rum_events is not None:
        files["rum-mobile-events.json"] = json.dumps(rum_events).encode()
    start = draft.message.time_nanos or START
    usual = {"start": timestamp(start), "end": timestamp(start + 10 * SECOND), "version": "4",
             "attachments": list(files), "tags_profiler": "service:shop", "family": "native"}
    chosen = {key: value for key, value in (usual | (members or {})).items() if value is not None}
    parts = [("event", "event.json", event or json.dumps(chosen).encode()),
             *((name, name, data) for name, data in files.items())]
    body = b"".join(f'--B\r\nContent-Disposition: form-data; name="{name}"; filename="{file}"'
                    .encode() + b"\r\n\r\n" + data + b"\r\n" for name, file, data in parts)
    body += b"--B--"
    return (b"POST /api/v2/profile HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=B\r\n"
            b"Content-Length: %d\r\n\r\n" % len(body) + body)


def save(sandbox, inputs):
    paths = []
    for number, one in enumerate(inputs):
        if isinstance(one, (bytes, Draft)):
            (sandbox.folder / f"{number}.pprof").write_bytes(bytes(one))
            one = f"{number}.pprof"
        paths.append(one)
    return paths


def validate(sandbox, *inputs, expect=None):
    options = []
    if expect is not None:
        (sandbox.folder / "expected.json").write_text(json.dumps(expect))
        options = ["--expect", "expected.json"]
    result = sandbox.rumprof("validate", "--json", *options, *save(sandbox, inputs))
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == (1 if ids(report, "error") else 0) == (not report["ok"])
    return report


def findings(report, *severities):
    found = report["findings"] + [one for file in report["files"] for one in file["findings"]]
    return [one for one in found if not severities or one["severity"] in severities]


def ids(report, *severities):
    return [finding["id"] for finding in findings(report, *severities)]


def assert_clean(sandbox, *inputs):
    """How much of a live host's time has a stack depends on the load: tests/accuracy judges it."""
    report = validate(sandbox, *inputs)
    assert [finding for finding in findings(report, "error", "warning")
            if finding["id"] != "much-time-without-stack"] == []
    return report

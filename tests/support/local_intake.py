"""`rumprof intake` on a free port of loopback, and uploads for it.

    intake.add("service:shop", [{"wall": 5, "view": "cart"}])   # see make_upload; the JSON answer
    intake.get("sessions", service="shop")                      # the JSON of /api/v1/sessions?...
    intake.merged(view="cart").total(pprof.WALL)
"""

import collections
import contextlib
import datetime
import gzip
import http.client
import json
import threading
import urllib.parse

from support import pprof

SESSION = "c5b3c4ab-fa4a-4de9-8199-a522131ec48a"
SECOND = 10**9
START_NS = 1_778_147_697 * SECOND


def multipart(*parts):
    head = '--BOUNDARY\r\nContent-Disposition: form-data; name="{0}"; filename="{0}"\r\n\r\n'
    return b"".join(head.format(name).encode() + data + b"\r\n"
                    for name, data in parts) + b"--BOUNDARY--"


def time_text(second):
    moment = datetime.datetime.fromtimestamp(START_NS // SECOND + second, datetime.timezone.utc)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.000Z")


def make_event(tags, at=0, session=SESSION, **more):
    event = {"start": time_text(at), "end": time_text(at + 1), "tags_profiler": tags,
             "family": "native", "version": "4", "attachments": ["profile.pprof"]}
    return json.dumps(event | ({"session.id": session} if session else {}) | more).encode()


def make_upload(tags="service:shop", samples=({},), at=0, types=(pprof.WALL, pprof.CPU),
                unit="nanoseconds", comments=(), **event):
    """The second that is `at` seconds after START_NS.

    A sample may give its `function`, `view`, `wall` and `cpu` (the values of the first two types),
    `end`, in nanoseconds into that second or None, and `labels`. Each has a thread of its own,
    unless it gives its `thread`.
    """
    start_ns = START_NS + at * SECOND
    message = pprof.message_class()(time_nanos=start_ns, duration_nanos=SECOND, period=10**7)
    strings = {"": 0}

    def string(text):
        return strings.setdefault(text, len(strings))

    for kind in types:
        message.sample_type.add(type=string(kind), unit=string(unit))
    message.period_type.CopyFrom(message.sample_type[0])
    for number, given in enumerate(samples, 1):
        message.function.add(id=number, name=string(given.get("function", "work")))
        message.location.add(id=number).line.add(function_id=number)
        values = [given.get("wall", SECOND), given.get("cpu", 1000)]
        sample = message.sample.add(location_id=[number], value=values[:len(types)])
        sample.label.add(key=string("thread id"), num=given.get("thread", number))
        for key, text in given.get("labels", {}).items():
            sample.label.add(key=string(key), str=string(text))
        if end := given.get("end", SECOND):
            sample.label.add(key=string("end_timestamp_ns"), num=start_ns + end)
        if view := given.get("view"):
            sample.label.add(key=string("rum.view_id"), str=string(f"id of {view}"))
            sample.label.add(key=string("trace endpoint"), str=string(view))
    message.comment.extend(map(string, comments))
    message.string_table.extend(text.encode() for text in strings)
    return multipart(("event", make_event(tags, at, **event)),
                     ("profile.pprof", gzip.compress(message.SerializeToString(), mtime=0)))


class LocalIntake:
    def __init__(self, sandbox, *options, env=None, quiet=False, launcher=()):
        """`quiet` discards its output, which would fill the pipes in a test with many requests."""
        self.process = sandbox.start(*launcher, sandbox.cli, "intake", "--listen", "127.0.0.1:0",
                                     "--data", "data", *options, env=env)
        self.endpoint = self.process.stdout.readline().strip()
        assert self.endpoint, self.process.stderr.read()
        self.address = urllib.parse.urlsplit(self.endpoint).netloc
        self.url = f"http://{self.address}"
        self.ingest = f"{self.url}/ingest"
        for pipe in (self.process.stdout, self.process.stderr) if quiet else ():
            threading.Thread(target=self._discard, args=[pipe], daemon=True).start()

    @staticmethod
    def _discard(pipe):
        with contextlib.suppress(ValueError):  # the sandbox has closed it
            collections.deque(pipe, 0)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0

    def ask(self, path, body=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=120)) as link:
            link.request("GET" if body is None else "POST", path, body, headers or {})
            answer = link.getresponse()
            self.last_headers = answer.headers
            return answer.status, answer.read()

    def post(self, body, headers=None, path="/api/v2/profile"):
        kind = {"Content-Type": "multipart/form-data; boundary=BOUNDARY"}
        return self.ask(path, body, kind | (headers or {}))

    def add(self, *arguments, **options):
        status, answer = self.post(make_upload(*arguments, **options))
        assert status == 202, answer
        return json.loads(answer)

    def fetch(self, route, **query):
        status, answer = self.ask(f"/api/v1/{route}?{urllib.parse.urlencode(query)}")
        assert status == 200, answer
        return answer

    def get(self, route, **query):
        return json.loads(self.fetch(route, **query))

    def merged(self, **query):
        return pprof.parse(self.fetch("merge.pprof", **query))

    def pages(self, route, **query):
        pages = [self.get(route, **query)]
        while pages[-1]["next"]:
            pages.append(json.loads(self.ask(pages[-1]["next"])[1]))
        return [page[route] for page in pages]

    def ids(self, **query):
        return [upload["id"] for page in self.pages("uploads", **query) for upload in page]

    @property
    def uploads(self):
        return [upload for page in self.pages("uploads", limit=1000) for upload in page]

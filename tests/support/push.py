"""Requests for Pyroscope's Push API. A series is (labels, [pprof or (pprof, ID), ...])."""

import base64
import gzip
import json

from support import pprof
from support.outbox import make_profile

PATH = "/push.v1.PusherService/Push"
JSON, PROTOBUF = {"Content-Type": "application/json"}, {"Content-Type": "application/proto"}
LABELS = {"__name__": "process_cpu", "service_name": "shop"}


def plain_profile(**options):
    """That of make_profile, with the types that Pyroscope takes."""
    message = pprof.message_class().FromString(gzip.decompress(make_profile(**options)))
    message.string_table[:] = [text.removesuffix(b"-time") for text in message.string_table]
    return message.SerializeToString()


def _with_ids(samples):
    return [sample if isinstance(sample, tuple) else (sample, "") for sample in samples]


def as_json(*series, encode=base64.b64encode, member="rawProfile"):
    return json.dumps({"series": [
        {"labels": [{"name": name, "value": value} for name, value in labels.items()],
         "samples": [{member: encode(data).decode(), "ID": id} for data, id in _with_ids(samples)]}
        for labels, samples in series]}).encode()


def _field(number, data):
    size, length = len(data), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + data


def as_protobuf(*series):
    def pairs(number, items):
        return b"".join(_field(number, _field(1, first) + _field(2, second.encode()))
                        for first, second in items)

    return b"".join(_field(1, pairs(1, ((name.encode(), value) for name, value in labels.items()))
                           + pairs(2, _with_ids(samples))) for labels, samples in series)


def refusals():
    """(status, body, headers) for requests that Pyroscope and the local intake refuse alike."""
    good = plain_profile()
    return [(400, b"", PROTOBUF), (400, b"{}", JSON), (400, b"{", JSON),
            (400, b'{"series": [1]}', JSON),
            (400, as_json((LABELS, [good]), encode=lambda _: b"!!!!"), JSON),
            (400, as_protobuf((LABELS, [good]))[:-9], PROTOBUF),
            (400, as_protobuf(({"service_name": "shop"}, [good])), PROTOBUF),
            (400, as_protobuf((LABELS, [make_profile()])), PROTOBUF),
            (400, as_protobuf((LABELS, [plain_profile(start_ns=10**18)])), PROTOBUF),
            (415, as_json((LABELS, [good])), {"Content-Type": "text/plain"})]

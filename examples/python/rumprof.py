"""A small binding of rumprof's two libraries, which needs no struct and no compiler.

The profile shows the interpreter's and its extensions' native functions, by session and view.
"""

import contextlib
import ctypes
import enum
import uuid
from collections.abc import Iterator

_sdk = ctypes.CDLL("librumprof.so.1")
_service = ctypes.CDLL("librumprof-service.so.1")
_sdk.rumprof_strerror.restype = ctypes.c_char_p


class Consent(enum.IntEnum):
    PENDING = 0
    GRANTED = 1
    DENIED = 2


def _check(code: int, subject: str) -> None:
    if code < 0:
        raise OSError(-code, f"{subject}: {_sdk.rumprof_strerror(code).decode()}")


def _call(name: str, *arguments: object) -> None:
    encoded = [each.encode() if isinstance(each, str) else each for each in arguments]
    _check(getattr(_sdk, f"rumprof_{name}")(*encoded), name)


@contextlib.contextmanager
def profiling(consent: Consent, timeout_ms: int = 10_000, **options: object) -> Iterator[None]:
    """The options are the fields of both libraries' structs. A rate of 0 is 0%."""
    for key, value in options.items():
        _check(_sdk.rumprof_set_option(key.encode(), str(value).encode()), key)
    _call("enable", consent, None)
    service = ctypes.c_void_p()
    try:
        _check(_service.rumprof_service_start(None, ctypes.byref(service)), "service_start")
        yield
    finally:
        _call("disable")
        # What cannot be sent in time stays in the spool, for the next launch.
        _service.rumprof_service_stop(service, timeout_ms)


def set_consent(consent: Consent) -> None:
    _call("set_consent", consent)


def start_session(session_id: uuid.UUID, sample_rate: float = 100) -> None:
    _call("set_session", None, str(session_id), ctypes.c_float(sample_rate))


def start_view(name: str) -> None:
    _call("set_view", str(uuid.uuid4()), name)


def watch_thread(threshold_ms: int) -> None:
    _call("watch_thread", threshold_ms)


@contextlib.contextmanager
def busy() -> Iterator[None]:
    """One frame or event of a watched thread. If it lasts past the threshold, it is a hang."""
    _call("thread_busy")
    try:
        yield
    finally:
        _call("thread_idle")

"""rumprof_set_option, and the binding that is built on it."""

import errno
import re
import sys

import pytest

from support import pprof, sdk
from support.intake import Intake
from support.programs import BUILD, ROOT


def fields(header, name):
    text = (ROOT / "sdk/include" / header).read_text()
    body = re.sub(r"/\*.*?\*/", "", re.search(rf"struct {name} {{(.*?)\n}};", text, re.S)[1],
                  flags=re.S)
    return set(re.findall(r"(\w+);", body)) - {"size", "log_context", "upload_context"}


def test_every_field_has_a_key(sandbox):
    keys = fields("rumprof.h", "rumprof_options")
    keys |= fields("rumprof_service.h", "rumprof_service_options")
    app = sdk.App(sandbox)
    assert len(keys) > 30 and {key for key in keys if app.call("option", key, None) != 0} == set()
    for key in "log", "size", "is_profiling_enabled", "":
        assert app.call("option", key, "1") == -errno.ENOENT
    assert app.call("option", None, "1") == -errno.EINVAL


@pytest.mark.parametrize("rate, state", [("0", sdk.IDLE), ("0.0", sdk.IDLE),
                                         ("100", sdk.CONTINUOUS)])
def test_zero_means_zero(sandbox, rate, state):
    app = sdk.App(sandbox).do("option", "continuous_sample_rate", rate)
    assert app.enable(continuous_sample_rate=0).state == state


def test_a_struct_comes_first_and_a_variable_last(sandbox):
    app = sdk.App(sandbox, env={"RUMPROF_SERVICE": "variable", "RUMPROF_ENV": "variable",
                                "RUMPROF_APP_VERSION": "variable"})
    for key, value in [("service", "text"), ("env", "text"), ("app_version", "text"),
                       ("app_version", None), ("tags", "a:1,b:2"), ("sampling_hz", "50"),
                       ("record_cpu_time", "true")]:
        app.do("option", key, value)
    assert app.enable(service="struct", sampling_hz=70).status["sampling_hz"] == 70
    app.work().exit()
    [upload] = sdk.deliver(sandbox)
    assert {"service:struct", "env:text", "version:variable", "a:1", "b:2"} <= {
        *upload.profile.tags}
    assert pprof.CPU in upload.profile.types


def test_a_bad_or_late_value_changes_nothing(sandbox):
    app = sdk.App(sandbox).do("option", "sampling_hz", "50")
    for key, value in [("sampling_hz", "0"), ("continuous_sample_rate", "-1"), ("tags", "é" * 200),
                       ("record_cpu_time", "maybe"), ("application_id", "shop"),
                       ("spool_size", "0"), ("debuginfod", "2")]:
        assert app.call("option", key, value) == -errno.EINVAL, key
    assert app.enable().status["sampling_hz"] == 50
    assert app.call("option", "sampling_hz", "60") == -errno.EALREADY
    app.do("option", "endpoint", "http://127.0.0.1:1/").do("disable")
    assert app.do("option", "sampling_hz", "60").enable().status["sampling_hz"] == 60


def test_a_secret_as_text_never_goes_to_the_endpoint_of_a_struct(sandbox):
    app = sdk.App(sandbox).do("option", "headers", "X-Secret=other").enable().work().flush()
    with Intake() as intake:
        app.do("service_start", intake.url).do("service_stop", sdk.PATIENCE_MS)
    assert intake.accepted and all("X-Secret" not in each.headers for each in intake.requests)


def test_the_service_takes_the_options_of_the_enabled_copy_alone(sandbox):
    twin = sandbox.copy((BUILD / "librumprof.so.1").resolve(), "plugin")
    with Intake() as ours, Intake() as theirs:
        result = sandbox.run(sys.executable, "-B", "-c", f"""if True:
            import ctypes, errno, rumprof, time
            plugin, handle = ctypes.CDLL("{twin}"), ctypes.byref(ctypes.c_void_p())
            plugin.rumprof_set_option(b"endpoint", b"{theirs.url}")
            plugin.rumprof_set_option(b"headers", b"X-Secret=other")
            rumprof._sdk.rumprof_set_option(b"env", b"test")
            assert rumprof._service.rumprof_service_start(None, handle) == -errno.EBUSY
            with rumprof.profiling(rumprof.Consent.GRANTED, endpoint="{ours.url}"):
                time.sleep(0.1)
            """, env={"LD_LIBRARY_PATH": BUILD, "PYTHONPATH": ROOT / "examples/python"})
    assert result.returncode == 0, result.stderr
    assert ours.accepted and "X-Secret" not in ours.accepted[0].headers and not theirs.requests


def shop(sandbox, endpoint, answer):
    """The user has a key of their own, which is not for the app's endpoint."""
    result = sandbox.run(sys.executable, "-B", ROOT / "examples/python/shop.py", endpoint, "token",
                         answer, env={"LD_LIBRARY_PATH": BUILD, "DD_API_KEY": "the-users"})
    assert result.returncode == 0, result.stderr


def test_the_python_example_uploads_a_valid_session(sandbox):
    with Intake() as intake:
        shop(sandbox, intake.url, "accept")
    assert {upload.headers["DD-API-KEY"] for upload in intake.accepted} == {"token"}
    assert {view for upload in intake.accepted
            for view in upload.profile.label_values("trace endpoint")} == {"Home", "Checkout"}
    (sandbox.folder / "saved").mkdir()
    for number, upload in enumerate(intake.accepted):
        head = f"POST / HTTP/1.1\r\nContent-Type: {upload.headers['Content-Type']}\r\n\r\n"
        (sandbox.folder / f"saved/{number}.http").write_bytes(head.encode() + upload.body)
    assert sandbox.rumprof("validate", "saved").returncode == 0
    assert " hung for " in sandbox.rumprof("why", "saved", "--event", "hang").stdout


def test_the_python_example_sends_and_keeps_nothing_without_consent(sandbox):
    with Intake() as intake:
        shop(sandbox, intake.url, "decline")
    assert intake.requests == []
    [spool] = sandbox.home.glob(".local/state/rumprof/shop*")
    assert [path for pattern in ("*/*.window", "*/*.open", "outbox/*")
            for path in spool.glob(pattern)] == []

"""What a user has in the environment for other work reaches no vendor, and starts no upload."""

import gzip

import pytest

from support import outbox, pprof, sdk
from support.intake import Intake
from support.sdk import IDLE, NEVER, PATIENCE_MS, App

SECRET = "users-own"
KEYS = ["DD_API_KEY", "DD_CLIENT_TOKEN", "RUMPROF_BASIC_AUTH", "RUMPROF_HEADERS"]
TAGS = {"DD_TAGS": f"team:{SECRET},{SECRET}", "DD_ENV": SECRET, "DD_VERSION": SECRET,
        "DD_SERVICE": SECRET, "DD_EXTERNAL_ENV": SECRET}


def send(app, intake, *options):
    app.do("service_start", intake.url, *options).do("service_stop", PATIENCE_MS).exit()
    return intake.accepted


def assert_has_no_secret(upload):
    assert SECRET not in str(upload.headers) + upload.path and "Authorization" not in upload.headers
    for name, part in upload.parts.items():
        assert SECRET.encode() not in (gzip.decompress(part) if name.endswith("pprof") else part)


@pytest.mark.parametrize("env", [
    {"DD_API_KEY": SECRET, "DD_EXTERNAL_ENV": SECRET},
    {key: f"a:{SECRET}" for key in KEYS},
    {f"{key}_FILE": "secret" for key in KEYS},
    {"RUMPROF_API_KEY_FILE": "secret"},
    {"RUMPROF_CLIENT_TOKEN_FILE": "secret"},
], ids=lambda env: next(reversed(env)))
def test_an_endpoint_in_code_gets_no_credential_from_the_environment(sandbox, env):
    (sandbox.folder / "secret").write_text(f"a:{SECRET}")
    outbox.add_entry(sandbox, outbox.make_profile())
    with Intake() as vendor:
        (upload,) = send(App(sandbox, env=env), vendor, "client_token=")
    assert_has_no_secret(upload)


def test_the_code_can_give_every_credential(sandbox):
    outbox.add_entry(sandbox)
    with Intake() as vendor:
        (upload,) = send(App(sandbox), vendor, "basic_auth=a:b", "headers=X-Team=cart")
    assert [upload.headers[name] for name in ("DD-API-KEY", "Authorization", "X-Team")] == [
        "token", "Basic YTpi", "cart"]


def test_an_endpoint_in_the_environment_gets_no_credential_from_the_code(sandbox):
    outbox.add_entry(sandbox)
    with Intake() as other:
        app = App(sandbox, env={"RUMPROF_ENDPOINT": other.url})
        app.do("service_start", "").do("service_stop", PATIENCE_MS).exit()
    assert [upload.headers["DD-API-KEY"] for upload in other.accepted] == [None]


@pytest.mark.parametrize("options", [{"application_id": sdk.APPLICATION}, {}],
                         ids=["in the options", "in the session"])
def test_an_app_with_an_id_takes_no_tag_or_address_from_datadogs_variables(sandbox, options):
    with Intake() as vendor, Intake() as agent:
        app = App(sandbox, env=TAGS | {"DD_TRACE_AGENT_URL": agent.base})
        app.enable(tag="own:yes", **options).session(sdk.PICKED).work("wait_a", 30).do("disable")
        app.do("service_start", "", "client_token=").do("service_stop", PATIENCE_MS)
        uploads = send(app, vendor)
    assert uploads and not agent.requests
    for upload in uploads:
        assert_has_no_secret(upload)
        assert (upload.tags["service"], upload.tags["own"]) == ("script", "yes")


def test_nor_does_its_launch(sandbox):
    App(sandbox).enable(application_id=sdk.APPLICATION, app_launch_sample_rate=100,
                        continuous_sample_rate=NEVER).exit()
    App(sandbox, env=TAGS).work("wait_a", 30).exit()
    (upload,) = sdk.deliver(sandbox)
    assert_has_no_secret(upload)


@pytest.mark.parametrize("is_in_code", [True, False])
def test_an_app_that_has_yet_to_give_its_id_does_not_name_the_machine(sandbox, is_in_code):
    App(sandbox).enable().work("wait_a", 30).exit()
    with Intake() as intake:
        app = App(sandbox, env={} if is_in_code else {"RUMPROF_ENDPOINT": intake.url})
        app.do("service_start", intake.url if is_in_code else "", "client_token=")
        app.do("service_stop", PATIENCE_MS).exit()
    assert ["host" in upload.tags for upload in intake.accepted] == [not is_in_code]


def test_it_obeys_the_variable_that_turns_profiling_off(sandbox):
    app = App(sandbox, env={"DD_PROFILING_ENABLED": "false"})
    app.enable(application_id=sdk.APPLICATION).session(sdk.PICKED)
    assert app.do("flag", "is_profiling_enabled", "true").state == IDLE


def test_an_app_without_an_id_still_takes_datadogs_tags(sandbox):
    App(sandbox, env={"DD_ENV": "prod"}).enable().work("wait_a", 30).exit()
    assert sdk.deliver(sandbox)[0].tags["env"] == "prod"


@pytest.mark.parametrize("form", ["host", "url"])
@pytest.mark.parametrize("options, count", [([], 0), (["--protocol", "datadog"], 1)])
def test_a_run_with_an_output_uploads_only_when_told_to(sandbox, form, options, count):
    with Intake() as agent:
        env = {"host": {"DD_AGENT_HOST": "127.0.0.1", "DD_TRACE_AGENT_PORT": agent.port},
               "url": {"DD_TRACE_AGENT_URL": agent.base}}[form]
        result = sandbox.rumprof("run", "-o", "x.pprof", *options, "--", "sleep", "0.02", env=env)
    assert result.returncode == 0 and pprof.read(sandbox.folder / "x.pprof").total(pprof.WALL) > 0
    assert len(agent.requests) == count and not list(sandbox.home.rglob("*.entry"))

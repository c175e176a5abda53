"""Two apps with one name, and no spool of their choosing, keep their data, consent and flags."""

import dataclasses
import itertools
import json
import os
import shutil
import signal
import time

import pytest

from support import programs, remote, sdk
from support.intake import Intake
from support.sandbox import wait_until
from support.sdk import CONTINUOUS, DENIED, GRANTED, IDLE, LAUNCH, NEVER, PATIENCE_MS, App

SHOP_ID, GAME_ID = (f"abcdef01-0000-4000-8000-00000000000{digit}" for digit in "ab")


@dataclasses.dataclass
class Product:
    sandbox: object
    folder: str
    options: dict
    session_id: str | None = None  # the application's id, where only its sessions give it

    def launch(self, **env):
        program = self.sandbox.folder / self.folder / "app"
        if not program.exists():
            program.parent.mkdir(parents=True)
            shutil.copy(sdk.script(), program)
        return App(self.sandbox, program, env={"RUMPROF_SPOOL": None} | env)

    def start(self, consent=GRANTED, env=None, **options):
        app = self.launch(**env or {}).enable(consent, **self.options | options)
        if application := self.options.get("application_id", self.session_id):
            app.do("session", application, sdk.PICKED, 100)
        return app

    def record(self, **options):
        self.start(tag=f"maker:{self.folder}", **options).work("wait_a", 30).exit()

    def serve(self, app, intake):
        app.do("service_start", intake.url, *(f"{k}={v}" for k, v in self.options.items()
                                              if k == "service"))
        app.do("service_stop", PATIENCE_MS).exit()

    def deliver(self, **options):
        """Whose recordings the app's next run sends."""
        with Intake() as intake:
            self.serve(self.start(continuous_sample_rate=NEVER, **options), intake)
        return makers(intake)


def makers(intake):
    return [upload.tags["maker"] for upload in intake.accepted]


KINDS = {
    "ids": ({"application_id": SHOP_ID}, {"application_id": GAME_ID}),
    "no ids": ({}, {}),
    "ids in sessions": ({}, {}, SHOP_ID, GAME_ID),
    "one service": ({"application_id": SHOP_ID, "service": "app"},
                    {"application_id": GAME_ID, "service": "app"}),
    "one service and one id": ({"service": "app"}, {"application_id": GAME_ID, "service": "app"}),
}


def products(sandbox, kind="ids"):
    shop, game, *ids = KINDS[kind]
    return Product(sandbox, "shop", shop, *ids[:1]), Product(sandbox, "game", game, *ids[1:])


def plain_spool(sandbox):
    return sandbox.home / ".local/state/rumprof/app"


def leave_as_before(sandbox, *apps):
    """An entry and a window of each, in the one spool that 0.1.0 gave them."""
    for exports in True, False:
        for app in apps:
            app.record(spool=plain_spool(sandbox))
        if exports:
            sandbox.rumprof("service", "--spool", plain_spool(sandbox), "--once")
    assert len(list(plain_spool(sandbox).glob("*/*.[ew]*"))) == 2 * len(apps)


@pytest.mark.parametrize("kind", KINDS)
def test_an_app_neither_sends_nor_deletes_anothers_data(sandbox, kind):
    shop, game = products(sandbox, kind)
    env = {"DD_SERVICE": "users"}
    shop.record(env=env)
    assert game.deliver(env=env) == []
    game.start(DENIED, env=env).exit()
    assert shop.deliver(env=env) == ["shop"]


@pytest.mark.parametrize("kind", ["ids", "no ids", "one service and one id"])
def test_what_the_first_release_left_reaches_its_own_app(sandbox, kind):
    shop, game = products(sandbox, kind)
    leave_as_before(sandbox, shop, game)
    assert game.deliver() == ["game"] * 2
    game.start(DENIED).exit()
    assert shop.deliver() == ["shop"] * 2
    assert not list(sandbox.home.rglob("*.entry")) + list(sandbox.home.rglob("*.window"))


def test_a_denial_deletes_only_the_apps_own_old_data(sandbox):
    shop, game = products(sandbox, "one service")
    leave_as_before(sandbox, shop, game)
    game.start(DENIED).exit()
    assert (game.deliver(), shop.deliver()) == ([], ["shop"] * 2)
    assert not list(sandbox.home.rglob("*.entry"))


def test_old_data_follows_an_app_that_the_upgrade_moved(sandbox):
    shop, game = products(sandbox, "ids in sessions")
    leave_as_before(sandbox, shop, game)
    assert dataclasses.replace(shop, folder="shop-2").deliver() == ["shop"] * 2


@pytest.mark.parametrize("old, new, other", [
    ("shop-1.9/bin", "shop-1.10.2/bin", "shop2-1.9/bin"),
    ("releases/20260101120000", "releases/9fceb02", "releases/cafe"),
    (".mount_Shopa1B2c3", ".mount_ShopZz9yX8", ".mount_Gamea1B2c3"),
    ("snap/shop/41", "snap/shop/102", "snap/game/41"),
    (f"nix/store/{'a' * 32}-shop", f"nix/store/{'b' * 32}-shop", f"nix/store/{'a' * 32}-game"),
], ids=["version", "deployment", "AppImage", "snap", "Nix"])
def test_an_app_with_no_name_or_id_keeps_its_spool_in_its_next_release(sandbox, old, new, other):
    Product(sandbox, old, {}).record(spool=plain_spool(sandbox))
    sandbox.rumprof("service", "--spool", plain_spool(sandbox), "--once")
    Product(sandbox, old, {}).record()
    assert Product(sandbox, other, {}).deliver() == []
    assert Product(sandbox, new, {}).deliver() == [old] * 2


def test_old_data_that_no_app_takes_expires(sandbox):
    shop, game = products(sandbox)
    leave_as_before(sandbox, shop)
    for pattern, days in ("*.entry", 31), ("*.window", 29):
        (path,) = plain_spool(sandbox).rglob(pattern)
        os.utime(path, (time.time() - days * 86400,) * 2)
    assert (game.deliver(), shop.deliver()) == ([], ["shop"])


def test_a_chosen_spool_leaves_the_folder_before_its_tilde_alone(sandbox):
    (sandbox.folder / "data").mkdir(mode=0o700)
    result = sandbox.rumprof("service", "--spool", sandbox.folder / "data~1", "--once")
    assert result.returncode == 0 and not list((sandbox.folder / "data").iterdir())


def test_a_crash_during_the_sorting_loses_and_doubles_nothing(sandbox):
    shop, game = products(sandbox, "one service")
    leave_as_before(sandbox, shop, game)
    saved = shutil.copytree(sandbox.home, sandbox.folder / "saved")
    killer = programs.build("die_at_rename.c", "-shared", "-fPIC", name="die_at_rename.so")
    for step in 3, 6:  # four files are set apart, and then two are adopted
        shutil.rmtree(sandbox.home)
        shutil.copytree(saved, sandbox.home)
        app = shop.launch(LD_PRELOAD=killer, DIE_AT_RENAME=step)
        with Intake(then=503) as intake, pytest.raises((AssertionError, BrokenPipeError)):
            shop.serve(app.enable(continuous_sample_rate=NEVER, **shop.options), intake)
        assert app.process.wait() == -signal.SIGKILL
        for product in (game, shop) if step % 2 else (shop, game):
            assert product.deliver() == [product.folder] * 2


@pytest.mark.parametrize("kind", ["ids", "one service"])
def test_an_old_kill_switch_and_denial_hold_for_both(sandbox, kind):
    shop, game = products(sandbox, kind)
    shop.start(DENIED, spool=plain_spool(sandbox)).exit()
    remote.keygen(sandbox)
    (plain_spool(sandbox) / "remote.plist").write_bytes(
        remote.sign(sandbox, {"version": 1, remote.ENABLED: False}))
    for product in shop, game:
        app = product.launch().do("service_start", None, *itertools.starmap(
            "{}={}".format, product.options.items()))
        assert app.call("service_flush", PATIENCE_MS) != 0
        assert app.enable(**product.options).status["profiling_killed_by"] == "remote"
        app.exit()


def test_remote_flags_and_the_launch_are_one_apps(sandbox):
    shop, game = products(sandbox)
    shop.start(app_launch_sample_rate=100).exit()
    assert game.launch().state != LAUNCH
    assert shop.launch(DD_SERVICE="users").state == LAUNCH
    remote.keygen(sandbox)
    with remote.FlagServer(remote.sign(sandbox, {"version": 1, remote.ENABLED: False})) as server:
        sandbox.rumprof("service", "--service", "app", "--once", *server.options)
    assert (shop.start().state, game.start().state) == (IDLE, CONTINUOUS)


def test_a_launch_finds_its_spool_when_only_the_state_folder_is_unusable(sandbox):
    shop, _ = products(sandbox)
    env = {"XDG_STATE_HOME": "/dev/null/state", "TMPDIR": sandbox.folder}
    shop.start(env=env, app_launch_sample_rate=100).exit()
    assert shop.launch(**env).state == LAUNCH


def test_the_commands_find_each_apps_spool_and_plist(sandbox):
    shop, game = products(sandbox)
    shop.record()
    game.record()
    for command in "status", "service":
        result = sandbox.rumprof(command, "--service", "app")
        assert result.returncode != 0 and SHOP_ID in result.stderr and GAME_ID in result.stderr
    choice = ["--service", "app", "--application-id", GAME_ID]
    status = json.loads(sandbox.rumprof("status", *choice, "--json").stdout)
    assert status["contents"]["sealed_windows"]["count"] == 1
    with Intake() as intake:
        sandbox.rumprof("service", *choice, "--once", "--endpoint", intake.url)
    assert makers(intake) == ["game"]

    sandbox.write_defaults("app", {remote.HZ: 7})
    assert sandbox.rumprof("flags", "set", remote.ENABLED, "false", *choice).returncode == 0
    assert [(each["state"], each["sampling_hz"]) for each in
            (shop.start().status, game.start().status)] == [(CONTINUOUS, 7), (IDLE, 7)]
    result = sandbox.rumprof("flags", "get", remote.ENABLED, "--spool", status["spool"]["path"])
    assert result.stdout == "false\n"
    result = sandbox.rumprof("flags", "set", remote.HZ, 9, "--service", "app")
    assert f"app~{GAME_ID}.plist instead" in result.stderr


@pytest.mark.parametrize("kind", ["ids", "one service"])
def test_a_service_that_started_first_serves_the_app_of_its_name(sandbox, kind):
    with Intake() as intake:
        service = sandbox.start(sandbox.cli, "service", "--service", "app", "--endpoint",
                                intake.url)
        assert "serving" in service.stderr.readline()
        products(sandbox, kind)[0].record(window_seconds=0.1)
        wait_until(lambda: intake.accepted)


def test_two_commands_with_one_name_keep_their_backlogs(sandbox):
    def run(folder, intake):
        sandbox.rumprof("run", "--endpoint", intake.url, "--retry-delay", "0.001", "--tag",
                        f"maker:{folder}", "--", sandbox.copy("/bin/sleep", folder), "0.02")

    with Intake(then=503) as shops, Intake() as games:
        run("shop", shops)
        run("game", games)
        shops.then = 202
        run("shop", shops)
    assert (makers(shops), makers(games)) == (["shop"] * 2, ["game"])

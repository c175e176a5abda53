"""Chromium, OpenSSH and Python check for threads or enter sandboxes, and never notice rumprof."""

import shutil
import socket

import pytest

from support import hosts, programs
from support.browser import FLAGS
from support.chains import reaches_root
from support.hazards import OUTSIDE, assert_sampled, on, require_user_namespaces
from support.pprof import CPU, WALL
from support.sandbox import (DOCKER, FILTERED, NOBODY, ROOT, USER, Sandbox, wait_until,
                             without_perf)

PAGE = "<p id=sum></p><script>sum.textContent = 'the sum is ' + (40 + 2)</script>"

SSHD_CONFIG = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/key
AuthorizedKeysFile {folder}/key.pub
AuthenticationMethods publickey
PidFile none
StrictModes no
DisableForwarding yes
PermitUserRC no
ForceCommand echo welcome
"""
# Root's sshd needs this folder, and gets it where nobody else sees it.
WITH_OWN_RUN = ["unshare", "--mount", "sh", "-c",
                'mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd && exec "$@"', "sh"]

FORK = """
import os, sys, time
assert sys.version_info >= (3, 12)
for _ in range(2):
    while time.process_time() < 0.1:
        sum(range(100000))
    if child := os.fork():
        sys.exit(os.waitpid(child, 0)[1])
"""


def rooted(run):
    return run.profile.where(reaches_root)


@on((hosts.OUTSIDE, USER), (hosts.OUTSIDE, FILTERED))  # as root, Chromium has no sandbox
@pytest.mark.parametrize("is_enabled", [True, False], ids=["profiled", "kill switch"])
def test_chromium_prints_a_page_from_inside_its_sandbox(host, is_enabled):
    require_user_namespaces(host.sandbox)
    (host.sandbox.folder / "page.html").write_text(PAGE)
    host.sandbox.write_defaults("chromium", {"is_profiling_enabled": is_enabled})
    run = host.same("chromium", *FLAGS, "--user-data-dir=data", "--dump-dom", "page.html",
                    sampled=None, options=["--hz", "101"])
    assert "the sum is 42" in run.stdout
    if is_enabled:
        browser = rooted(run).with_label("process_name", "chromium")
        assert browser.total(CPU) > 0 and browser.total(WALL) > browser.total(CPU)
        assert len(browser.label_values("process_id")) > 1, run.profile.describe()
    else:
        assert not run.profile


def log_in_ten_times(box, mode, launcher):
    # So that no login is to an account of this machine's.
    own_users = {"LD_PRELOAD": "libnss_wrapper.so", "NSS_WRAPPER_PASSWD": box.folder / "passwd",
                 "NSS_WRAPPER_GROUP": "/dev/null"}
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        (box.folder / "sshd_config").write_text(SSHD_CONFIG.format(port=port, folder=box.folder))
        log = box.folder / f"{mode}.log"
        server = hosts.start(box, mode, "/usr/sbin/sshd", "-D", "-f", box.folder / "sshd_config",
                             "-E", log, launcher=launcher, env=own_users)
        wait_until(lambda: log.exists() and "listening" in log.read_text()
                   or server.poll() is not None)
        options = ["BatchMode=yes", "IdentitiesOnly=yes", "StrictHostKeyChecking=no",
                   "UserKnownHostsFile=/dev/null"]
        for _ in range(10):
            login = box.run("ssh", "-F", "none", "-i", "key", "-p", port,
                            *(f"-o{option}" for option in options), "guest@127.0.0.1", "true")
            assert login.stdout == "welcome\n", login.stderr + log.read_text()
        server.terminate()
        run = hosts.finish(box, server)
    assert log.read_text().count("Accepted publickey") == 10
    return run


@pytest.mark.parametrize("setting", [USER, FILTERED, pytest.param(ROOT, marks=pytest.mark.root),
                                     pytest.param(DOCKER, marks=pytest.mark.root)])
def test_sshd_takes_ten_logins_of_ten(setting):
    is_root = setting in (ROOT, DOCKER)
    # The mount needs more than Docker's capabilities, so those go after it.
    with Sandbox(setting=ROOT if is_root else setting) as box:
        launcher = [*WITH_OWN_RUN * is_root, *[without_perf()] * (setting == DOCKER)]
        assert box.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key").returncode == 0
        owner = box.home.stat()
        (box.folder / "passwd").write_text(
            f"guest:x:{owner.st_uid}:{owner.st_gid}::{box.home}:/bin/sh\n"
            f"sshd:x:{NOBODY}:{NOBODY}::/:/bin/false\n")
        log_in_ten_times(box, hosts.BARE, launcher)
        run = log_in_ten_times(box, hosts.OUTSIDE, launcher)
    server = rooted(run).with_label("process_name", "sshd")
    assert server.total(CPU) > 0 and server.total(WALL) > server.total(CPU), run.profile.describe()


@on(*OUTSIDE)
def test_python_forks_with_no_warning_of_threads(host):
    # Where an ordinary user can reach it.
    for folder in programs.BUILD.glob("python/*"):
        if folder.name in ("bin", "lib"):
            shutil.copytree(folder, host.sandbox.folder / "python" / folder.name, symlinks=True,
                            ignore=shutil.ignore_patterns("lib*.*", "site-packages", "idlelib"))
    command = "python/bin/python3.12", "-W", "always", "-c", FORK
    run = host.same(*command, sampled=None)
    assert host.bare(*command).stderr == "" and "Warning" not in run.stderr
    assert_sampled(run, "_PyEval_EvalFrameDefault")

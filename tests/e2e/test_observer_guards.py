"""The observer lends no rights to a host, waits for no stranger, and says when it has no room."""

import os
import resource
import socket
import struct
import subprocess

import pytest

from support import hosts, pprof, programs
from support.hazards import has_note
from support.sandbox import NOBODY

AS_NOBODY = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]


def run_setuid(sandbox, spool, *arguments):
    """Under root's run, an ordinary user names a spool, and starts a setuid program."""
    sandbox.folder.chmod(0o755)
    sandbox.cli = sandbox.copy_products("products") / "rumprof"
    program = sandbox.copy(programs.build("becomes_root.c"))
    program.chmod(0o4755)
    return hosts.run(sandbox, hosts.OUTSIDE, *AS_NOBODY, "env", f"RUMPROF_SPOOL={spool}",
                     "sh", "-c", '"$@"; exit', "sh", program, *arguments)


@pytest.mark.root
def test_a_setuid_programs_caller_cannot_choose_where_root_writes(sandbox):
    private = sandbox.folder / "private"
    private.mkdir(mode=0o700)
    run = run_setuid(sandbox, private / "spool", "wholly")
    assert list(private.iterdir()) == []
    assert has_note(run, "was not profiled")


@pytest.mark.root
def test_a_users_own_spool_gets_no_sample_of_a_setuid_program(sandbox):
    spool = sandbox.folder / "own"
    spool.mkdir(mode=0o700)
    os.chown(spool, NOBODY, NOBODY)
    run_setuid(sandbox, spool)
    windows = [path.read_bytes() for path in (spool / "windows").iterdir()]
    assert any(b"becomes_root" in window for window in windows)
    assert not any(str(sandbox.folder / "bin").encode() in window or b"\x04perf" in window
                   for window in windows)


def lingering_socket(server):
    """Closing it waits for a minute, since its peer never reads."""
    client = socket.create_connection(server.getsockname())
    client.setblocking(False)
    with pytest.raises(BlockingIOError):
        while True:
            client.send(bytes(1 << 16))
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 60))
    return client


def test_a_socket_that_lingers_does_not_hold_up_the_observer(sandbox):
    process = hosts.start(sandbox, hosts.OUTSIDE, "sh", "-c",
                          'echo "${RUMPROF_OBSERVER_ADDRESS%%:*}"; read -r _; sleep 0.5',
                          stdin=subprocess.PIPE)
    name = process.stdout.readline().strip()
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stranger:
            stranger.connect(f"\0rumprof-{name}")
            with lingering_socket(server) as payload:
                socket.send_fds(stranger, [b"x"], [payload.fileno()])
        process.stdin.write("\n")
        run = hosts.finish(sandbox, process)
    assert run.profile.with_label("process_name", "sleep").total(pprof.WALL) >= 0.5e9


def test_a_process_for_which_there_is_no_descriptor_is_counted(sandbox):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    run = hosts.run(sandbox, hosts.OUTSIDE, "sh", "-c",
                    "i=0; while [ $((i += 1)) -le 30 ]; do sleep 1 & done; wait",
                    preexec_fn=few_files)
    followed = len(run.profile.label_values("process_id"))
    assert 1 < followed < 31 and has_note(run, "ulimit -Hn")
    assert followed + run.profile.totals["loss.windows_not_written"] >= 31

"""Tab in a real bash, on a terminal."""

import os
import pty
import re

import pytest

from support.programs import BUILD

# Control-T writes down the line as it stands.
SETUP = r"""source "$COMPLETION"
bind -x '"\C-t": printf %s "$READLINE_LINE" >line; kill -9 $$'
PS1='ready> '
"""


def type_then(sandbox, keys):
    (sandbox.folder / "bashrc").write_text(SETUP)
    keyboard, terminal = pty.openpty()
    shell = sandbox.start("setsid", "-cw", "bash", "--rcfile", "bashrc", "-i", stdin=terminal,
                          stdout=terminal, stderr=terminal, start_new_session=False,
                          env={"COMPLETION": BUILD / "rumprof.bash", "TERM": "dumb",
                               "PATH": f"{sandbox.tmp}:/usr/bin:/bin"})
    os.close(terminal)
    with open(keyboard, "r+b", buffering=0) as screen:
        shown = b""
        while b"ready> " not in shown:
            shown += screen.read(4096)
        screen.write(f"{keys}\x14".encode())
        shell.wait(60)
    return (sandbox.folder / "line").read_text()


@pytest.mark.parametrize("typed, added", [
    ("va", "lidate "), ("--v", "ersion "), ("help fi", "xtures "), ("flags ro", "llout "),
    ("run --cp", "u-time "), ("top --cp", ""), ("flags sign --si", "gning-key "),
    ("top my", r"\ app.pprof "), (r"top my\ a", "pp.pprof "), ("run -o my", r"\ app.pprof "),
    ("run --defaults=my", r"\ app.pprof "), ("run --spool m", "ore/"), ("run --service my", ""),
    ("send --protocol p", "yroscope "), ("top --by=c", "pu "), ("run --cpu-time=f", "alse "),
    ("flags set --service a profiling_rec", "ord_cpu_time "), ("run --tag a:b --ex", "ec "),
    ("run --env prod -- only-in-p", "ath "), ("run only-in-path my", r"\ app.pprof "),
    ("run only-in-path --cp", ""), ("run -- --cp", ""), ("nonsense --j", ""),
    ("run --sampler t", "imer "), ("run --observer=i", "nside "), ("attach 1 --du", "ration "),
    ("attach my", ""), ("top -$(touch${IFS}ran) '$(touch${IFS}ran)' --fol", "ded ")])
def test_tab_completes(sandbox, typed, added):
    (sandbox.folder / "my app.pprof").touch()
    (sandbox.folder / "more").mkdir()
    (sandbox.tmp / "only-in-path").touch(0o755)
    assert type_then(sandbox, f"rumprof {typed}\t") == f"rumprof {typed}{added}"
    assert not (sandbox.folder / "ran").exists()


@pytest.mark.parametrize("command", ["run", "intake", "flags rollout"])
def test_the_options_offered_are_those_of_the_help(sandbox, command):
    """Escape and * inserts every completion."""
    offered = type_then(sandbox, f"rumprof {command} --\x1b*").split()[1 + len(command.split()):]
    listed = re.findall(r"^  (?:-\w, )?(--[-a-z]+) .*\n +\[",
                        sandbox.rumprof(*command.split(), "--help").stdout, re.M)
    assert sorted(offered) == sorted([*listed, "--help"])

"""`rumprof view` as a command. tests/peers has the page itself."""

import contextlib
import json
import os
import pty
import re
import shutil

import pytest

from support.sandbox import wait_until
from support.sources import with_lines
from support.validation import save

PROFILE = "fixtures/wall-and-cpu"


@pytest.fixture
def box(sandbox):
    assert sandbox.rumprof("fixtures", "fixtures").returncode == 0
    profile = next((sandbox.folder / PROFILE).glob("*.pprof"))
    (sandbox.folder / "app.pprof").write_bytes(profile.read_bytes())
    return sandbox


def test_the_page_is_named_after_its_input_and_stands_alone(box):
    result = box.rumprof("view", "app.pprof")
    path = box.folder / "app.pprof.html"
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{path}\n", "")
    page = path.read_text()
    assert "default-src 'none'" in page and "connect-src 'none'" in page
    assert page.count("Mike Bostock") >= 3
    assert box.rumprof("view", "app.pprof", "-o", "-").stdout == page


@pytest.mark.parametrize("arguments, complaint", [
    (["cut.pprof"], "cut.pprof"),
    (["app.pprof", "absent.pprof"], "absent.pprof"),
    (["app.pprof", "-o", "other.pprof"], "names a profile"),
    ([PROFILE, "-o", f"{PROFILE}/request.http"], "names a profile"),
    (["app.pprof", "-o", "absent/page.html"], "cannot write the page to absent/page.html"),
])
def test_a_refusal_names_its_cause_and_changes_no_file(box, arguments, complaint):
    def files():
        return {path: path.read_bytes() for path in box.folder.rglob("*") if path.is_file()}

    (box.folder / "cut.pprof").write_bytes((box.folder / "app.pprof").read_bytes()[:200])
    before = files()
    result = box.rumprof("view", *arguments)
    assert (result.returncode, result.stdout) == (1, "") and complaint in result.stderr
    assert files() == before


def test_folded_stacks_are_those_of_top(box):
    expected = box.rumprof("top", "--folded", "--by", "cpu", PROFILE).stdout
    assert box.rumprof("view", "--folded", "--by", "cpu", PROFILE, "-o", "out").returncode == 0
    assert expected and (box.folder / "out").read_text() == expected


def embedded_lines(sandbox, *names):
    """The text that --source takes of lines 1 and 3 of each file, by its name."""
    files = save(sandbox, [with_lines(name, {"main:1;work:3": 10}) for name in names])
    result = sandbox.rumprof("view", "--source", *files, "-o", "-")
    data = json.loads(re.search(r'id="data">(.*?)</script>', result.stdout)[1])
    found = {source["path"]: source["text"] for source in data["sources"] if "text" in source}
    assert f"from {len(found)} of the {len(names)} source files" in result.stderr
    return found


def test_source_text_is_the_same_however_its_file_was_saved(sandbox):
    text = 'é = "</script>";\nunsampled\n\tlast'
    forms = {"plain.c": text + "\n", "unended.C": text, "marked.rs": "\ufeff" + text,
             "dos.cpp": text.replace("\n", "\r\n"), "old mac.h": text.replace("\n", "\r")}
    for name, form in forms.items():
        (sandbox.folder / name).write_bytes(form.encode())
    (sandbox.folder / "odd.c").write_bytes(b"caf\xe9\n\n" + b"x" * 9000)
    assert embedded_lines(sandbox, *forms, "odd.c") == {
        "odd.c": {"1": "caf\ufffd", "3": "x" * 300 + "…"},
        **dict.fromkeys(forms, {"1": 'é = "</script>";', "3": "last"})}


def test_a_profile_cannot_bring_other_files_into_the_page(sandbox):
    for name in "key", "key.pem", ".env":
        (sandbox.folder / name).write_text("secret\n")
    (sandbox.folder / "link.c").symlink_to("key")
    (sandbox.folder / "binary.c").write_bytes(b"secret\n\0")
    (sandbox.folder / "folder.c").mkdir()
    os.mkfifo(sandbox.folder / "pipe.c")
    assert embedded_lines(sandbox, "key", "key.pem", ".env", "link.c", "binary.c", "folder.c",
                          "pipe.c", "absent.c") == {}


def test_the_page_opens_only_at_a_terminal_with_a_display(box):
    opener, log = box.tmp / "xdg-open", box.folder / "opened"
    opener.write_text(f'#!/bin/sh\necho "$1" >>{log}\n')
    opener.chmod(0o755)

    def view(name, display, at_terminal, *options):
        shutil.copy(box.folder / "app.pprof", box.folder / name)
        with contextlib.ExitStack() as stack:
            ends = [stack.enter_context(os.fdopen(fd, "rb")) for fd in pty.openpty()]
            result = box.rumprof("view", name, *options, env={"PATH": box.tmp, "DISPLAY": display},
                                 **{"stdout": ends[1]} if at_terminal else {})
            assert result.returncode == 0, result.stderr

    view("no-display", None, True)
    view("no-terminal", "mock", False)
    view("named", "mock", True, "-o", "named.html")
    view("both", "mock", True)
    wait_until(lambda: log.exists() and "both" in log.read_text())
    assert log.read_text() == f"{box.folder}/both.html\n"

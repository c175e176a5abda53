"""Follows a page as its reader would: saves its files, types its commands, and reads the output."""

import shutil

from support import programs
from support.installing import install
from support.manual import pages
from support.manual.exceptions import is_excepted
from support.manual.shell import PEERS, Shell, is_shown_by, programs_in
from support.sandbox import wait_until
from support.validation import MS, SECOND, Draft


def install_into_home(sandbox):
    install(sandbox, sandbox.home / ".local")


def write_a_doubtful_profile(sandbox):
    draft = Draft().sample("main;layout", wall=SECOND // 2, cpu=120 * MS)
    draft.sample("main;clock_nanosleep", wall=5 * SECOND // 2, cpu=360 * MS)
    (sandbox.home / "ui.pprof").write_bytes(bytes(draft))


def shorten_windows(sandbox):
    sandbox.write_defaults("shop", {"profiling_window_seconds": 0.1})


# What a page supposes that its reader has, besides a program to profile.
SCENES = {"docs/guide/getting-started.md": install_into_home,
          "docs/guide/embedding.md": install_into_home,
          "docs/reference/validation.md": write_a_doubtful_profile,
          "docs/reference/service.md": shorten_windows}


def followed_blocks(page):
    return [block for block in pages.blocks(page) if not is_excepted(block)]


def pages_with_commands(with_peers):
    used = {page: {program for block in followed_blocks(page) for command, _ in block.commands
                   for program in programs_in(command)} for page in pages.PAGES}
    return [page for page in used if used[page] and bool(used[page] & PEERS) == with_peers]


def went_as_shown(status, output, shown):
    """`shown` is None where the page gives no output."""
    if status:
        return False
    return "not uploaded" not in output if shown is None else is_shown_by(output, shown)


def follow(sandbox, page):
    (sandbox.home / "build").symlink_to(programs.BUILD)
    for name in "app", "shop", "server":
        shutil.copy(programs.build("any_app.c"), sandbox.home / name)
    if page in SCENES:
        SCENES[page](sandbox)
    with Shell(sandbox) as shell:
        for block in followed_blocks(page):
            if block.file:
                shell.save(block.file, block.text)
            for command, shown in block.commands:
                status, output = shell.type(command)
                story = f"{block}: `{command}` exited with {status}, and printed:\n{output}"
                assert went_as_shown(status, output, shown), story
        if shell.backend:
            wait_until(lambda: shell.backend.uploads)

"""Holds README.md, CONTRIBUTING.md, CHANGELOG.md and docs/ to the product."""

import json
import re
import shlex

import pytest

from support import programs
from support.manual import names, pages, reader, shell
from support.manual.exceptions import EXCEPTIONS, covers
from support.programs import BUILD, ROOT
from support.service import status
from support.validation import SECOND, Draft, validate

MAX_PICTURE_BYTES = 64 * 1024

each_page = pytest.mark.parametrize("page", pages.PAGES)


def block_with(page, words):
    (block,) = (block for block in pages.blocks(page) if words in block.text)
    return block


@pytest.mark.parametrize("page", reader.pages_with_commands(with_peers=False))
def test_the_commands_work(sandbox, page):
    reader.follow(sandbox, page)


@pytest.mark.parametrize("block", [block for page in pages.PAGES for block in pages.blocks(page)
                                   if block.language == "c"], ids=str)
def test_the_code_compiles(sandbox, block):
    headers = [] if block.file else ["-include", "rumprof_service.h"]
    result = sandbox.run("gcc", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *headers,
                         f"-I{ROOT}/sdk/include", "-x", "c", "-", input=block.text)
    assert result.returncode == 0, result.stderr


def test_each_way_of_linking_gives_an_app_that_starts(sandbox):
    reader.install_into_home(sandbox)
    (sandbox.folder / "app.c").write_text("#include <rumprof.h>\nint main(void) { return "
                                          "rumprof_enable(RUMPROF_CONSENT_GRANTED, 0); }")
    libraries = sandbox.home / ".local/lib"
    ways = [how.strip("`") for _, how in pages.table("docs/reference/sdk.md", "way")
            if "pkg-config" in how]
    assert ways
    for flags in ways:
        result = sandbox.run("sh", "-c", f"cc app.c {flags} -o app && ./app", env={
            "PKG_CONFIG_PATH": libraries / "pkgconfig",
            "LD_LIBRARY_PATH": None if "--static" in flags else libraries})
        assert result.returncode == 0, flags + result.stderr


def why_untested(block, later_blocks):
    if block.file:
        is_read = any(block.file in command for later in later_blocks
                      for command, _ in later.commands)
        return None if is_read else f"no later command reads {block.file}"
    if block.commands:
        return next(filter(None, (shell.hazard(command) for command, _ in block.commands)), None)
    return None if block.info in ("c", "text usage") else f"no test takes '```{block.info}'"


@each_page
def test_every_block_is_tested(page):
    assert not re.search(r"^ *(```|~~~)", pages.prose(page), re.M), "a fence is not closed"
    blocks = reader.followed_blocks(page)
    untested = [f"{block}: {why}" for number, block in enumerate(blocks)
                if (why := why_untested(block, blocks[number + 1:]))]
    assert not untested, "\n".join([
        *untested, "Give it one of the kinds under 'The manual' in CONTRIBUTING.md, or list it in "
        "tests/support/manual/exceptions.py with the reason and the test that covers it."])


def test_each_exception_is_needed_and_names_a_real_test():
    for entry in EXCEPTIONS:
        assert any(covers(entry, block) for block in pages.blocks(entry.page)), entry
        file, _, function = (entry.test or "").partition("::")
        assert not file or function in (ROOT / file).read_text(), entry


@each_page
def test_what_a_page_names_exists(page):
    assert names.unknown_on(page) == []


@each_page
def test_links_resolve(page):
    assert [(file, anchor) for file, anchor in pages.links(page) if not (ROOT / file).exists()
            or anchor and anchor not in pages.anchors(file)] == []


def test_the_readme_links_every_page():
    assert set(pages.PAGES) - {file for file, _ in pages.links("README.md")} == {"README.md"}


def test_every_picture_is_shown_and_small():
    shown = {ROOT / file for page in pages.PAGES for file, _ in pages.links(page)}
    pictures = [path for path in ROOT.glob("docs/**/*.*") if path.suffix != ".md"]
    assert pictures and [path for path in pictures
                         if path not in shown or path.stat().st_size > MAX_PICTURE_BYTES] == []


def test_the_changelog_has_this_version():
    version = names.output_of(BUILD / "rumprof", "--version").split()[1]
    assert re.search(rf"^## {re.escape(version)}\b", pages.read("CHANGELOG.md"), re.M)


def test_the_readme_is_short_and_its_figures_are_the_measured_ones():
    assert pages.read("README.md").count("\n") <= 80
    rows = pages.table("README.md", "at 101 Hz[^|]*")
    performance = pages.read("docs/reference/performance.md")
    measured = set(re.findall(r"(?<=\| )[\d.,]+(?= \|)", performance))
    assert rows and [row for row in rows if not set(row[1:]) <= measured] == []


def test_each_quoted_message_is_the_products():
    """Capitals stand for the reader's own names, and `...` for what is left out."""
    built = b"".join((BUILD / name).read_bytes() for name in ("rumprof", "librumprof.so"))
    cells = [row[0] for row in pages.table("docs/reference/troubleshooting.md", "message")]
    parts = [part.strip(" :;") for cell in cells for quote in re.findall(r"`([^`]+)`", cell)
             for part in re.split(r"\.\.\.|\b(?:FILE|DIR|URL|N)\b", quote)]
    assert len(parts) >= len(cells) > 0
    assert [part for part in parts if part.encode() not in built] == []


def test_each_loss_counter_is_explained(sandbox):
    sandbox.rumprof("service", "--once", "--spool", sandbox.spool)
    explained = [name for row in pages.table("docs/reference/troubleshooting.md", "counter")
                 for name in re.findall(r"`(\w+)`", row[0])]
    assert sorted(explained) == sorted(status(sandbox)["losses"]["hosts"])


def test_the_validators_json_is_as_shown(sandbox):
    draft = Draft().sample(cpu=3 * SECOND).sample(cpu=4 * SECOND, thread=8)
    (sandbox.folder / "a.pprof").write_bytes(bytes(draft))
    report = validate(sandbox, "a.pprof")
    report["files"][0]["findings"][0].update(message="...", advice="...")
    assert report == json.loads(block_with("docs/reference/validation.md", '"findings"').text)


def test_the_programs_unit_is_sound_and_its_command_records(sandbox):
    unit = block_with("docs/reference/service.md", "[Unit]").text.replace(
        "/usr/local/bin/rumprof", str(sandbox.cli)).replace(
        "/usr/bin/shop", str(programs.build("any_app.c")))
    command = re.search("ExecStart=(.*)", unit)[1].replace("%S", str(sandbox.folder))
    assert sandbox.run(*shlex.split(command)).returncode == 0
    spool = sandbox.folder / re.search("StateDirectory=(.*)", unit)[1]
    assert status(sandbox, "--spool", spool)["contents"]["sealed_windows"]["count"] == 1
    (sandbox.folder / "shop.service").write_text(unit)
    result = sandbox.run("systemd-analyze", "verify", "./shop.service")
    assert result.returncode == 0 and "shop.service" not in result.stderr, result.stderr


@pytest.mark.parametrize("code, unknown", [
    ("rumprof run --cpu-time -- ./app --its-own", []), ("rumprof tops", ["rumprof tops"]),
    ("A=b rumprof top --hz 5", ["rumprof top --hz"]), ("make test tset", ["make tset"]),
    ("rumprof flags sign --json", ["rumprof flags sign --json"]), ("DD_NONE=1", ["DD_NONE"]),
    ("tools/none.sh build", ["tools/none.sh"]), ("make bench BENCH_FLAGS='--no'", ["--no"])])
def test_a_made_up_name_is_found(code, unknown):
    assert list(names.unknown_in(code)) == unknown


@pytest.mark.parametrize("command", [
    "sudo make install", "cat a && systemctl start b", "cat $(apt list)", "cat /etc/a",
    "curl a.test", "rumprof send a --endpoint https://a.test/", "DD_CLIENT_TOKEN=a rumprof send b",
    "rumprof intake --listen 0.0.0.0:8127", "rumprof send a --endpoint http://localhost/"])
def test_a_command_that_reaches_beyond_the_test_is_not_typed(command):
    assert shell.hazard(command)


def test_output_is_compared_line_by_line():
    assert shell.is_shown_by("a\nb 12 ms\nc\nd\n", "a\nb ... ms\n...\n")
    for shown in "a\n", "a...c\n", "...\nb\n...\n", "":
        assert not shell.is_shown_by("a\nb 12 ms\nc\n", shown)


@pytest.mark.parametrize("shown", [None, "...\n", "a\n"])
def test_a_command_must_succeed_whatever_output_is_shown(shown):
    assert reader.went_as_shown(0, "a\n", shown)
    assert not reader.went_as_shown(1, "a\n", shown)


def test_a_failure_early_in_a_pipeline_is_seen(sandbox):
    with shell.Shell(sandbox) as typed:
        assert typed.type("cat missing | cat")[0] == 1

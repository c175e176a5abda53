"""The manual's pages, and their fenced blocks. CONTRIBUTING.md says how each kind is tested.

    for block in blocks("README.md"): block.language, block.file, block.text, block.commands
"""

import dataclasses
import os
import re

from support.programs import ROOT

PAGES = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md",
         *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^( *)(```+|~~~+)([^\n]*)\n(.*?)^\1\2$", re.M | re.S)
# A command goes on after a backslash or an operator, and over indented lines.
COMMAND_END = re.compile(r"(?<![\\|])(?<!&&)\n(?![ }])")


@dataclasses.dataclass(frozen=True)
class Block:
    page: str
    line: int
    info: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def language(self):
        return self.info.partition(" ")[0]

    @property
    def file(self):
        """The name under which the reader saves it, or None."""
        name = self.info.partition(" ")[2]
        return name if "." in name else None

    @property
    def commands(self):
        """Each with the output that the page shows, or None. Other languages have none."""
        if self.language == "console":
            return [re.match(r"((?:.*\\\n)*.*)\n([\s\S]*)", part).groups()
                    for part in re.split(r"^\$ ", self.text, flags=re.M)[1:]]
        if self.info == "sh":
            return [(command, None) for command in COMMAND_END.split(self.text) if command]
        return []


def read(page):
    return (ROOT / page).read_text()


def blocks(page):
    text = read(page)
    return [Block(page, text.count("\n", 0, found.start()) + 1, found[3].strip(),
                  re.sub(f"(?m)^{found[1]}", "", found[4])) for found in FENCED.finditer(text)]


def prose(page):
    return FENCED.sub("", read(page))


def code_spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def links(page):
    """The file and the anchor of each link or picture that stays within the repository."""
    found = re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]+`", "", prose(page)))
    return [(os.path.normpath(os.path.join(os.path.dirname(page), path)) if path else page, anchor)
            for path, _, anchor in (link.partition("#") for link in found if "://" not in link)]


def anchors(page):
    """As GitHub makes them."""
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.+)$", prose(page), re.M)]


def table(page, first_heading):
    """The cells of every row, in each table whose first column has that heading."""
    bodies = re.findall(rf"^\| {first_heading} \|.*\n\|[-|]+\n((?:\|.*\n)+)", prose(page), re.M)
    return [row[2:-2].split(" | ") for body in bodies for row in body.splitlines()]

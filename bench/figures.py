"""The benchmark's figures, their limits, and the tables that show them."""

import dataclasses
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence

from harness import BARE, FLOOR, INSIDE, Subject


@dataclasses.dataclass
class Figure:
    value: float
    interval: tuple[float, float] | None = None  # 95% confidence
    repeats: list[float] = dataclasses.field(default_factory=list)


def median(repeats: Sequence[float]) -> Figure:
    """From six repeats on, with the sign test's interval, which assumes no distribution."""
    ordered, count = sorted(repeats), len(repeats)
    outside, tail = 0, 0
    while (tail := tail + math.comb(count, outside)) * 40 <= 2 ** count:
        outside += 1
    interval = (ordered[outside - 1], ordered[-outside]) if outside else None
    return Figure(statistics.median(ordered), interval, list(repeats))


def added(repeats: Mapping[Subject, Sequence[float]]) -> dict[Subject, Figure]:
    """What each subject adds to the bare program's figure of the same round."""
    return {subject: median([value - bare for value, bare in zip(values, repeats[BARE])])
            for subject, values in repeats.items() if subject != BARE}


@dataclasses.dataclass
class Row:
    name: str
    unit: str
    figures: dict[str, Figure]  # by subject
    at_most: float | None = None
    at_least: float | None = None
    digits: int = 2
    detail: str = ""

    @property
    def verdict(self) -> str:
        if self.at_most is None and self.at_least is None:
            return ""
        value = self.figures["rumprof"].value
        held = ((self.at_most is None or value <= self.at_most)
                and (self.at_least is None or value >= self.at_least))
        return "held" if held else "MISSED"

    def number(self, value: float) -> str:
        return f"{round(value, self.digits) + 0:,.{self.digits}f}"

    def cell(self, subject: str) -> str:
        figure = self.figures.get(subject)
        if figure is None:
            return "-"
        if figure.interval is None:
            return self.number(figure.value)
        low, high = map(self.number, figure.interval)
        return f"{self.number(figure.value)} ({low} to {high})"

    def cells(self, peers: Sequence[str]) -> list[str]:
        limit = " ".join(f"{sign} {bound:g}" for sign, bound in
                         ((">=", self.at_least), ("<=", self.at_most)) if bound is not None)
        return [self.name, self.unit, self.cell(FLOOR.name), self.cell("rumprof"), limit,
                self.verdict, *map(self.cell, peers)]


def with_inside(row: Row, at_most: float | None = None) -> Iterator[Row]:
    """Gives the in-process sampler's figure, if any, a row and an upper limit of its own."""
    figures = dict(row.figures)
    inside = figures.pop(INSIDE, None)
    yield dataclasses.replace(row, figures=figures)
    if inside:
        floor = {key: figure for key, figure in figures.items() if key == FLOOR.name}
        yield dataclasses.replace(row, name=f"{row.name}, sampler inside", at_most=at_most,
                                  figures=floor | {"rumprof": inside}, detail="")


def named(figures: Mapping[Subject, Figure]) -> dict[str, Figure]:
    return {subject.name: figure for subject, figure in figures.items()}


def table(rows: Sequence[Row], peers: Sequence[str]) -> str:
    """Markdown, padded so that it reads in a terminal too."""
    lines = [["figure", "unit", "floor", "rumprof", "limit", "result", *peers],
             *(row.cells(peers) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)

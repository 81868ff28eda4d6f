"""What a report says, apart from how any format shows it. All strings are plain text, never markup."""

import re
import sys
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

Tone = Literal["plain", "strong", "quiet", "good", "warn", "bad"]

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """Escapes the characters that would control a terminal or reorder a line. Newlines stay."""
    return _CONTROL.sub(lambda found: "    " if found[0] == "\t" else ascii(found[0])[1:-1], text)


def say(line: str) -> None:
    """Prints a line of progress for a caller in Python, who has no console of jaxlat's."""
    print(visible(line), file=sys.stderr, flush=True)


def one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n")


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    lines: list[str]
    tone: Tone = "plain"


@dataclass(frozen=True)
class Code:
    text: str
    """It is shown as it is and never wrapped, so that it can be pasted."""


@dataclass(frozen=True)
class Column:
    title: str
    left: bool = False
    narrows: Literal["path", "name"] | None = None
    """In a narrow terminal a path loses its middle, and after a long name the row goes on in the next line."""


@dataclass(frozen=True)
class Row:
    cells: list[str]
    """A short row leaves the rest of its line to `remark`."""
    remark: str = ""
    tone: Tone = "plain"
    split: list[float] = field(default_factory=list)
    """The parts of the row's bar, in the order of the table's legend."""


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: list[Row]
    labels: int = 1
    """How many columns at the left name the row."""
    legend: list[str] = field(default_factory=list)
    """A part that no row has is empty, so that the others keep their looks."""
    groups: bool = False
    """Whether a terminal always gives those columns lines of their own."""

    @cached_property
    def longest_bar(self) -> float:
        return max((sum(row.split) for row in self.rows), default=0.0)

    def bar_lengths(self, row: Row, width: int) -> list[int]:
        """Rounds a bar's parts by largest remainder. The largest row fills `width`, and any other gets at least 1."""
        total = sum(row.split)
        if total <= 0:
            return [0] * len(row.split)
        width = max(round(width * total / self.longest_bar), 1)
        exact = [part / total * width for part in row.split]
        lengths = [int(length) for length in exact]
        for index in sorted(range(len(exact)), key=lambda i: lengths[i] - exact[i])[: width - sum(lengths)]:
            lengths[index] += 1
        return lengths


@dataclass(frozen=True)
class Item:
    lead: str
    place: str
    text: str
    more: list[str] = field(default_factory=list)
    code: str = ""
    tone: Tone = "warn"


@dataclass(frozen=True)
class Items:
    """Findings or failures: each a cost or a label, a place, a sentence and what follows from it."""

    items: list[Item]


@dataclass(frozen=True)
class Widget:
    """Something that only a page can show: the name of its template, and that template's data."""

    template: str
    data: dict[str, object]


Block = Heading | Paragraph | Code | Table | Items | Widget


@dataclass(frozen=True)
class Document:
    title: str
    blocks: list[Block]


BAR_GLYPHS = "░▒█·"

"""Lay a table out in a terminal's width.

Rich's own table cannot let a remark span columns, and wraps or cuts numbers when it runs out of room. Here
numbers are never cut: the gaps narrow first, and then labels move to lines of their own.
"""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.text import Text

from jaxlat.render.document import BAR_GLYPHS, Row, Table, bar_lengths, one_line

STYLES = {"plain": "", "strong": "bold", "quiet": "dim", "good": "green", "warn": "yellow", "bad": "red"}
_BAR_STYLES = ("cyan", "magenta", "yellow", "green")
_NARROWEST_BAR, _WIDEST_BAR, _NARROWEST_TEXT = 5, 24, 14


def lines(table: Table, width: int) -> Iterator[Text]:
    cells = [[one_line(cell) for cell in row.cells] for row in table.rows]
    titles = [one_line(column.title) for column in table.columns]
    widths = [max(cell_len(row[i]) for row in (titles, *cells) if i < len(row)) for i in range(len(titles))]
    has_bar = any(row.split for row in table.rows)
    moved, gap, spare = _fit(table, widths, width - (_NARROWEST_BAR + 1 if has_bar else 0))
    bar = min(_NARROWEST_BAR + 1 + spare - gap, _WIDEST_BAR) if has_bar and spare >= 0 else 0

    def join(row: list[str]) -> str:
        padded = (_pad(row[i], widths[i], table.columns[i].left) for i in range(moved, len(row)))
        return " " + (" " * gap).join(padded)

    if any(titles):
        yield Text(join(titles).rstrip(), "bold")
    group: list[str] = []
    for row, texts in zip(table.rows, cells, strict=True):
        if texts[:moved] != group:
            group = texts[:moved]
            yield Text(" " + "  ".join(f"{t}={c}" if t else c for t, c in zip(titles, group, strict=False)), "italic")
        yield _finish(join(texts), row, gap, bar, width)
    if bar:
        legend = Text(" ")
        for glyph, style, name in zip(BAR_GLYPHS, _BAR_STYLES, table.legend, strict=False):
            if name:
                legend.append(" " + glyph, style).append(f" {name} ", "dim")
        legend.rstrip()
        legend.pad_left(max(len(join(titles)) + gap + bar - len(legend), 0))
        yield legend


def _fit(table: Table, widths: list[int], room: int) -> tuple[int, int, int]:
    """How many label columns to move out, the gap, and the room left over. It may narrow `widths`."""
    keeping_one = range(max(table.labels, 1))
    layouts = [
        *((moved, gap) for moved in keeping_one for gap in (3, 2)),
        *((moved, 1) for moved in keeping_one),
        *((table.labels, gap) for gap in (2, 1)),
    ]
    for moved, gap in [(table.labels, gap) for gap in (3, 2, 1)] if table.groups else layouts:
        shrinking = [i for i in range(moved, len(widths)) if table.columns[i].shrinks and gap < 3]
        spare = room - 1 - sum(widths[moved:]) - gap * (len(widths) - moved - 1)
        while spare < 0 and shrinking and widths[widest := max(shrinking, key=widths.__getitem__)] > _NARROWEST_TEXT:
            widths[widest] -= 1
            spare += 1
        if spare >= (8 if gap == 3 else 0):
            break
    return moved, gap, spare


def _pad(text: str, width: int, left: bool) -> str:
    if cell_len(text) > width:
        text = text[-width:]
        while cell_len(text) >= width:
            text = text[1:]
        text = "…" + text
    padding = " " * (width - cell_len(text))
    return text + padding if left else padding + text


def _finish(start: str, row: Row, gap: int, bar: int, width: int) -> Text:
    line = Text()
    line.append(start, "" if row.remark else STYLES[row.tone])
    if row.remark:
        remark = one_line(row.remark)
        fits = cell_len(start) + gap + cell_len(remark) <= width
        line.append(" " * gap if fits else "\n   ").append(remark, STYLES[row.tone])
    elif row.split and bar:
        line.append(" " * gap)
        for glyph, style, length in zip(BAR_GLYPHS, _BAR_STYLES, bar_lengths(row.split, bar), strict=False):
            line.append(glyph * length, style)
    line.rstrip()
    return line

"""Lay a table out in a terminal's width.

Rich's own table cannot let a remark span columns, and wraps or cuts numbers when it runs out of room. Here
numbers and names are never cut: the gaps narrow first, then paths, and then labels move to lines of their own.
"""

from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from jaxlat.render.document import BAR_GLYPHS, Row, Table, one_line

STYLES = {"plain": "", "strong": "bold", "quiet": "dim", "good": "green", "warn": "yellow", "bad": "red"}
_BAR_STYLES = ("cyan", "magenta", "yellow", "green")
_NARROWEST_BAR, _WIDEST_BAR = 8, 24
_NARROWING = (("path", 22), ("name", 12), ("path", 14))


def lines(table: Table, width: int) -> Iterator[Text]:
    cells = [[one_line(cell) for cell in row.cells] for row in table.rows]
    titles = [one_line(column.title) for column in table.columns]
    widths = [max(cell_len(row[i]) for row in (titles, *cells) if i < len(row)) for i in range(len(titles))]
    has_bar = any(row.split for row in table.rows)
    moved, gap, spare = _fit(table, widths, width - (_NARROWEST_BAR + 1 if has_bar else 0))
    bar = min(_NARROWEST_BAR + 1 + spare - gap, _WIDEST_BAR) if has_bar and spare >= 0 else 0

    def join(row: list[str]) -> str:
        """Puts each cell under its column. After a cell that is too wide, the row goes on in the next line."""
        done = ""  # The row's finished lines.
        line = " "
        start = 1  # Where the current column starts.
        for i in range(moved, len(row)):
            column = table.columns[i]
            text = shortened(row[i], widths[i]) if column.narrows == "path" and ":" in row[i] else row[i]
            padding = " " * (widths[i] - cell_len(text))
            if text and cell_len(line) > start:  # The previous cell reaches into this column.
                done, line = f"{done}{line.rstrip()}\n", ""
            # A name that would pass the terminal's edge gets a line of its own, at the right.
            if padding == "" and start + cell_len(text) > width and line.strip() and column.narrows:
                done = f"{done}{line.rstrip()}\n"
                line = " " * max(width - cell_len(text), 1) + text
            elif text:
                line += " " * (start - cell_len(line)) + (text if column.left else padding + text)
            start += widths[i] + gap
            if cell_len(line) > start - gap:
                line += " " * gap
        return done + line + " " * (start - gap - cell_len(line))

    if any(titles):
        yield Text(join(titles).rstrip(), "bold")
    group: list[str] = []
    for row, texts in zip(table.rows, cells, strict=True):
        if texts[:moved] != group:
            group = texts[:moved]
            yield Text(" " + "  ".join(f"{t}={c}" if t else c for t, c in zip(titles, group, strict=False)), "italic")
        yield _finish(join(texts), row, gap, table.bar_lengths(row, bar) if bar else [], width)
    if bar:
        legend = Text(" ")
        for glyph, style, name in zip(BAR_GLYPHS, _BAR_STYLES, table.legend, strict=False):
            if name:
                legend.append(" " + glyph, style).append(f" {name} ", "dim")
        legend.rstrip()
        legend.pad_left(max(len(join(titles)) + gap + bar - len(legend), 0))
        yield legend


def _fit(table: Table, widths: list[int], room: int) -> tuple[int, int, int]:
    """Lays a table out.

    Returns how many label columns to move out, the gap, and the room left. It may narrow `widths`.
    """
    # Each layout is a number of label columns to move out, and a gap. The first one that fits is taken.
    keeping_one = range(max(table.labels, 1))
    layouts = [
        *((moved, gap) for moved in keeping_one for gap in (3, 2)),
        *((moved, 1) for moved in keeping_one),
        *((table.labels, gap) for gap in (2, 1)),
    ]
    for moved, gap in [(table.labels, gap) for gap in (3, 2, 1)] if table.groups else layouts:
        spare = room - 1 - sum(widths[moved:]) - gap * (len(widths) - moved - 1)
        for kind, least in _NARROWING if gap < 3 else ():
            narrowing = [i for i in range(moved, len(widths)) if table.columns[i].narrows == kind]
            while spare < 0 and narrowing and widths[widest := max(narrowing, key=widths.__getitem__)] > least:
                widths[widest] -= 1
                spare += 1
        if spare >= (8 if gap == 3 else 0):  # Wide gaps are only for a table with room to spare.
            break
    return moved, gap, spare


def shortened(path: str, width: int) -> str:
    """Cuts out a path's middle. The file's name and line are the last to go."""
    if cell_len(path) <= width:
        return path
    name = path[max(path.rfind("/"), 0) :]
    head = set_cell_size(path, max(min(width - 1 - cell_len(name), width // 3), 0)).rstrip()
    if cell_len(name) >= width:
        path = name.removeprefix("/")
        if cell_len(path) <= width:
            return path
        head = set_cell_size(path, width // 3).rstrip()
    tail = path[-width:]
    while cell_len(head) + 1 + cell_len(tail) > width:
        tail = tail[1:]
    return f"{head}…{tail}"


def _finish(start: str, row: Row, gap: int, bar: list[int], width: int) -> Text:
    line = Text()
    line.append(start, "" if row.remark else STYLES[row.tone])
    if row.remark:
        remark = one_line(row.remark)
        fits = cell_len(start.rpartition("\n")[2]) + gap + cell_len(remark) <= width
        line.append(" " * gap if fits else "\n   ").append(remark, STYLES[row.tone])
    elif bar:
        line.append(" " * gap)
        for glyph, style, length in zip(BAR_GLYPHS, _BAR_STYLES, bar, strict=False):
            line.append(glyph * length, style)
    line.rstrip()
    return line

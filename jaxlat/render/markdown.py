"""A document as GitHub's Markdown, for a pull request or a job summary."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

from jaxlat.render.document import (
    BAR_GLYPHS,
    Block,
    Code,
    Document,
    Heading,
    Item,
    Items,
    Paragraph,
    Row,
    Table,
    one_line,
    visible,
)

MOST_BYTES = 1_000_000
"""GitHub drops a job summary of over 1 MiB."""
_CUTS = ((300, 20_000), (100, 4000), (30, 1000), (10, 300))
"""The most rows of a list or table, and the longest text: each is tried until the document fits."""

_SPECIAL = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )")
_ENTITIES = str.maketrans({"<": "&lt;", ">": "&gt;", "&": "&amp;"})
# GitHub makes links and mentions of these even when they are escaped; a word joiner stops that.
_LINKS = re.compile(r"@(?=\w)|:(?=//)|\bwww(?=\.)|\\#(?=\d)")


def escape(text: str) -> str:
    escaped = _SPECIAL.sub(r"\\\g<0>", one_line(text).strip()).translate(_ENTITIES)
    return _LINKS.sub(r"\g<0>&#8288;", escaped)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{visible(text)}\n{fence}"


def render(document: Document) -> str:
    for rows, length in _CUTS:
        blocks = (shorter for block in document.blocks for shorter in _cut(block, rows, length))
        parts = [f"### {escape(_clip(document.title, length))}", *(text for block in blocks for text in _block(block))]
        if len((text := "\n\n".join(parts) + "\n").encode()) <= MOST_BYTES:
            return text
    sizes = itertools.accumulate(len(part.encode()) + 2 for part in parts)
    kept = [part for part, size in zip(parts, sizes, strict=True) if size < MOST_BYTES - 200]
    return "\n\n".join([*kept, f"**{len(parts) - len(kept):,} more parts are cut here, and are in the JSON.**"]) + "\n"


def _clip(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}… ({len(text) - length:,} more characters are in the JSON)"


def _cut(block: Block, most: int, length: int) -> Iterator[Block]:
    """Yields the block within those limits, and then what was left out of it."""

    def clipped(texts: Sequence[str]) -> list[str]:
        return [_clip(text, length) for text in texts]

    left, what = 0, ""
    match block:
        case Paragraph(lines, tone):
            left, what = len(lines) - most, "lines are in the JSON"
            yield Paragraph(clipped(lines[:most]), tone)
        case Items(items):
            left, what = len(items) - most, "entries are in the JSON"
            yield Items(
                [
                    dataclasses.replace(item, text=_clip(item.text, length), code=_clip(item.code, length))
                    for item in items[:most]
                ]
            )
        case Table(rows=rows):
            left, what = len(rows) - most, "rows are in the JSON and CSV forms"
            yield dataclasses.replace(block, rows=[dataclasses.replace(r, cells=clipped(r.cells)) for r in rows[:most]])
        case Code(text):
            yield Code(_clip(text, 10 * length))
        case _:
            yield block
    if left > 0:
        yield Paragraph([f"{left:,} more {what}."])


def _block(block: Block) -> Iterator[str]:
    match block:
        case Heading(text):
            yield f"#### {escape(text)}"
        case Paragraph(lines, tone):
            yield "  \n".join(f"**{escape(line)}**" if tone in ("strong", "bad") else escape(line) for line in lines)
        case Code(text):
            yield _fenced(text)
        case Items(items):
            yield "\n".join(map(_item, items))
        case Table():
            yield from _table(block)


def _item(item: Item) -> str:
    head = " ".join(filter(None, [f"**{escape(item.lead)}**", escape(item.place), escape(item.text)]))
    text = "  \n".join([head, *map(escape, item.more)]) + (f"\n{_fenced(item.code)}" if item.code else "")
    return "- " + text.replace("\n", "\n  ")


def _table(table: Table) -> Iterator[str]:
    extra = any(row.split or row.remark for row in table.rows)
    legend = " ".join(f"{glyph} {name}" for glyph, name in zip(BAR_GLYPHS, table.legend, strict=False) if name)

    def cells(row: Row) -> list[str]:
        bar = "".join(g * n for g, n in zip(BAR_GLYPHS, table.bar_lengths(row, 16), strict=False))
        texts = [*row.cells, *[""] * (len(table.columns) - len(row.cells)), row.remark or bar]
        return [f"**{escape(text)}**" if row.tone == "bad" and text.strip() else escape(text) for text in texts]

    rows = [
        [*(escape(column.title) for column in table.columns), legend],
        [*(":--" if column.left else "--:" for column in table.columns), ":--"],
        *map(cells, table.rows),
    ]
    width = len(table.columns) + 1 if extra else len(table.columns)
    yield "\n".join(f"| {' | '.join(row[:width])} |" for row in rows)

"""A document as styled lines. Everything goes through `Text`, so nothing is ever read as Rich markup."""

import io
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions
from rich.text import Text

from jaxlat.render import grid
from jaxlat.render.document import (
    Block,
    Code,
    Document,
    Heading,
    Item,
    Items,
    Paragraph,
    Table,
    Widget,
    one_line,
    visible,
)
from jaxlat.render.grid import STYLES

_WIDEST_PROSE = 100


def _wrap(text: str, width: int, indent: str = "", first: str | None = None) -> list[str]:
    wrapper = textwrap.TextWrapper(
        min(width, _WIDEST_PROSE),
        indent if first is None else first,
        indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return wrapper.wrap(one_line(text)) or [""]


def lines(document: Document, width: int) -> Iterator[Text]:
    yield from (Text(line, "bold") for line in _wrap(document.title, width))
    blocks = [block for block in document.blocks if not isinstance(block, Widget)]
    for position, block in enumerate(blocks):
        subtitle = position == 0 and isinstance(block, Paragraph) and block.tone == "quiet"
        if not subtitle and not (position and isinstance(blocks[position - 1], Heading)):
            yield Text()
        yield from _block(block, width)


def _block(block: Block, width: int) -> Iterator[Text]:
    match block:
        case Heading(text):
            yield from (Text(line, "bold") for line in _wrap(text, width))
        case Paragraph(sentences, tone):
            yield from (Text(line, STYLES[tone]) for sentence in sentences for line in _wrap(sentence, width))
        case Code(text):
            yield from map(Text, visible(text).splitlines())
        case Table():
            yield from grid.lines(block, width)
        case Items(items):
            lead = min(max(len(item.lead) for item in items), 14)
            for position, item in enumerate(items):
                if position:
                    yield Text()
                yield from _item(item, lead, width)


def _item(item: Item, lead_width: int, width: int) -> Iterator[Text]:
    indent, place = " " * (lead_width + 2), one_line(item.place)
    lead = f"{one_line(item.lead):>{lead_width}}  "
    first, *rest = _wrap(item.text, width, indent, lead + (f"{place}  " if place else ""))
    line = Text(first)
    line.stylize(STYLES[item.tone], 0, len(lead))
    line.stylize("cyan", len(lead), len(lead) + len(place))
    yield line
    yield from map(Text, rest)
    yield from (Text((indent + line).rstrip()) for line in visible(item.code).splitlines())
    yield from (Text(line, "dim") for sentence in item.more for line in _wrap(sentence, width, indent))


def render(document: Document, like: Console | None = None) -> str:
    """Renders for the stream of the console `like`, or else as plain text in 80 columns."""
    if like is None or not like.is_terminal:
        return "".join(line.plain + "\n" for line in lines(document, like.width if like else 80))
    buffer = io.StringIO()
    colours = None if like.no_color else like.color_system
    console = Console(file=buffer, force_terminal=True, color_system=colours)  # type: ignore[arg-type]
    console.print(Text("\n").join(lines(document, like.width)), soft_wrap=True)
    return buffer.getvalue()


@dataclass(frozen=True)
class Styled:
    """A document that Rich can print."""

    document: Document

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        return lines(self.document, options.max_width)

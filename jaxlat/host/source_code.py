"""Source code as a report may quote it: without the text of its strings and comments, where secrets are kept."""

from __future__ import annotations

import contextlib
import functools
import linecache
import re
import tokenize
from collections.abc import Iterator, Sequence

from jaxlat.host.redaction import clip

BLANK = "…"
_SHELL_COMMAND = re.compile(r"^(\s*(?:\w+\s*=\s*)?(?:!+|%+\w*))(?!=).*")
"""This matches IPython's magics and shell commands, whose arguments are text too."""

_Place = tuple[int, int]


def quote(file: str, line: int, length: int = 200) -> str:
    lines = blanked(tuple(linecache.getlines(file)), not file.endswith(".py"))
    return clip(lines[line - 1], length) if 0 < line <= len(lines) else ""


@functools.lru_cache(maxsize=64)
def blanked(source: tuple[str, ...], is_cell: bool = False) -> list[str]:
    """Blanks every string and comment.

    Lines keep their numbers, and all from one that cannot be tokenized are blanked.
    """
    lines = [line.rstrip("\r\n") for line in source]
    if is_cell:
        lines = [_SHELL_COMMAND.sub(rf"\1 # {BLANK}", line) for line in lines]
    tokens = list(_tokens(lines))
    understood = max((token.end[0] for token in tokens if token.type in (tokenize.NEWLINE, tokenize.NL)), default=0)
    for (first, start), (last, end), replacement in reversed(list(_texts(tokens))):
        rest = lines[last - 1][end:]
        lines[first - 1 : last] = [lines[first - 1][:start] + replacement, *[BLANK] * (last - first)]
        lines[last - 1] += rest
    return [line.rstrip() if number <= understood else BLANK for number, line in enumerate(lines, 1)]


def _tokens(lines: Sequence[str]) -> Iterator[tokenize.TokenInfo]:
    with contextlib.suppress(tokenize.TokenError, SyntaxError, ValueError):
        for token in tokenize.generate_tokens(functools.partial(next, (f"{line}\n" for line in lines), "")):
            if token.type == tokenize.ERRORTOKEN and set(token.string) & set("'\""):
                return
            yield token


def _texts(tokens: Sequence[tokenize.TokenInfo]) -> Iterator[tuple[_Place, _Place, str]]:
    """Yields each string and comment, with its replacement. From Python 3.12 an f-string is many tokens."""
    starts: list[_Place] = []
    for token in tokens:
        name = tokenize.tok_name[token.type]
        if name.endswith("STRING_START"):
            starts.append(token.start)
        elif name.endswith("STRING_END") and len(starts) == 1:
            yield starts.pop(), token.end, f'"{BLANK}"'
        elif name.endswith("STRING_END"):
            starts.pop()
        elif not starts and token.type == tokenize.STRING:
            yield token.start, token.end, f'"{BLANK}"'
        elif not starts and token.type == tokenize.COMMENT:
            yield token.start, token.end, f"# {BLANK}"

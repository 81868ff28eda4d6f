"""Standard output and error. Either may be a closed pipe, a full disk or a terminal without Unicode."""

import contextlib
import os
import re
import sys
import textwrap
from typing import TYPE_CHECKING, Any, TextIO

from jaxlat.errors import JaxlatError

if TYPE_CHECKING:
    from rich.console import Console

_NO_BREAK = re.compile(r"\xa0|\\xa0")
_ASCII = str.maketrans(
    {
        "░": "t",
        "▒": "l",
        "█": "#",
        "·": ".",
        "±": "~",
        "×": "x",
        "–": "-",
        "−": "-",
        "µ": "u",
        "…": "~",
        "→": ">",
        "≥": ">",
        "≈": "~",
    }
)


def console(stream: TextIO) -> "Console":
    from rich.console import Console

    # A pipe gets 80 columns whatever terminal the other streams are on.
    width = None if stream.isatty() or os.environ.get("COLUMNS") else 80
    plain = {"color_system": None} if os.environ.get("NO_COLOR") else {}
    return Console(file=stream, width=width, markup=False, highlight=False, emoji=False, **plain)  # type: ignore[arg-type]


def for_display(text: str, stream: TextIO) -> str:
    if "utf" in (stream.encoding or "utf-8").lower():
        return text
    return text.translate(_ASCII).encode(stream.encoding, "backslashreplace").decode(stream.encoding)


def write(stream: TextIO, data: bytes) -> None:
    """Writes and flushes. If the reader has left, that is no error, and later output is dropped."""
    try:
        stream.flush()
        stream.buffer.write(data)
        stream.buffer.flush()
    except OSError as error:
        # Python would try the unwritten bytes again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise JaxlatError(f"cannot write the output: {error.strerror}.") from None


def write_text(stream: TextIO, text: str) -> None:
    write(stream, for_display(text, stream).encode(stream.encoding or "utf-8", "backslashreplace"))


def write_result(text: str) -> None:
    write_text(sys.stdout, text)


def write_note(text: str) -> None:
    from jaxlat.render.document import visible

    with contextlib.suppress(JaxlatError):
        write_text(sys.stderr, visible(text) + "\n")


def wrapped_for_a_terminal(text: str) -> str:
    """Breaks long lines between words if standard error is a terminal. A log keeps each line whole, for grep."""
    if not sys.stderr.isatty():
        return text
    width = console(sys.stderr).width
    options: dict[str, Any] = {"subsequent_indent": " " * 8, "break_long_words": False, "break_on_hyphens": False}
    return "\n".join(textwrap.fill(line, width, **options) for line in text.splitlines())


def write_error(message: str) -> None:
    from jaxlat.host.redaction import public

    invisible = " That holds a non-breaking space (U+00A0): type an ordinary one." if _NO_BREAK.search(message) else ""
    write_note(f"error: {public(message)}{invisible}")


def reopen_closed() -> None:
    """Opens /dev/null for each standard stream that the caller closed, so that no later file takes its descriptor."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            nowhere = os.open(os.devnull, os.O_RDWR)
            os.dup2(nowhere, descriptor)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, open(descriptor, "w" if descriptor else "r", encoding="utf-8", closefd=False))  # noqa: SIM115

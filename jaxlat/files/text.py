"""Read a file as people really save it."""

import io
import json
import sys
from pathlib import Path

from jaxlat.errors import InputError
from jaxlat.notation.units import format_bytes


def name_of(path: str) -> str:
    return "standard input" if path == "-" else path


def read(path: str, limit: int) -> str:
    """Returns the text of a file, or of standard input for `-`, with `\\n` for line ends."""
    name = name_of(path)
    too_large = InputError(f"{name} is too large: the limit is {format_bytes(limit)}.")
    try:
        if path == "-":
            data = sys.stdin.buffer.read(limit + 1)
        elif Path(path).stat().st_size > limit:
            raise too_large
        else:
            with open(path, "rb") as file:
                data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}.") from None
    if len(data) > limit:
        raise too_large
    text = decode(data, name)
    if not text.strip():
        raise InputError(f"{name} is empty.")
    return text


def decode(data: bytes, name: str) -> str:
    """Decodes UTF-8, 16 or 32. TOML starts in ASCII as JSON does, so JSON's way of telling them apart serves both."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read().lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name} is not UTF-8 or UTF-16 text (line {line}: {error.reason}). Save it as UTF-8."
        ) from None

"""Open a config."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from jaxlat.errors import InputError
from jaxlat.files import text
from jaxlat.schema.base import explain_invalid
from jaxlat.schema.budget import parse_budget
from jaxlat.schema.config import Config

LARGEST_CONFIG = 1_000_000

_STRINGS_AND_COMMENTS = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?""")
# The parser's time and memory are quadratic in the first of these, and Python refuses to read the second.
_TOO_MUCH = {
    "a key of more than 16 dotted parts": re.compile(r"(?:\.[ \t]*+[\w-]++[ \t]*+){16}"),
    "a number or a key of more than 200 characters": re.compile(r"\b\w{201}"),
}


def read_config(path: Path) -> Config:
    data = _parse(text.read(str(path), LARGEST_CONFIG), path)
    if "sweep" not in data and ("target" in data or "script" in data or not data):
        raise InputError(f"{path} has no sweep. Start each one with a line that says [[sweep]].")
    try:
        config = Config.model_validate(data)
        for request in config.sweep:
            parse_budget(request.budget)
    except ValidationError as error:
        raise InputError(f"{path}: {explain_invalid(error, Config)}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return config


def _parse(content: str, path: Path) -> dict[str, Any]:
    bare = _STRINGS_AND_COMMENTS.sub(lambda found: "" if found[0][0] == "#" else "s", content)
    for what, pattern in _TOO_MUCH.items():
        if found := pattern.search(bare):
            line = bare.count("\n", 0, found.start()) + 1
            raise InputError(f"{path} has {what} at line {line}, which is past the limit.")
    try:
        return tomllib.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_lookalike(bare, str(error))}") from None


def _lookalike(bare: str, complaint: str) -> str:
    """Returns a hint if the bad line has a character that only looks like TOML's own, such as a curly quote."""
    place = re.search(r"at line (\d+)", complaint)
    found = re.search(r"[^\x00-\x7f]", bare.split("\n")[int(place[1]) - 1 if place else -1])
    if found is None:
        return ""
    name = unicodedata.name(found[0], "character").lower().replace("no-break", "non-breaking")
    return f" That line has a {name} (U+{ord(found[0]):04X}). Type the plain character in its place."

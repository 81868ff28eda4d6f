"""Durations, sizes and percentages: read from users, and written for them."""

import math
import re

from jaxlat.errors import InputError

_QUANTITY = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*([a-zµ%]*)\s*", re.ASCII)
_SECONDS = {"": 1, "s": 1, "sec": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "m": 60, "min": 60, "h": 3600}
_BYTES: dict[str, float] = {"": 1, "b": 1}
for _power, _prefix in enumerate("kmgt", 1):
    _BYTES |= {f"{_prefix}b": 1000**_power, f"{_prefix}ib": 1024**_power, _prefix: 1024**_power}


def _quantity(text: str | float, units: dict[str, float], what: str, examples: str) -> float:
    found = _QUANTITY.fullmatch(str(text).lower())
    if found is None or found[2] not in units or not math.isfinite(value := float(found[1]) * units[found[2]]):
        raise InputError(f"{text!r} is not {what}. Write it like {examples}.")
    return value


def parse_seconds(text: str | float) -> float:
    return _quantity(text, _SECONDS, "a duration", "500ms, 90s, 10m or 2h")


def parse_bytes(text: str | float) -> int:
    return round(_quantity(text, _BYTES, "a size", "512MiB, 8GiB or 2GB"))


def parse_percentage(text: str) -> float:
    """Parses a text such as `10%`. The sign is required, because a bare 0.1 or 10 could mean either."""
    return _quantity(text, {"%": 0.01}, "a percentage", "10%")


def three_figures(value: float) -> str:
    if abs(value) < 9.995:
        return f"{value:.2f}"
    return f"{value:.1f}" if abs(value) < 99.95 else f"{value:,.0f}"


def format_seconds(seconds: float) -> str:
    """Writes a duration for a sentence, like `62 ms`, `2.9 s` or `54 min`."""
    units = ((36000, 3600, "h"), (600, 60, "min"), (0.9995, 1, "s"), (0.0009995, 1e-3, "ms"))
    scale, unit = next(((s, u) for least, s, u in units if abs(seconds) >= least), (1e-6, "µs"))
    value = seconds / scale
    return f"{value:.{1 if abs(value) < 9.95 else 0}f} {unit}"


def format_bytes(count: float) -> str:
    for scale, unit in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if abs(count) >= scale * 0.9995:
            return f"{three_figures(count / scale)} {unit}"
    return f"{count:.0f} B"


def plural(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("s") else "s"
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}{ending}"

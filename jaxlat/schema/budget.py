"""The `budget` table of a config's sweep."""

import math
from collections.abc import Mapping

from jaxlat.errors import InputError, did_you_mean
from jaxlat.notation.units import format_bytes, format_seconds, parse_bytes, parse_seconds
from jaxlat.schema.report import METRICS

GROWTH_KEYS = {
    "growth": ("trace", "compile", "equations"),
    "trace_growth": ("trace",),
    "compile_growth": ("compile",),
    "equations_growth": ("equations",),
}
FITS = "fits"
BUDGET_KEYS = (*METRICS, *GROWTH_KEYS, FITS)
STEEPNESS = {"constant": 0, "sublinear": 1, "linear": 2, "superlinear": 3, "cliff": 4}


def _in_bytes(metric: str) -> bool:
    return METRICS[metric][0] == "memory" or metric == "constant_bytes"


def format_figure(metric: str, value: float) -> str:
    if metric == FITS or (metric in METRICS and _in_bytes(metric)):
        return format_bytes(value)
    if metric not in METRICS or METRICS[metric][0] == "seconds":
        return f"{value:,.0f}" if metric.startswith(("compiles", "programs")) else format_seconds(value)
    return f"{value:,.0f}" if value < 1e9 else f"{value:.3g}"


def parse_budget(given: Mapping[str, object]) -> dict[str, float | str]:
    """Parses a budget into seconds, bytes, counts and shapes.

    A limit on a script's program has the key `compiles.NAME`.
    """
    limits: dict[str, float | str] = {}
    for key, value in given.items():
        if key not in BUDGET_KEYS:
            known = BUDGET_KEYS
            raise InputError(f"unknown key {key!r} in a budget.{did_you_mean(key, known)} Keys: {', '.join(known)}.")
        try:
            if key == "compiles" and isinstance(value, dict):
                limits |= {f"{key}.{program}": _limit(key, count) for program, count in value.items()}
            elif key == FITS:
                if not isinstance(value, bool):
                    raise InputError(f"{value!r} is not true or false. For a limit in bytes, use needed.")
                if value:
                    limits |= {key: True}
            else:
                limits[key] = _limit(key, value)
        except InputError as error:
            raise InputError(f"budget.{key}: {error}") from None
    return limits


def _limit(key: str, value: object) -> float | str:
    if key in GROWTH_KEYS:
        if not isinstance(value, str) or value not in STEEPNESS:
            raise InputError(f"{value!r} is not a shape. Shapes: {', '.join(STEEPNESS)}.")
        return str(value)
    if METRICS[key][0] == "seconds":
        return parse_seconds(str(value))
    if _in_bytes(key):
        return parse_bytes(str(value))
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value < math.inf:
        raise InputError(f"{value!r} is not a count. Write it like 2000, without quotes.")
    return value

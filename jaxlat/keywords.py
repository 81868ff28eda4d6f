"""Read the keywords of `jaxlat.sweep` as the command line reads its options."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from jaxlat import api
from jaxlat.errors import InputError
from jaxlat.experiments.planning import requests
from jaxlat.experiments.progress import SampleLines
from jaxlat.notation.values import MOST_POINTS, TooManyPoints
from jaxlat.render.document import visible
from jaxlat.schema.base import explain_invalid
from jaxlat.schema.config import SweepRequest

_OPTIONS = {
    *("params", "mode", "samples", "runs", "no_run", "no_skip", "timeout", "max_memory"),
    *("device", "cache", "xla", "jax", "python", "packages"),
}
_GIVING_WAY = {"compile_for", "devices", "program", "args", "until_quiet", "progress"}
"""These go to a target that has a parameter of their name, as any that is added must."""


def requests_of(
    target: str, values: Mapping[str, Any], usual_samples: int | None = None
) -> tuple[list[SweepRequest], Path, api.Control]:
    plain = {name: _plain(value) for name, value in values.items()}
    own = _OPTIONS | _GIVING_WAY
    if contested := _GIVING_WAY & plain.keys():
        where = _checked({name: plain[name] for name in plain.keys() & {"python", "jax", "packages"}})
        own -= api.parameters_among(contested, *requests.of_either(target, where))
    options = {name: value for name, value in plain.items() if name in own and value is not None}
    control = api.Control(SampleLines(_say)) if options.pop("progress", False) else api.Control()
    given = _checked({"samples": usual_samples} | options if usual_samples else options)
    params = _checked({"params": {name: value for name, value in plain.items() if name not in own}})["params"]
    # On the command line, a parameter without a value is a flag.
    params = {name: [None] if value is None else value for name, value in (given.get("params", {}) | params).items()}
    return *requests.of_either(target, given | {"params": params}), control


def _say(line: str) -> None:
    print(visible(line), file=sys.stderr)


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    try:
        request = SweepRequest.model_validate({"target": "any", **options})
    except ValidationError as error:
        raise InputError(explain_invalid(error, SweepRequest)) from None
    return {name: getattr(request, name) for name in options}


def _plain(value: Any) -> Any:
    """As a config would hold it."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = [_plain(item) for _, item in zip(range(MOST_POINTS + 1), value, strict=False)]
        if len(items) > MOST_POINTS:
            raise TooManyPoints(f"a keyword has over {MOST_POINTS:,} values")
        return items
    return value

"""From a target or a config, and the options that a caller gave, to requests."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxlat.errors import InputError
from jaxlat.files.configs import read_config
from jaxlat.schema.config import SweepRequest

Given = Mapping[str, Any]
"""The keys are fields of `SweepRequest`."""


def overlaid(request: SweepRequest, given: Given) -> SweepRequest:
    tables = {name: getattr(request, name) | given.get(name, {}) for name in ("params", "xla")}
    request = request.model_copy(update={**given, **tables})
    return request.with_exact_samples(given["samples"]) if "samples" in given else request


def of_target(target: str, given: Given, script: bool = False, **defaults: Any) -> SweepRequest:
    if not target:
        raise InputError("TARGET is empty.")
    named = SweepRequest(script=target) if script else SweepRequest(target=target)
    return overlaid(named.model_copy(update=defaults), given)


def of_config(path: Path, given: Given) -> list[SweepRequest]:
    return [overlaid(request, given) for request in read_config(path).sweep]


def of_either(target: str, given: Given, script: bool = False) -> tuple[list[SweepRequest], Path]:
    """Returns the requests of a config or a target, and the folder that their paths start from."""
    if target.lower().endswith(".toml"):
        return of_config(Path(target), given), Path(target).parent
    return [of_target(target, given, script)], Path()

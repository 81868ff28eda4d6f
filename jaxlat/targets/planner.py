"""Plan requests, asking for a worker only to learn a target's parameters."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from jaxlat.errors import InputError
from jaxlat.files.captures import read_capture
from jaxlat.models.catalog import WORKLOADS
from jaxlat.notation.values import MOST_POINTS, TooManyPoints
from jaxlat.protocol.events import Described
from jaxlat.protocol.records import Failure
from jaxlat.schema.config import SweepRequest
from jaxlat.targets import captured, grid, resolving
from jaxlat.targets.grid import PlannedPoint
from jaxlat.targets.interpreters import default_python
from jaxlat.targets.resolving import Target

Read = Callable[[PlannedPoint], Described | Failure | None]
"""Has a worker describe a point's target. It returns `None` if the worker hangs or crashes."""


def plan(requests: Sequence[SweepRequest], base: Path, read: Read) -> list[PlannedPoint]:
    requests = [with_default_python(request) for request in requests]
    keys = [(request.target, request.script, request.program, *request.args) for request in requests]
    resolved = {key: _resolve(request, base) for key, request in dict(zip(keys, requests, strict=True)).items()}
    named = dict(zip(resolved, resolving.tell_apart(list(resolved.values())), strict=True))
    pairs = [(request, named[key]) for key, request in zip(keys, requests, strict=True)]
    _check(pairs, base)  # What can be refused without a process is refused first.
    described: dict[str, Target] = {}
    for index, (request, target) in enumerate(pairs):
        key = repr((target, request.python, request.jax, request.packages, request.devices))
        if key not in described:
            described[key] = _describe(request, target, base, read)
        pairs[index] = request, described[key]
    _check(pairs, base)
    return [point for index, pair in enumerate(pairs) for point in grid.expand(index, *pair, base)]


def clashes(points: Sequence[PlannedPoint], options_given: Mapping[str, str]) -> list[str]:
    """Returns a warning for each option that the user may have meant as the target's parameter of the same name."""
    return [
        f"{point.sweep.target.name} has a parameter {parameter.name}, but jaxlat took that as its own option. "
        f"For the parameter, use {options_given[parameter.name]}."
        for point in {point.sweep.target.name: point for point in points}.values()
        for parameter in point.sweep.target.parameters
        if parameter.name in options_given and parameter.name not in point.given
    ]


def only(points: list[PlannedPoint], command: str) -> PlannedPoint:
    if len(points) > 1:
        raise InputError(f"{command} takes one value for {points[0].sweep.swept[0]}. jaxlat sweep takes several.")
    return points[0]


def _leaves_python_open(request: SweepRequest) -> bool:
    return request.target not in WORKLOADS and request.python is None and request.jax is None


def with_default_python(request: SweepRequest) -> SweepRequest:
    python = default_python() if _leaves_python_open(request) else None
    return request.model_copy(update={"python": [python]}) if python else request


def _resolve(request: SweepRequest, base: Path) -> Target:
    """Returns a sweep's target. Only `script =` runs a whole script; under `target =`, a file must have a builder."""
    if request.script is not None:
        return resolving.whole_script(request, base)
    if resolving.kind_of(request, base) == "capture":
        capture = read_capture(base / os.path.expanduser(request.target), request.target)
        return captured.target_of(capture, captured.named(capture, request.program)[:1])
    return resolving.resolve(request.target, base)


def uses_own_jax(requests: Sequence[SweepRequest]) -> bool:
    """Whether some code of the user's would run in jaxlat's interpreter, for want of a choice."""
    return any(map(_leaves_python_open, requests)) and default_python() is None


def _check(pairs: list[tuple[SweepRequest, Target]], base: Path) -> None:
    points = 0
    for request, target in pairs:
        grid.limits_of(request)
        if target.kind == "script" and (request.program or "warm" in grid.setting_axes(request, base).get("cache", ())):
            raise InputError(
                f"{target.given} is measured whole and cold here, so it takes no program and no warm cache."
            )
        points += grid.size_of(grid.axes_of(request, target, base))
        if points > MOST_POINTS:
            raise TooManyPoints(f"these sweeps have at least {points:,} points")


def _describe(request: SweepRequest, target: Target, base: Path, read: Read) -> Target:
    """Returns the target with its parameters, from the first interpreter that can load it."""
    if target.builtin or target.kind != "builder":
        return target
    interpreters = request.model_copy(update={"params": {}, "xla": {}, "cache": None, "compile_for": None})
    if not request.jax:  # With --jax, the mode decides what is installed.
        interpreters = interpreters.model_copy(update={"mode": None})
    errors = []
    for point in grid.expand(0, interpreters, target, base):
        answer = read(point)
        if answer is None:
            return target  # Each point's row will say what happens to it.
        if isinstance(answer, Described):
            return target.described(answer)
        errors.append(answer)
    if request.jax is not None and not all(error.usage for error in errors):
        return target  # No release can run the target. Each point's row will say why.
    raise InputError(f"cannot load {target.given}: {errors[0].with_traceback()}")

"""Plan requests, asking for a worker only to learn a target's parameters."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from jaxlat.errors import InputError
from jaxlat.experiments.planning import captured, grid, targets
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.planning.targets import Target
from jaxlat.files.captures import read_capture
from jaxlat.models.catalog import WORKLOADS
from jaxlat.notation.values import MOST_POINTS, TooManyPoints
from jaxlat.protocol.facts import Described
from jaxlat.runner.environments.interpreters import default_python
from jaxlat.runner.executors.outcome import Outcome
from jaxlat.schema.config import SweepRequest

Read = Callable[[Planned], Outcome]
"""Has a worker describe a point's target."""


def plan(requests: Sequence[SweepRequest], base: Path, read: Read) -> list[Planned]:
    found = described(requests, base, read, check=True)
    return [point for index, pair in enumerate(found) for point in grid.expand(index, *pair, base)]


def only(points: list[Planned], command: str) -> Planned:
    if len(points) > 1:
        raise InputError(f"{command} takes one value for {points[0].sweep.swept[0]}. jaxlat sweep takes several.")
    return points[0]


def _leaves_python_open(request: SweepRequest) -> bool:
    return request.target not in WORKLOADS and request.python is None and request.jax is None


def with_default_python(request: SweepRequest) -> SweepRequest:
    python = default_python() if _leaves_python_open(request) else None
    return request.model_copy(update={"python": [python]}) if python else request


def _resolve(request: SweepRequest, base: Path) -> Target:
    """Only `script =` runs a whole script as a point: under `target =`, a file without `build` is a mistake."""
    if request.script is not None:
        return targets.whole_script(request, base)
    if targets.kind_of(request, base) == "capture":
        capture = read_capture(base / os.path.expanduser(request.target), request.target)
        return captured.target_of(capture, captured.named(capture, request.program)[:1])
    return targets.resolve(request.target, base)


def uses_own_jax(requests: Sequence[SweepRequest]) -> bool:
    """Whether some code of the user's would run in jaxlat's interpreter, for want of a choice."""
    return any(map(_leaves_python_open, requests)) and default_python() is None


def described(
    requests: Sequence[SweepRequest], base: Path, read: Read, check: bool = False
) -> list[tuple[SweepRequest, Target]]:
    """Each request with its target. With `check`, what can be refused without a process is refused first."""
    requests = [with_default_python(request) for request in requests]
    keys = [(request.target, request.script, request.program, *request.args) for request in requests]
    resolved = {key: _resolve(request, base) for key, request in dict(zip(keys, requests, strict=True)).items()}
    named = dict(zip(resolved, targets.tell_apart(list(resolved.values())), strict=True))
    pairs = [(request, named[key]) for key, request in zip(keys, requests, strict=True)]
    if check:
        _check(pairs, base)
    known: dict[str, Target] = {}
    for index, (request, target) in enumerate(pairs):
        key = repr((target, request.python, request.jax, request.packages, request.devices))
        if key not in known:
            known[key] = _describe(request, target, base, read)
        pairs[index] = request, known[key]
    if check:
        _check(pairs, base)
    return pairs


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
    """With its parameters, from the first interpreter that can load it."""
    if target.builtin or target.kind != "builder":
        return target
    interpreters = request.model_copy(update={"params": {}, "xla": {}, "cache": None, "compile_for": None})
    if not request.jax:  # Otherwise it decides what is installed.
        interpreters = interpreters.model_copy(update={"mode": None})
    errors = []
    for point in grid.expand(0, interpreters, target, base):
        outcome = read(point)
        if answer := outcome.fact(Described):
            return target.described(answer)
        if outcome.error is None or outcome.status != "error":
            return target  # It hangs or crashes on import, and each point's row will say so.
        errors.append(outcome.error)
    if request.jax is not None and not all(error.usage for error in errors):
        return target  # Those releases cannot be installed, or cannot run it: likewise.
    raise InputError(f"cannot load {target.given}: {errors[0].spelled()}")

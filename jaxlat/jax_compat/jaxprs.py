"""Walk a jaxpr and those inside it, and count what they hold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax

from jaxlat.host.places import ownership, shorten
from jaxlat.jax_compat import internals, primitives
from jaxlat.protocol.records import Location
from jaxlat.protocol.saved import CapturedArray, JaxprCounts


def innermost_first(root: Any) -> list[Any]:
    """Returns every jaxpr under `root`, each once however often it is used, and after all those that it uses."""
    found: dict[int, Any] = {}

    def visit(closed: Any) -> None:
        for equation in internals.open_jaxpr(closed).eqns:
            for inner in internals.inner_jaxprs(equation):
                if id(inner) not in found:
                    visit(inner)
        found[id(closed)] = closed

    visit(root)
    return list(found.values())


def every_equation(root: Any) -> Iterator[Any]:
    for closed in innermost_first(root):
        yield from internals.open_jaxpr(closed).eqns


def calls_out(root: Any) -> bool:
    """Whether the program runs Python, or native code that the user has registered."""
    return any(primitives.calls_out(equation.primitive.name) for equation in every_equation(root))


def users_line(equation: Any) -> Location | None:
    """Returns the innermost line of the user's that made it."""
    frames = internals.traceback_frames(
        equation.source_info.traceback, lambda code: ownership.is_users(code.co_filename)
    )
    return Location(*frames[0][:2]) if frames else None


def count(root: Any) -> JaxprCounts:
    """Counts a program's equations and constants. A shared jaxpr's equations count at each use."""
    sizes: dict[int, int] = {}
    constants: dict[int, tuple[Any, Any]] = {}
    has_loop = False
    for closed in innermost_first(root):
        equations = internals.open_jaxpr(closed).eqns
        sizes[id(closed)] = len(equations) + sum(sizes[id(x)] for eqn in equations for x in internals.inner_jaxprs(eqn))
        has_loop = has_loop or any(equation.primitive.name in primitives.LOOPS for equation in equations)
        constants = _captured(closed) | constants
    largest = max(constants.values(), key=lambda entry: bytes_of(entry[0]), default=None)
    return JaxprCounts(
        equations=sizes[id(root)],
        constant_bytes=sum(bytes_of(value) for value, _ in constants.values()),
        has_loop=has_loop,
        largest_constant=_describe(*largest) if largest else None,
    )


def _captured(closed: Any) -> dict[int, tuple[Any, Any]]:
    """Returns each array that this jaxpr captures, by its id, with the first equation that reads it."""
    jaxpr = internals.open_jaxpr(closed)
    values = dict(zip(map(id, jaxpr.constvars), getattr(closed, "consts", ()), strict=False))
    found = {id(value): (value, None) for value in values.values() if getattr(value, "ndim", 0)}
    for equation in reversed(jaxpr.eqns):
        for variable in equation.invars:
            value = values.get(id(variable), getattr(variable, "val", None))
            if getattr(value, "ndim", 0):
                found[id(value)] = value, equation
    return found


def _describe(value: Any, equation: Any) -> CapturedArray:
    line = users_line(equation) if equation else None
    return CapturedArray(type_text(value), bytes_of(value), Location(shorten(line.file), line.line) if line else None)


def bytes_of(value: Any) -> int:
    return int(value.size * value.dtype.itemsize)


def type_text(value: Any) -> str:
    """Returns the type as a jaxpr prints it, like `f32[4,16]`, without weakness or sharding."""
    return str(jax.core.ShapedArray(value.shape, value.dtype).str_short(short_dtypes=True))

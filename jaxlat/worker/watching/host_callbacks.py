"""Find whose host callbacks a program has, and the user's line through which each enters it."""

from __future__ import annotations

from typing import Any

from jaxlat.host.libraries import library, library_of
from jaxlat.host.places import in_package, ownership
from jaxlat.jax_compat import internals, jaxprs, primitives
from jaxlat.protocol.script_events import HostCallback


def callbacks_in(root: Any) -> tuple[HostCallback, ...]:
    """Returns the first callback of the user's own code, and the first of each library file that makes any.

    JAX may cut an equation's traceback off at the jit around it. So a callback that has no line of the user's takes
    one from the equation that holds its jaxpr, and so on outwards.
    """
    by_jaxpr: dict[int, dict[str | None, HostCallback]] = {}
    for closed in jaxprs.innermost_first(root):
        found = by_jaxpr[id(closed)] = {}
        for equation in internals.open_jaxpr(closed).eqns:
            held = [one for inner in internals.inner_jaxprs(equation) for one in by_jaxpr[id(inner)].values()]
            if primitives.is_callback(equation.primitive.name):
                held.append(HostCallback(debugs=primitives.is_for_debugging(equation.primitive.name)))
            for callback in held:
                placed = callback if callback.file else _placed(callback, equation)
                found.setdefault(placed.made_in, placed)
    return tuple(by_jaxpr[id(root)].values())


def _placed(callback: HostCallback, equation: Any) -> HostCallback:
    """Adds what this equation's traceback shows, from its innermost frame up to the first that is the user's."""
    made_in, through = callback.made_in, callback.through
    for file, line, _ in internals.traceback_frames(equation.source_info.traceback, lambda _: True):
        package = ownership.package_of(file)
        if package == "":
            return HostCallback(file, line, made_in, through, callback.debugs)
        if package not in (None, "jax"):
            made_in = made_in or in_package(file)
            if package != library_of(made_in)[0] and not library(package).only_transforms:
                through = package
    return HostCallback(None, None, made_in, through, callback.debugs)

"""Find whose host callbacks a program has, and the user's line through which each enters it."""

from __future__ import annotations

import dataclasses
from types import FunctionType
from typing import Any

from jaxlat.host.libraries import library, library_of
from jaxlat.host.places import in_package, ownership
from jaxlat.jax_compat import internals, jaxprs, primitives
from jaxlat.protocol.script_events import HostCallback
from jaxlat.worker.watching.statics import attributes, is_a


def callbacks_in(root: Any) -> tuple[HostCallback, ...]:
    """Returns the first callback of the user's own code, and the first of each library file that makes any.

    JAX may cut an equation's traceback off at the jit around it. So a callback that has no line of the user's takes
    one from the equation that holds its jaxpr, and so on outwards.
    """
    by_jaxpr: dict[int, dict[str | None, HostCallback]] = {}
    for closed in jaxprs.innermost_first(root):
        found = by_jaxpr[id(closed)] = {}
        for equation in internals.open_jaxpr(closed).eqns:
            inside = (one for inner in internals.inner_jaxprs(equation) for one in by_jaxpr[id(inner)].values())
            held = [callback if callback.file else _placed(callback, equation) for callback in inside]
            if primitives.is_callback(equation.primitive.name):
                held.append(_callback(equation))
            for callback in held:
                found.setdefault(callback.made_in, callback)
    return tuple(by_jaxpr[id(root)].values())


def _callback(equation: Any) -> HostCallback:
    """Uses the file of the callback's Python function, if that is in the library that the traceback shows.

    The traceback alone would mislead: JAX files what a custom derivative traces under the equation that it is for.
    """
    found = _placed(HostCallback(debugs=primitives.is_for_debugging(equation.primitive.name)), equation)
    for held in attributes(equation.params.get("callback")).values() if found.made_in else ():
        file = in_package(held.__code__.co_filename) if is_a(held, FunctionType) else ""
        if library_of(file)[0] == library_of(found.made_in or "")[0]:
            return dataclasses.replace(found, made_in=file)
    return found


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

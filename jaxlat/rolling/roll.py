"""`jaxlat.roll`.

The function is called just as it is, under a `jax.named_scope`. Its loops are rolled only when JAX starts to lower a
program that has this scope in it. Every transformation is over by then, so none can tell that a loop was rolled.
"""

from __future__ import annotations

import functools
import logging
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax

from jaxlat.host.threads import uncollected
from jaxlat.jax_compat import binding, features, internals, jaxprs
from jaxlat.protocol.features import Feature
from jaxlat.rolling.interpreter import Interpreter, RolledLoop, first_line

log = logging.getLogger("jaxlat")
SCOPE = "jaxlat.roll"
NOTHING_REPEATS = "no three rounds in a row have the same operations and shapes"


@dataclass(frozen=True)
class Rolled:
    """What rolling made of a jaxpr."""

    jaxpr: Any | None
    """It is `None` if the program stays as it is."""
    loops: list[RolledLoop] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    """Why each loop that was found is not rolled."""

    @property
    def why_not(self) -> str:
        return self.refusals[0] if self.refusals else NOTHING_REPEATS


_known: weakref.WeakKeyDictionary[Any, Rolled] = weakref.WeakKeyDictionary()
"""JAX finds a compiled program by its jaxpr, so the same jaxpr must always be rolled into the same object."""


def roll(fn: Callable[..., Any]) -> Callable[..., Any]:
    @functools.cache
    def say_once(reason: str) -> None:
        log.warning("jaxlat.roll leaves %s as it is: %s", getattr(fn, "__name__", type(fn).__name__), reason)

    # A jit wrapper's attributes, such as `lower`, would be those of the function as it was.
    @functools.wraps(fn, updated=())
    def rolled(*args: Any, **kwargs: Any) -> Any:
        if not _install():
            say_once(features.why_not(Feature.ROLL))
        elif binding.is_being_traced() or internals.wrapper_kind(fn):
            with jax.named_scope(SCOPE):
                return fn(*args, **kwargs)
        else:
            say_once("this call is outside jax.jit, so it has no program to roll. Calls inside a jit are not affected")
        return fn(*args, **kwargs)

    return rolled


def mark(closed: Any) -> Rolled:
    """Have a traced program rolled when it is lowered, as if its function had called `roll`."""
    if not _install():
        return Rolled(None, refusals=[features.why_not(Feature.ROLL)])
    for equation in internals.open_jaxpr(closed).eqns[:1]:
        internals.add_scope(equation, SCOPE)
    return _known.setdefault(closed, _rolled(closed))


@functools.cache
def _install() -> bool:
    """Hooks JAX's lowering for the rest of the process. Returns whether rolling works on this JAX."""
    return (not features.are_known() or features.works(Feature.ROLL)) and binding.before_lowering(_to_lower)


def _to_lower(closed: Any) -> Any:
    if closed not in _known:
        if not _is_marked(closed):
            return closed
        _known[closed] = _rolled(closed)
        _say(_known[closed], binding.name_of(closed))
    return _known[closed].jaxpr or closed


def _is_marked(closed: Any) -> bool:
    """Whether `roll` has marked this program.

    A jit that is rolled from outside has the scope around its call instead.
    """
    stacks = (equation.source_info.name_stack for equation in jaxprs.every_equation(closed))
    return any(SCOPE in internals.scopes_and_transforms(names)[0] for names in {binding.current_names(), *stacks})


def _has_wider_types(closed: Any) -> bool:
    """Whether it has a type that JAX would narrow under the settings of this moment."""
    atoms = (atom for equation in jaxprs.every_equation(closed) for atom in (*equation.invars, *equation.outvars))
    dtypes = {getattr(atom.aval, "dtype", None) for atom in atoms} - {None}
    return any(jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True) != dtype for dtype in dtypes)


def _rolled(closed: Any) -> Rolled:
    if _has_wider_types(closed):
        return Rolled(None, refusals=["it turns on jax_enable_x64 inside the jit, and a loop would lose those bits"])
    interpreter = Interpreter()
    try:
        with uncollected:  # Each collection would walk the whole program again.
            jaxpr = interpreter.rewrite(closed)
            if interpreter.cuts_too_much:
                interpreter = Interpreter(stacks_are_copies=True)
                jaxpr = interpreter.rewrite(closed)
    except Exception as error:  # Fall back on the program as written, which is always right.
        return Rolled(None, refusals=[f"jaxlat cannot write this program again ({first_line(error)})"])
    return Rolled(jaxpr if interpreter.rolled else None, interpreter.rolled, interpreter.refusals)


def _say(rolled: Rolled, name: str) -> None:
    if rolled.jaxpr is None:
        log.warning("jaxlat.roll leaves %s as it is: %s", name, rolled.why_not)
    elif rolled.refusals:
        log.warning("jaxlat.roll rolls only a part of %s: %s", name, rolled.why_not)

"""Trace a program under some of the rewrites of `fix`."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import jax

from jaxlat.protocol.facts import ChangeMade, Rewritten
from jaxlat.worker import compat
from jaxlat.worker.program.arguments import Call
from jaxlat.worker.program.program import Program, Traced

Trace = Callable[[Program], Traced]
Tracing = Callable[[Program, Trace], tuple[Traced, ChangeMade]]
"""A rewrite's way to trace, given that of the others. It raises `NotApplicable` if it finds nothing to change."""


def as_written(program: Program) -> Traced:
    return Traced(program, program.trace())


def of_jaxpr(
    closed: Any, leaves: Sequence[Any], donated: Sequence[int], constants_as_arguments: bool = False, **options: Any
) -> Program:
    """Makes a program that runs a jaxpr. `donated` are places in `leaves`, and `options` go to its jit."""
    jaxpr, constants = compat.open_jaxpr(closed), list(closed.consts)
    passed = constants if constants_as_arguments else []

    def run(*arguments: Any) -> Any:
        inputs, rest = arguments[: len(leaves)], arguments[len(leaves) :]
        return jax.core.eval_jaxpr(jaxpr, list(rest) if constants_as_arguments else constants, *inputs)

    jitted = jax.jit(run, donate_argnums=tuple(donated), **options)
    return Program(jitted, [*leaves, *passed], lambda leaves: Call(tuple(leaves), {}, []), loss=lambda _: None)


def under(names: Sequence[str], tell: Callable[[Rewritten], None], in_script: bool = False) -> Trace:
    """Returns a way to trace that applies these rewrites, the first of them first."""
    changes: dict[str, ChangeMade] = {}

    def apply(name: str, tracing: Tracing, inner: Trace, program: Program) -> Traced:
        traced, changes[name] = tracing(program, inner)
        tell(Rewritten(changes))
        return traced

    trace: Trace = as_written
    for name in names:
        rewrite = importlib.import_module(f"jaxlat.rewrites.{name.replace('-', '_')}").REWRITE
        tracing = rewrite.in_script if in_script and rewrite.in_script else rewrite.tracing
        trace = functools.partial(apply, name, tracing, trace)
    return trace

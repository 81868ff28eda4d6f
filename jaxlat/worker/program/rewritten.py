"""Trace a program under some of the rewrites of `fix`."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from jaxlat.protocol.facts import ChangeMade, Rewritten
from jaxlat.worker.program.program import Program, Traced

Trace = Callable[[Program], Traced]
Tracing = Callable[[Program, Trace], tuple[Traced, ChangeMade]]
"""A rewrite's way to trace, given that of the others. It raises `NotApplicable` if it finds nothing to change."""


def as_written(program: Program) -> Traced:
    return Traced(program, program.trace())


def under(names: Sequence[str], undoing: ExitStack, tell: Callable[[Rewritten], None]) -> Trace:
    """Call it before the program is made: in `backward` mode, that differentiates already."""
    changes: dict[str, ChangeMade] = {}

    def apply(name: str, tracing: Tracing, inner: Trace, program: Program) -> Traced:
        traced, changes[name] = tracing(program, inner)
        tell(Rewritten(changes))
        return traced

    trace: Trace = as_written
    for name in names:
        rewrite = importlib.import_module(f"jaxlat.rewrites.{name.replace('-', '_')}").REWRITE
        trace = functools.partial(apply, name, undoing.enter_context(rewrite.applying()), trace)
    return trace

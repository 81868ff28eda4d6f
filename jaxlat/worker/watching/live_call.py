"""Capture one call in its caller's process. It is traced and lowered, and called off before it is compiled."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from jaxlat.jax_compat import features, internals, modules, stack, tracing
from jaxlat.protocol import wire
from jaxlat.protocol.features import Feature
from jaxlat.protocol.saved import INPUTS, CaptureOrder
from jaxlat.protocol.script_events import ProgramSaved, ScriptEvent, StageEnded, StageStarted
from jaxlat.worker.program import replay
from jaxlat.worker.program.contract import Built
from jaxlat.worker.program.modes import Subject
from jaxlat.worker.watching import hooks
from jaxlat.worker.watching.import_clock import ImportClock
from jaxlat.worker.watching.sink import Sink

_one_at_a_time = threading.RLock()


class _CalledOff(Exception):
    pass


def capture(
    fn: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    order: CaptureOrder,
    follow: Sink = lambda _: None,
) -> tuple[list[ScriptEvent], bool]:
    """Returns the call's events, and whether any of its arguments is only a shape.

    `follow` is given every thread's events as they come.
    """
    features.require(Feature.STAGES, Feature.CAPTURE, Feature.LIVE_CALL)
    subject = Subject(Built(fn, args, kwargs))
    program = subject.program(execute=False)
    me = threading.get_ident()
    open_stages = 0
    events: list[ScriptEvent] = []
    leaves: list[Any] | None = None

    def sink(event: ScriptEvent) -> None:
        nonlocal open_stages, leaves
        follow(event)
        if threading.get_ident() == me:
            if isinstance(event, StageStarted) and leaves is None:
                leaves = stack.being_traced(sys._getframe())
            events.append(event)
            if isinstance(event, StageStarted):
                open_stages += 1
            elif isinstance(event, StageEnded) and event.announced:
                open_stages -= 1

    def call_off() -> None:
        """Aborts the outermost compile. What tracing itself computes must still be compiled."""
        if threading.get_ident() == me and open_stages == 1:
            raise _CalledOff

    with (
        _one_at_a_time,
        hooks.install(sink, ImportClock(), wire.dumps(order), comments=True),
        tracing.before_compiling(call_off),
        tracing.past_the_caches(),
    ):
        lowered = program.trace().lower()
        with contextlib.suppress(_CalledOff):
            lowered.compile()
    stage = internals.jax_stage(lowered)
    saved = [event for event in events if isinstance(event, ProgramSaved)]
    if saved and saved[-1].stem and leaves is not None and not subject.arguments.abstract and modules.runs_alone(stage):
        with contextlib.suppress(OSError):
            operands = modules.operands(stage, leaves, lambda constant: constant)
            replay.save_inputs(os.path.join(order.folder, saved[-1].stem + INPUTS), operands)
    return events, subject.arguments.abstract

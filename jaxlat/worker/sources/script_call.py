"""A program from a script's first call of a function, which is used on the spot.

The script is never unwound: its `finally` blocks and exit handlers could save a half-made state over a good one.
"""

from __future__ import annotations

import contextlib
import os
import runpy
import sys
from typing import Any

from jaxlat.protocol.facts import BuiltFirst
from jaxlat.protocol.features import Feature
from jaxlat.protocol.jobs import ScriptCall
from jaxlat.worker import features
from jaxlat.worker.boot import make_way, when_jax_arrives
from jaxlat.worker.errors import UsageError
from jaxlat.worker.process import notebook, work
from jaxlat.worker.process.backend import Backend, Use
from jaxlat.worker.sources.contract import Built


def serve(source: ScriptCall, backend: Backend, use: Use) -> None:
    channel, building, me = backend.channel, contextlib.ExitStack(), os.getpid()
    waiting = True

    def start(event: str, _: float, fun_name: object = None, **__: Any) -> None:
        nonlocal waiting
        call = _call_of(source.function, event, fun_name) if waiting and os.getpid() == me else None
        if call is None:
            return
        waiting = False
        building.close()
        channel.send(BuiltFirst())
        work.report(lambda: backend.serve(Built(call.wrapper(), call.args, call.kwargs), backend.start(), use), channel)
        os._exit(0)

    def listen() -> None:
        from jaxlat.worker.compat import tracing

        features.require(Feature.STAGES, Feature.FUNCTIONS)
        tracing.listen(start, lambda *_, **__: None, lambda *_, **__: None)

    when_jax_arrives(listen)
    building.enter_context(channel.phase("build"))
    try:
        _run_as_main(list(source.arguments))
    except SystemExit as leaving:
        if leaving.code:
            raise
    raise UsageError(
        f"The script's own process never compiled {source.function} by itself: "
        "outside any jit, grad or vmap, with real arguments."
    )


def _call_of(name: str, event: str, fun_name: object) -> Any:
    from jaxlat.worker.compat import stack, tracing
    from jaxlat.worker.watching import callees

    if tracing.STAGE_EVENTS.get(event) != "trace":
        return None
    found = stack.read(sys._getframe())
    callee, call = callees.identify(callees.jax_name(fun_name), found, None), found.invocation
    if call is None or call.wrapper is None or callee.eager or name not in (callee.name, callee.function):
        return None
    return None if stack.has_tracers((call.args, call.kwargs)) or found.shape_only else call


def _run_as_main(arguments: list[str]) -> None:
    if arguments[0].endswith(".ipynb"):
        notebook.main(arguments)
        return
    sys.argv = list(arguments)
    sys.path.insert(0, os.path.dirname(os.path.realpath(arguments[0])))
    make_way()
    runpy.run_path(arguments[0], run_name="__main__")

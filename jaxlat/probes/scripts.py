"""Probes of what `watch` sees. Each runs a few calls under a real recorder."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxlat.jax_compat import provenance, stack, tracing
from jaxlat.probes.expecting import X, expect, functions_called_by
from jaxlat.probes.programs import compile_anew, persistent_cache
from jaxlat.protocol.outline import Outline
from jaxlat.protocol.script_events import RecorderFault, ScriptEvent, StageEnded, StageStarted
from jaxlat.worker.process.xla_log import XlaLog
from jaxlat.worker.watching import hooks
from jaxlat.worker.watching.capturing import Capturing
from jaxlat.worker.watching.outlines import Outlines
from jaxlat.worker.watching.recorder import Recorder


@contextmanager
def recorded(
    capturing: Callable[[Any], Capturing] | None = None, log: XlaLog | None = None, outlining: bool = False
) -> Iterator[list[ScriptEvent]]:
    events: list[ScriptEvent] = []
    with ExitStack() as undoing:
        outlines = Outlines(events.append) if outlining else None
        hooks.attach(Recorder(events.append, capturing(events.append) if capturing else None, log, outlines), undoing)
        yield events
    expect("the recorder's faults", [event.exception for event in events if isinstance(event, RecorderFault)], [])


def _ended(events: list[ScriptEvent], stage: str = "compile") -> list[StageEnded]:
    return [event for event in events if isinstance(event, StageEnded) and event.start.stage == stage]


def _programs(events: list[ScriptEvent]) -> list[StageEnded]:
    return [event for event in _ended(events) if not event.start.owner.eager]


def _changes(events: list[ScriptEvent]) -> list[tuple[str, str | None]]:
    return [(event.change.cause, event.change.argument) for event in _programs(events) if event.change]


def stages() -> None:
    def step(x: Any) -> Any:
        return lax.sin(x)

    with recorded() as events:
        jax.monitoring.clear_event_listeners()
        jitted = jax.jit(step)
        jitted(X)
        jitted(X)
    wanted = [("trace", "step"), ("lower", "step"), ("compile", "step")]
    starts = [event for event in events if isinstance(event, StageStarted)]
    ends = [event.start for event in events if isinstance(event, StageEnded)]
    for what, found in (("the stages that began", starts), ("the stages that ended", ends)):
        expect(what, [(start.stage, start.owner.name) for start in found], wanted)
    expect("whether an event was renamed", tracing.events_were_renamed(), False)


def loop_tracing() -> None:
    timed: list[bool] = []

    def body(carry: Any, _: None) -> Any:
        timed.append(any(code.co_name == "timed" for code in _callers()))
        raise InterruptedError  # Nothing needs compiling.

    with recorded() as events, suppress(InterruptedError):
        lax.scan(body, 0.0, None, length=1)
    expect("whether the body was timed", timed, [True])
    expect("a trace", bool(_ended(events, "trace")))


def _callers() -> Iterator[Any]:
    frame: Any = sys._getframe()
    while frame is not None:
        yield frame.f_code
        frame = frame.f_back


def functions() -> None:
    seen: list[stack.Stack] = []

    def step(x: Any, power: int) -> Any:
        expect("a frame that traces", any(map(stack.traces_a_jit, _callers())))
        seen.append(stack.read(sys._getframe(1)))
        return lax.sin(x) ** power

    jitted = jax.jit(step, static_argnums=1)
    here = os.path.basename(__file__)
    with recorded() as events:
        jitted(X, 2)
        lax.tan(X)
        jax.vmap(lambda x: jitted(x, 3))(X)
        jitted.trace(X, 4)
    jit, eager, mapped = (event.start.owner for event in _ended(events))
    expect("the jitted function", (jit.function, jit.eager), ("step", False))
    expect("its place", jit.place and jit.place.line, step.__code__.co_firstlineno)
    expect("the operation", (eager.eager, eager.call and os.path.basename(eager.call.file)), (True, here))
    expect("the function under vmap", (mapped.function, mapped.eager), ("step", False))
    called, _, staged = seen
    assert called.invocation is not None and called.caller is not None
    expect("the call", (called.invocation.args[1], called.invocation.static), (2, {1, "power"}))
    expect("its caller", called.caller.f_code, functions.__code__)
    expect("which are staged", (called.staged, staged.staged), (False, True))
    _what_a_compile_is_given(jitted)


def _what_a_compile_is_given(jitted: Any) -> None:
    found: list[stack.Stack] = []

    def start(event: str, *_: Any, **__: Any) -> None:
        if tracing.STAGE_EVENTS.get(event) == "compile":
            found.append(stack.read(sys._getframe().f_back))

    undo = tracing.listen(start, lambda *_, **__: None, lambda *_, **__: None)
    try:
        jax.vmap(lambda x: jitted(x, 6))(X)
    finally:
        undo()
    (compiling,) = found
    expect("the operands", (compiling.transformed, len(compiling.operands)), (True, 1))
    expect("where the jaxpr is from", getattr(stack.origin(compiling.jaxpr), "file", None), __file__)


def control_flow() -> None:
    def scan_body(carry: Any, row: Any) -> Any:
        return carry, None

    def while_body(x: Any) -> Any:
        return x

    def if_true(x: Any) -> Any:
        return x

    def first_branch(x: Any) -> Any:
        return x

    def fori_body(index: Any, x: Any) -> Any:
        return x

    with recorded() as events:
        lax.scan(scan_body, X, X)
        lax.while_loop(lambda x: False, while_body, X)
        lax.cond(True, if_true, lambda x: x, X)
        lax.switch(np.int32(0), [first_branch, lambda x: x], X)
        lax.fori_loop(0, 2, fori_body, X)
    names = [event.start.owner.function for event in _programs(events)]
    expect("the bodies", names, ["scan_body", "while_body", "if_true", "first_branch", "fori_body"])


def pmap() -> None:
    seen: list[stack.Stack] = []

    def start(event: str, *_: Any, **__: Any) -> None:
        if tracing.STAGE_EVENTS.get(event) == "compile":
            seen.append(stack.read(sys._getframe().f_back))

    def step(x: Any, power: int) -> Any:
        return x**power

    undo = tracing.listen(start, lambda *_, **__: None, lambda *_, **__: None)
    try:
        jax.pmap(step, static_broadcasted_argnums=1)(X[:1], 2)
    finally:
        undo()
    call = seen[-1].invocation
    expect("the call", call and (call.functions, call.args[1:], call.static), ((step,), (2,), {1}))


def recompile_causes() -> None:
    @functools.partial(jax.jit, static_argnums=1)
    def step(state: Any, size: int) -> None: ...

    on_device = jax.device_put(X)
    with recorded() as events:
        step({"x": on_device}, 1)
        step({"x": jax.device_put(X[:2])}, 1)
        step({"x": on_device}, 2)
        with jax.numpy_rank_promotion("warn"):
            step({"x": on_device}, 2)
        jax.clear_caches()
        step({"x": on_device}, 2)
    causes = _changes(events)
    expect("the first causes", causes[:2], [("shape", "state['x']"), ("static-value", "size")])
    expect("the option", causes[2][1] == "jax_numpy_rank_promotion" or "number" in str(causes[2][1]))
    expect("the last causes", [cause for cause, _ in causes[2:]], ["context", "cache-cleared"])
    kinds: list[tuple[str, ...]] = []
    jax.eval_shape(jax.vmap(lambda x: kinds.append(stack.concrete(x)[1])), X)
    expect("the tracers of a vmap", len(kinds[0]), 2)


def cache_misses() -> None:
    def with_callback(x: Any) -> Any:
        return jax.pure_callback(np.sin, jax.ShapeDtypeStruct(X.shape, X.dtype), x)

    with recorded() as events, persistent_cache() as folder:
        compile_anew()
        before = len(os.listdir(folder))
        jax.jit(with_callback)(X)
        stored = len(os.listdir(folder)) > before
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 1000)
        jax.jit(lambda x: lax.cos(x))(X)
    plain, calling, quick = _ended(events)
    expect("a plain program", (plain.cache, quick.cache), ("stored", "too-quick"))
    expect("a callback", (calling.cache, calling.storable), ("stored" if stored else "host-callback", stored))
    expect("its line", [callback.file for callback in calling.callbacks], [__file__])


def outlines() -> None:
    table = np.arange(X.size, dtype=X.dtype).reshape(X.shape)

    def step(x: Any) -> Any:
        return {"total": lax.scan(lambda carry, _: (lax.mul(carry, table), None), x, length=4, unroll=2)[0]}

    with recorded(outlining=True) as events, persistent_cache():
        for result in ("total", "total", "sum"):
            jax.jit(lambda x, result=result: {result: step(x)["total"]}, static_argnums=1)(X, result)
    stored, loaded, renamed = (event.programs[0] for event in events if isinstance(event, Outline))
    expect("the operations", (stored.operations, max(chain.unroll for chain in stored.chains)), (3, 2))
    expect("the lines", {place.file.endswith("scripts.py") for place in stored.places}, {True})
    expect("the constant", [constant.name for constant in stored.constants], ["table"])
    expect("the arguments", list(stored.arguments), ["x"])
    expect("a hit", (loaded.cache, loaded.cache_key, loaded.chains), ("hit", stored.cache_key, stored.chains))
    expect("the results' names", renamed.results != stored.results and bool(stored.cache_key))


def wall_time() -> None:
    x = jax.device_put(X)
    pull = jax.vjp(lambda x: x, x)[1]
    actions: list[tuple[str, Callable[[], object]]] = [
        ("derivative", lambda: jax.eval_shape(jax.grad(lambda x: x), 1.0)),
        ("derivative", lambda: jax.jvp(lambda x: x, (x,), (x,))),
        ("derivative", lambda: jax.vjp(lambda x: x, x)),
        ("derivative", lambda: pull(x)),
        ("vmap", lambda: jax.vmap(lambda x: x)(x)),
        ("waiting", lambda: jax.block_until_ready(x)),
        ("waiting", x.tolist),
        ("conversion", lambda: jnp.array(X)),
        ("call", lambda: jax.jit(lambda: None)()),
    ]
    for number, (role, action) in enumerate(actions, 1):
        called = functions_called_by(action)
        expect(f"a frame for {role} in example {number}", role in map(stack.role, called))
    expect("the frame that filters tracebacks", any(map(provenance.only_passes_on, called)))

"""`jaxlat.roll`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxlat.worker.compat import binding
from jaxlat.worker.process.threads import uncollected
from jaxlat.worker.rewriting.fingerprints import Fingerprints, Walk
from jaxlat.worker.rewriting.interpreter import Interpreter, log
from jaxlat.worker.rewriting.nnx_state import NnxCall
from jaxlat.worker.rewriting.rules import Rules
from jaxlat.worker.rewriting.trees import take_apart


def roll(fn: Callable[..., Any], notice: Callable[[Interpreter], None] = lambda _: None) -> Callable[..., Any]:
    """`notice` is told of each call that was traced and run again."""

    # A jit wrapper's attributes, such as `lower`, would be those of the function as it was.
    @functools.wraps(fn, updated=())
    def rolled(*args: Any, **kwargs: Any) -> Any:
        try:
            recording = _Recording(NnxCall(fn, args, kwargs))
            objection = recording.objection
        except Exception as error:  # If the fault is the function's own, the plain call raises it again.
            objection = f"tracing it raises {type(error).__name__}: {str(error).partition(chr(10))[0]}"
        if objection is None:
            return recording.play(notice)
        result = fn(*args, **kwargs)
        log.warning("jaxlat.roll leaves %s as it is: %s", getattr(fn, "__name__", type(fn).__name__), objection)
        return result

    return rolled


class _Recording:
    """The arguments are closed over, and not traced anew, so each stays what it was: static, concrete or a tracer."""

    def __init__(self, call: NnxCall) -> None:
        self._call, self._prints = call, Fingerprints()
        rules = Rules(self._prints)

        def traced(marker: Any) -> list[Any]:
            binding.before_each_equation(marker, rules.notice)
            self._leaves, self._rebuild = take_apart(call.run())
            self._places = [place for place, leaf in enumerate(self._leaves) if isinstance(leaf, jax.core.Tracer)]
            outputs = [self._leaves[place] for place in self._places]
            for place in self._places:
                self._leaves[place] = None
            return outputs

        self._jaxpr = jax.make_jaxpr(traced)(0)
        self.objection = rules.objection(self._jaxpr)
        rest = Walk(self._prints)
        rest.visit(self._leaves)
        if rest.tracers:
            self.objection = "it returns arrays inside an object that is no pytree"

    def play(self, notice: Callable[[Interpreter], None]) -> Any:
        interpreter = Interpreter(self._prints)
        with uncollected:  # Each collection would walk the whole program again.
            outputs = interpreter.evaluate(self._jaxpr, [0])
        for place, output in zip(self._places, outputs, strict=True):
            self._leaves[place] = output if isinstance(output, jax.Array) else jnp.asarray(output)
        notice(interpreter)
        result, written = self._rebuild(iter(self._leaves))
        self._call.update(written)
        return result

"""`jaxlat.roll`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxlat.protocol.features import Feature
from jaxlat.worker import features
from jaxlat.worker.compat import binding
from jaxlat.worker.process.threads import uncollected
from jaxlat.worker.program import jaxprs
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
            if (objection := _why_unavailable()) is None:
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


def check_rolling() -> None:
    """The probe of `roll`. It only traces, so a user's program can run it without a compile or another process."""

    def loop(xs: Any, factors: list[float]) -> Any:
        @jax.custom_jvp
        def scaled(x: Any) -> Any:
            return x

        scaled.defjvp(lambda primals, tangents: (primals[0], factors[-1] * tangents[0]))
        total: Any = 0.0
        for row in range(8):
            total = scaled(jax.lax.sin(total) + xs[row])
            factors += factors[1:2]
        return total

    def outline(xs: Any, factors: list[float]) -> Any:
        recording = _Recording(NnxCall(loop, (xs, factors), {}))
        objections.append(recording.objection)
        return recording.play(lambda _: None)

    objections: list[str | None] = []
    xs = jax.ShapeDtypeStruct((8,), jnp.float32)
    with jax.disable_jit(False):
        steady = jax.make_jaxpr(lambda xs: outline(xs, [1.0]))(xs)
        jax.make_jaxpr(lambda xs: outline(xs, [1.0, 2.0]))(xs)
        jax.make_jaxpr(
            lambda: binding.like(binding.zeros(steady.out_avals[0]), steady.out_avals[0].update(weak_type=True))
        )()
    assert jaxprs.count(steady).has_loop, "a loop was not rolled"
    assert [objection is None for objection in objections] == [True, False], "a custom rule was misread"


def _why_unavailable() -> str | None:
    works = features.works(Feature.ROLL) if features.are_known() else _passes_its_probe()
    return None if works else features.why_not(Feature.ROLL)


@functools.cache
def _passes_its_probe() -> bool:
    try:
        check_rolling()
    except Exception:
        return False
    return True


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

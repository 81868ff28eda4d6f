"""A function with its arguments, before and after it is traced."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import tree_util

from jaxlat.jax_compat import internals
from jaxlat.worker.program.arguments import Call, Key, is_array, without_keys


@dataclass(frozen=True)
class Program:
    """What every source yields, and every task measures."""

    fn: Any
    """A jit wrapper: the user's own, or jaxlat's."""
    leaves: list[Any]
    """The traced inputs, which are copied before a run that donates them."""
    call: Callable[[list[Any]], Call]
    static: frozenset[Key] = frozenset()
    """The arguments that a compiled program no longer takes."""
    loss: Callable[[Any], Any] = lambda outputs: outputs[0]
    gradient: Callable[[Any], Any] | None = None
    execute: bool = False
    """Whether it is to be run. If not, its inputs may be only shapes."""
    batch: tuple[Any, ...] = ()
    """The arrays that a training loop would send to the device on every step."""
    batch_shardings: tuple[Any, ...] | None = None
    halved: bool = False
    """Whether it is the forward or the backward half of a gradient."""
    outcome: Callable[[Any], Any] = lambda outputs: outputs
    """Picks from its outputs those that no rewrite may change."""
    rows: list[tuple[int, int | None]] | None = None
    """If a rewrite has stacked the outputs: for each original one, the output that holds it now, and the row."""

    def as_written(self, outputs: Any) -> Any:
        """Returns the outputs that no rewrite may change, in the form that the program as written gives."""
        if self.rows is None:
            return self.outcome(outputs)
        arrays = [np.asarray(without_keys(array)) for array in outputs]
        return [arrays[number] if row is None else arrays[number][row] for number, row in self.rows]

    def results(self, outputs: Any, call: Call) -> list[Any]:
        """Returns the outputs, and the state that `nnx.jit` leaves in its arguments."""
        state = internals.nnx().state(call.nodes) if call.nodes else ()
        return [leaf for leaf in tree_util.tree_leaves((outputs, state)) if is_array(leaf)]

    def dynamic(self, call: Call) -> tuple[list[Any], dict[str, Any]]:
        """Returns the arguments that a compiled program takes."""
        args = [value for key, value in enumerate(call.args) if key not in self.static]
        return args, {key: value for key, value in call.kwargs.items() if key not in self.static}

    @functools.cached_property
    def first_call(self) -> Call:
        return self.call(self.leaves)

    def trace(self) -> Any:
        call = self.first_call
        if internals.wrapper_kind(self.fn) == "equinox":
            return internals.EquinoxTraced(self.fn, call.args, call.kwargs)
        return self.fn.trace(*call.args, **call.kwargs)


@dataclass(frozen=True)
class Traced:
    """A program that has been traced. Each rewrite takes one, and returns one."""

    program: Program
    stage: Any
    """JAX's own `Traced`, or its wrapper in NNX or Equinox."""

    @property
    def jaxpr(self) -> Any:
        return internals.jax_stage(self.stage).jaxpr


Trace = Callable[[Program], Traced]


def as_written(program: Program) -> Traced:
    return Traced(program, program.trace())


def of_jaxpr(
    closed: Any, leaves: Sequence[Any], donated: Sequence[int], constants_as_arguments: bool = False, **options: Any
) -> Program:
    """Makes a program that runs a jaxpr. `donated` are places in `leaves`, and `options` go to its jit."""
    jaxpr, constants = internals.open_jaxpr(closed), list(closed.consts)
    passed = constants if constants_as_arguments else []

    def run(*arguments: Any) -> Any:
        inputs, rest = arguments[: len(leaves)], arguments[len(leaves) :]
        return jax.core.eval_jaxpr(jaxpr, list(rest) if constants_as_arguments else constants, *inputs)

    jitted = jax.jit(run, donate_argnums=tuple(donated), **options)
    return Program(jitted, [*leaves, *passed], lambda leaves: Call(tuple(leaves), {}, []), loss=lambda _: None)

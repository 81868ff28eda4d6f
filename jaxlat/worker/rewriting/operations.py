"""A jaxpr in the form that is rolled: a list of operations, each with a token that its repeats share."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Union

import jax.numpy as jnp
import numpy as np

from jaxlat.worker import compat
from jaxlat.worker.compat import binding, stack
from jaxlat.worker.rewriting import fingerprints
from jaxlat.worker.rewriting.fingerprints import Fingerprints


@dataclass(eq=False)
class Variable:
    aval: Any
    """`None` for a stack that an inner loop goes over."""


@dataclass(frozen=True)
class HostValue:
    """A number or a NumPy array."""

    key: Hashable
    value: Any = field(compare=False)
    aval: Any = field(compare=False)


@dataclass(frozen=True)
class Window:
    """A block of an array."""

    of: Source
    start: tuple[int, ...]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Pile:
    """Values of one type, along a new first axis."""

    parts: tuple[Source, ...]


@dataclass(eq=False)
class Each(Variable):
    """In a loop's body: this round's part of a stack from outside it."""

    column: Source


Source = Union[Variable, HostValue, Window, Pile]  # noqa: UP007


@dataclass
class Application:
    equation: Any
    inputs: list[Source]
    """A `slice` or a `pad` has its offsets last, so that those can vary by round as any other constant does."""
    outputs: list[Variable]
    token: int
    weight: int = 1
    """Its equations, inner ones included."""
    form: Literal["bind", "offset", "copy"] = "bind"


@dataclass
class Block:
    operations: list[Application]
    inputs: list[Variable]
    outputs: list[Source]
    captured: dict[Variable, Any]
    """The jaxpr's constants that are JAX's arrays, or tracers."""


def leaves(sources: Iterable[Source]) -> Iterator[Variable]:
    for source in sources:
        if isinstance(source, Variable):
            yield source
        elif isinstance(source, Window):
            yield from leaves([source.of])
        elif isinstance(source, Pile):
            yield from leaves(source.parts)


def bytes_of(aval: Any) -> int:
    return int(aval.size * aval.dtype.itemsize)


class BlockReader:
    """One for a jaxpr and all those inside it."""

    def __init__(self, prints: Fingerprints) -> None:
        self._prints = prints
        self._weights: dict[int, tuple[Any, int]] = {}

    def read(self, closed: Any) -> Block:
        jaxpr, block = compat.open_jaxpr(closed), Block([], [], [], {})
        sources: dict[int, Source] = {}

        def constant(value: Any, aval: Any) -> Source:
            if isinstance(value, (int, float, complex, np.generic)) or binding.is_host_array(value):
                return HostValue((fingerprints.of_array(value), self._prints.of_type(aval)), value, aval)
            block.captured[variable := Variable(aval)] = value
            return variable

        def define(atoms: Sequence[Any]) -> list[Variable]:
            variables = [Variable(atom.aval) for atom in atoms]
            sources.update(zip(map(id, atoms), variables, strict=True))
            return variables

        def source(atom: Any) -> Source:
            return constant(atom.val, atom.aval) if binding.is_literal(atom) else sources[id(atom)]

        for atom, value in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
            sources[id(atom)] = constant(value, atom.aval)
        block.inputs = define(jaxpr.invars)
        block.operations = [Application(e, list(map(source, e.invars)), define(e.outvars), 0) for e in jaxpr.eqns]
        block.outputs = list(map(source, jaxpr.outvars))
        block.operations = _needed(block)
        _join_concatenations(block)
        self._give_tokens(block)
        return block

    def _give_tokens(self, block: Block) -> None:
        """In a scan, a derivative that JAX knew to be zero is a real 0, and 0 times infinity is NaN.

        So rounds are alike only if they agree on where a derivative can come from, and on where it can go.
        """
        perturbed = [name for name, value in block.captured.items() if "JVPTracer" in stack.concrete(value)[1]]
        loss = [
            output
            for output in block.outputs[:1]
            if isinstance(output, Variable) and getattr(output.aval, "shape", None) == ()
        ]
        reached = [
            _downstream([*block.inputs, *block.captured], block.operations),
            _downstream(perturbed, block.operations),
            _differentiated_for(block.outputs, block.operations),
            _differentiated_for(loss, block.operations),
        ]
        for operation in block.operations:
            flags = tuple(id(operation) in found for found in reached)
            operation.token = self._prints.number((self._likeness(operation), flags))
            operation.weight = self._weight(operation.equation)

    def _likeness(self, operation: Application) -> Hashable:
        equation = operation.equation
        if len(operation.inputs) != len(equation.invars) or not binding.may_loop(equation):
            return object()
        if (offsets := _offsets(equation)) is None:
            return self._prints.of_equation(equation)
        start, names = offsets
        operation.inputs.append(HostValue(start, np.array(start, np.int32), binding.index_type(len(start))))
        operation.form = "offset"
        return self._prints.of_equation(equation, without=names)

    def _weight(self, equation: Any) -> int:
        total = 1
        for inner in compat.inner_jaxprs(equation):
            if id(inner) not in self._weights:
                self._weights[id(inner)] = inner, sum(map(self._weight, compat.open_jaxpr(inner).eqns))
            total += self._weights[id(inner)][1]
        return total


def _offsets(equation: Any) -> tuple[tuple[int, ...], tuple[str, ...]] | None:
    """Where an equation reads or writes a block, and the parameters that say so."""
    name, params = equation.primitive.name, equation.params
    if name == "slice" and set(params["strides"] or ()) <= {1} and equation.invars[0].aval.ndim:
        return tuple(map(int, params["start_indices"])), ("start_indices", "limit_indices", "strides")
    if name == "pad" and params["padding_config"]:
        lows, highs, between = zip(*params["padding_config"], strict=True)
        if min(*lows, *highs) >= 0 and not any(between):
            return tuple(map(int, lows)), ("padding_config",)
    return None


def _needed(block: Block) -> list[Application]:
    needed: set[Source] = set(block.outputs)
    kept = []
    for operation in reversed(block.operations):
        if operation.equation.effects or not needed.isdisjoint(operation.outputs):
            needed.update(operation.inputs)
            kept.append(operation)
    return kept[::-1]


def _downstream(sources: Sequence[Source], operations: list[Application]) -> set[int]:
    """The `id`s of the operations that depend on them."""
    reached, found = set(sources), set()
    for operation in operations if reached else ():
        if not reached.isdisjoint(operation.inputs):
            reached.update(operation.outputs)
            found.add(id(operation))
    return found


def _differentiated_for(outputs: Sequence[Source], operations: list[Application]) -> set[int]:
    """The `id`s of the operations that their gradient passes through."""
    reached, found = set(outputs), set()
    for operation in reversed(operations) if reached else ():
        passes = any(name in reached and _is_inexact(getattr(name.aval, "dtype", bool)) for name in operation.outputs)
        if passes and operation.equation.primitive.name != "stop_gradient":
            reached.update(operation.inputs)
            found.add(id(operation))
    return found


@functools.cache
def _is_inexact(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.inexact))


def _join_concatenations(block: Block) -> None:
    """`jnp.concatenate` joins sixteen arrays at a time, and a loop may join one a round. Make each a single step."""
    joins = {op.outputs[0]: op for op in block.operations if op.equation.primitive.name == "concatenate"}
    if not joins:
        return
    uses = Counter(source for operation in block.operations for source in operation.inputs) + Counter(block.outputs)
    absorbed: set[int] = set()
    for outer in reversed(joins.values()):
        if id(outer) in absorbed:
            continue
        pending, outer.inputs = outer.inputs[::-1], []
        while pending:
            part = pending.pop()
            inner = joins.get(part) if isinstance(part, Variable) and uses[part] == 1 else None
            if inner is not None and inner.equation.params == outer.equation.params:
                absorbed.add(id(inner))
                pending += inner.inputs[::-1]
            else:
                outer.inputs.append(part)
    block.operations = [operation for operation in block.operations if id(operation) not in absorbed]

"""A jaxpr in the form that is rolled: a list of operations, each with a token that its repeats share."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Union

import numpy as np

from jaxlat.jax_compat import binding, internals, primitives
from jaxlat.rolling import extremes, fingerprints
from jaxlat.rolling.fingerprints import Fingerprints
from jaxlat.rolling.repeats import LEAST_ROUNDS

_SMALL_CALL, _WIDE_CALL = 12, 12
"""A small call has at most this many equations. A wide one has at least this many operands and results."""


@dataclass(eq=False)
class Variable:
    aval: Any
    """It is `None` for a stack that an inner loop goes over."""


@dataclass(frozen=True)
class HostValue:
    """A number or a NumPy array."""

    key: Hashable
    value: Any = field(compare=False)
    aval: Any = field(compare=False)


@dataclass(frozen=True)
class Pile:
    """Values of one type, along a new first axis."""

    parts: tuple[Source, ...]


@dataclass(eq=False)
class Each(Variable):
    """The present round's part of a stack, as a loop's body sees it."""

    column: Source


Source = Union[Variable, HostValue, Pile]  # noqa: UP007


@dataclass
class Application:
    equation: Any
    inputs: list[Source]
    """A `slice` or a `pad` has its offsets last, so that those can vary by round as any other constant does."""
    outputs: list[Variable]
    token: int
    weight: int = 1
    """The number of its equations, inner ones included."""
    has_offsets: bool = False
    call: Any = None
    """The equation of the small function that it was taken out of, which has the user's line."""
    extreme: extremes.Extreme | None = None

    @property
    def is_elementwise(self) -> bool:
        return self.equation.primitive.name in primitives.ELEMENTWISE


@dataclass
class Block:
    operations: list[Application]
    inputs: list[Variable]
    outputs: list[Source]
    captured: dict[Variable, Any]
    """The jaxpr's constants that are JAX's arrays."""


def leaves(sources: Iterable[Source]) -> Iterator[Variable]:
    for source in sources:
        if isinstance(source, Variable):
            yield source
        elif isinstance(source, Pile):
            yield from leaves(source.parts)


def bytes_of(aval: Any) -> int:
    return int(aval.size * aval.dtype.itemsize)


class BlockReader:
    """Reads a jaxpr, and those inside it, into blocks of operations."""

    def __init__(self) -> None:
        self._fingerprints = Fingerprints()
        self._weights: dict[int, tuple[Any, int]] = {}
        self._captured: dict[int, Variable] = {}

    def read(self, closed: Any) -> Block:
        block = Block([], [Variable(atom.aval) for atom in internals.open_jaxpr(closed).invars], [], {})
        block.outputs = self._add(closed, block.inputs, block)
        block.operations = _without_dead_code(block)
        _join_concatenations(block)
        block.operations = _moved_to_first_use(block)
        extremes.mark_comparisons(block.operations)
        for operation in block.operations:
            operation.token = self._fingerprints.number((self._likeness(operation), operation.extreme))
            operation.weight = self._weight(operation.equation)
        return block

    def _add(self, closed: Any, arguments: Sequence[Source], block: Block, call: Any = None) -> list[Source]:
        """Appends a jaxpr's equations to the block, and returns its outputs.

        A small function is inlined, so that what it computes can be seen. So is a jit with many operands or results
        that is no round of a loop: a gradient's two passes are such jits, with each round's values between them.
        """
        jaxpr = internals.open_jaxpr(closed)
        sources = dict(zip(map(id, jaxpr.invars), arguments, strict=True))
        for atom, value in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
            sources[id(atom)] = self._constant(value, atom.aval, block)

        def source(atom: Any) -> Source:
            return self._constant(atom.val, atom.aval, block) if binding.is_literal(atom) else sources[id(atom)]

        callees = list(map(binding.callee, jaxpr.eqns))
        calls = Counter(self._fingerprints.of(inner) for inner in callees if inner is not None)
        for equation, inner in zip(jaxpr.eqns, callees, strict=True):
            inputs = list(map(source, equation.invars))
            wide = len(equation.invars) + len(equation.outvars) >= _WIDE_CALL
            if inner is not None and self._weight(equation) <= _SMALL_CALL:
                outputs = self._add(inner, inputs, block, call or equation)
            elif inner is not None and wide and calls[self._fingerprints.of(inner)] < LEAST_ROUNDS:
                outputs = self._add(inner, inputs, block)
            else:
                made = [Variable(atom.aval) for atom in equation.outvars]
                block.operations.append(Application(equation, inputs, made, 0, call=call))
                outputs = list(made)
            sources.update(zip(map(id, equation.outvars), outputs, strict=True))
        return list(map(source, jaxpr.outvars))

    def _constant(self, value: Any, aval: Any, block: Block) -> Source:
        if isinstance(value, (int, float, complex, np.generic)) or binding.is_host_array(value):
            return HostValue((fingerprints.of_array(value), self._fingerprints.of(aval)), value, aval)
        variable = self._captured.setdefault(id(value), Variable(aval))
        block.captured[variable] = value
        return variable

    def _likeness(self, operation: Application) -> Hashable:
        """Turns a slice's or a pad's offsets into an operand, and returns a key that equal operations share."""
        equation = operation.equation
        if len(operation.inputs) != len(equation.invars) or not binding.may_loop(equation):
            return object()
        if (offsets := _offsets(equation)) is None:
            return self._fingerprints.of_equation(equation)
        start, names = offsets
        operation.inputs.append(HostValue(start, np.array(start, np.int32), binding.index_type(len(start))))
        operation.has_offsets = True
        return self._fingerprints.of_equation(equation, without=names)

    def _weight(self, equation: Any) -> int:
        total = 1
        for inner in internals.inner_jaxprs(equation):
            if id(inner) not in self._weights:
                self._weights[id(inner)] = inner, sum(map(self._weight, internals.open_jaxpr(inner).eqns))
            total += self._weights[id(inner)][1]
        return total


def _offsets(equation: Any) -> tuple[tuple[int, ...], tuple[str, ...]] | None:
    """Returns where an equation reads or writes a block, and the parameters that say so."""
    name, params = equation.primitive.name, equation.params
    if name == "slice" and set(params["strides"] or ()) <= {1} and equation.invars[0].aval.ndim:
        return tuple(map(int, params["start_indices"])), ("start_indices", "limit_indices", "strides")
    if name == "pad" and params["padding_config"]:
        lows, highs, between = zip(*params["padding_config"], strict=True)
        if min(*lows, *highs) >= 0 and not any(between):
            return tuple(map(int, lows)), ("padding_config",)
    return None


def _without_dead_code(block: Block) -> list[Application]:
    needed: set[Source] = set(block.outputs)
    kept = []
    for operation in reversed(block.operations):
        if operation.equation.effects or not needed.isdisjoint(operation.outputs):
            needed.update(operation.inputs)
            kept.append(operation)
    return kept[::-1]


def _moved_to_first_use(block: Block) -> list[Application]:
    """Moves each elementwise operation to its first use, if its operands are kept until then anyway.

    So a loop does not collect, for the backward pass, what that can work out from other values that are collected.
    """
    last_use = {source: at for at, operation in enumerate(block.operations) for source in operation.inputs}
    last_use |= dict.fromkeys(block.outputs, len(block.operations))
    first_use: dict[Source, int] = {}
    placed: dict[int, list[Application]] = defaultdict(list)
    for at, operation in reversed(list(enumerate(block.operations))):
        use = first_use.get(operation.outputs[0], at) if operation.is_elementwise else at
        place = use if all(last_use[source] >= use for source in leaves(operation.inputs)) else at
        placed[place].append(operation)
        first_use.update((source, min(place, first_use.get(source, place))) for source in operation.inputs)
    return [operation for place in sorted(placed) for operation in reversed(placed[place])]


def _join_concatenations(block: Block) -> None:
    """Merges nested concatenations into one.

    `jnp.concatenate` joins sixteen arrays at a time, and a loop may join one.
    """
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

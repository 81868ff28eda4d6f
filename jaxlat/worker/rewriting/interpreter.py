"""Run a jaxpr in the current trace, with its repeats as loops."""

from __future__ import annotations

import functools
import logging
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxlat.worker import compat
from jaxlat.worker.compat import binding
from jaxlat.worker.rewriting import loops, tables
from jaxlat.worker.rewriting.batching import may_batch
from jaxlat.worker.rewriting.fingerprints import Fingerprints
from jaxlat.worker.rewriting.loops import Loop, Step
from jaxlat.worker.rewriting.operations import (
    Application,
    Block,
    BlockReader,
    HostValue,
    Pile,
    Source,
    Variable,
    Window,
)
from jaxlat.worker.rewriting.tables import Cut, LazyRow, LazyTable

log = logging.getLogger("jaxlat")

_ENTERED = {
    *("jit", "pjit", "closed_call", "scan", "while", "cond", "remat2", "checkpoint"),
    *("custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr"),
}
_rewritten: weakref.WeakKeyDictionary[Any, tuple[Any, list[Any]]] = weakref.WeakKeyDictionary()
"""JAX knows a jitted function's program by its jaxpr, so a second call must get the same one."""

Values = dict[Variable, Any]


class RolledLoop(NamedTuple):
    equations: list[Any]
    """Of its first round."""
    spared: int
    sequential: bool


class Interpreter:
    def __init__(self, prints: Fingerprints | None = None, only_sequential: bool = False) -> None:
        self._only_sequential = only_sequential
        self.rolled: list[RolledLoop] = []
        self.reader = BlockReader(prints or Fingerprints())

    def evaluate(self, closed: Any, arguments: Sequence[Any]) -> list[Any]:
        block = self.reader.read(closed)
        return list(map(tables.whole, self.run(block, self.plan(block), arguments)))

    def plan(self, block: Block) -> list[Step]:
        steps: list[Step] = []
        for step in loops.plan(block.operations, block.outputs):
            if self._only_sequential and isinstance(step, Loop) and not step.is_sequential:
                steps += step.written
            else:
                steps.append(step)
        return steps

    def would_change(self, steps: Sequence[Step]) -> bool:
        before = len(self.rolled)
        changes = any(isinstance(step, Loop) or self._changes(step.equation) for step in steps)
        del self.rolled[before:]
        return changes

    def run(self, block: Block, steps: Sequence[Step], arguments: Sequence[Any]) -> list[Any]:
        """Arguments and results may be `LazyRow`s."""
        values = block.captured | dict(zip(block.inputs, arguments, strict=True))
        self._steps(steps, values)
        return [_read(output, values) for output in block.outputs]

    def _steps(self, steps: Sequence[Step], values: Values, nested: bool = False) -> None:
        for step in steps:
            if isinstance(step, Application):
                outputs = self._operation(step, [_read(source, values) for source in step.inputs])
                values.update(zip(step.outputs, outputs, strict=True))
                continue
            first = step.written[0].equation
            try:
                binding.as_if_at(first, functools.partial(self._loop, step, values), named=False)
                equations = [operation.equation for operation in step.first_round]
                self.rolled.append(RolledLoop(equations, step.spared, step.is_sequential))
            except Exception as refusal:  # Of types, such as a sharded first axis.
                if nested:
                    raise
                log.warning("jaxlat.roll leaves a loop of %d rounds as it is: %s", step.rounds, refusal)
                self._steps(step.written, values)

    def _operation(self, operation: Application, operands: list[Any]) -> Sequence[Any]:
        equation = operation.equation
        if operation.form == "copy":
            return operands
        if operation.form == "offset" and not isinstance(operands[-1], HostValue):
            moved = binding.as_if_at(equation, lambda: _at_offsets(operation, *map(tables.whole, operands)))
            return [binding.like(moved, operation.outputs[0].aval)]
        if operation.form == "offset":
            operands = operands[:-1]
        regrouped = len(operands) != len(equation.invars) or any(isinstance(operand, LazyRow) for operand in operands)
        if equation.primitive.name in ("stack", "concatenate") and regrouped:
            joined = binding.as_if_at(equation, lambda: _join(equation, operands))
            return [binding.like(joined, operation.outputs[0].aval)]
        arrays = list(map(tables.whole, operands))
        if (table := _parts(equation, arrays)) is not None:
            return [LazyRow(table, index, output.aval) for index, output in enumerate(operation.outputs)]
        return binding.bind(equation, arrays, self._params(equation))

    def _params(self, equation: Any) -> dict[str, Any] | None:
        if not _may_enter(equation):
            return None

        def rewrite(value: Any) -> Any:
            if isinstance(value, tuple) and value and all(map(compat.is_jaxpr, value)):
                return tuple(map(rewrite, value))
            return self._inner(value, equation) if compat.is_jaxpr(value) else value

        return {name: rewrite(value) for name, value in equation.params.items()}

    def _inner(self, closed: Any, equation: Any) -> Any:
        if closed not in _rewritten:
            inner, new = Interpreter(), None
            inner.reader, block = self.reader, self.reader.read(closed)
            steps = self.plan(block)
            if self.would_change(steps):

                def rolled(*arguments: Any) -> list[Any]:
                    return list(map(tables.whole, inner.run(block, steps, arguments)))

                new = binding.as_if_at(equation, lambda: binding.retrace(rolled, closed), named=False)
            _rewritten[closed] = new, [] if new is None else inner.rolled
        new, rolled_inside = _rewritten[closed]
        self.rolled += rolled_inside
        return closed if new is None else new

    def _changes(self, equation: Any) -> bool:
        inners = compat.inner_jaxprs(equation) if _may_enter(equation) else ()
        return any(self._inner(inner, equation) is not inner for inner in inners)

    def _loop(self, loop: Loop, values: Values) -> None:
        shared = {name: _array(source, values) for name, source in loop.shared.items()}
        columns = [_array(each.column, values) for each in loop.each]
        at_once = may_batch(loop)
        wanted = [*loop.collected, *(carry.next for carry in loop.carries if at_once)]
        found: dict[Variable, Any] = {}

        def one_round(carried: list[Any], parts: list[Any]) -> tuple[list[Any], list[Any]]:
            inside = shared | dict(zip((carry.variable for carry in loop.carries), carried, strict=False))
            for each, part in zip(loop.each, parts, strict=True):
                inside[each] = part if each.aval is None else binding.like(part, each.aval)
            self._steps(loop.body, inside, nested=True)
            found.update((name, inside[name]) for name in wanted)
            following = [] if at_once else [tables.whole(inside[carry.next]) for carry in loop.carries]
            return following, [_array_behind(value) for value in _distinct(found)]

        if at_once:
            stacks = jax.vmap(lambda parts: one_round([], parts)[1])(columns)
        else:
            firsts = [
                binding.zeros(carry.variable.aval) if carry.first is None else _array(carry.first, values)
                for carry in loop.carries
            ]
            finals, stacks = lax.scan(one_round, firsts, columns, length=loop.rounds)
        rows = _rows(found, stacks)
        if at_once:
            finals = [rows[carry.next](loop.rounds - 1) for carry in loop.carries]
        held = {carry.variable: final for carry, final in zip(loop.carries, finals, strict=True)}
        for name, carry in loop.last.items():
            values[name] = held[carry] if at_once else binding.like(held[carry], name.aval)
        for value, names in loop.collected.items():
            values.update((name, rows[value](round)) for round, name in enumerate(names))


def _may_enter(equation: Any) -> bool:
    return equation.primitive.name in _ENTERED and binding.has_plain_arrays(equation)


def _read(source: Source, values: Values) -> Any:
    if isinstance(source, Variable):
        return values[source]
    if isinstance(source, Window):
        return Cut(_array(source.of, values), source.start, source.shape)
    return source


def _array(source: Source, values: Values) -> Any:
    if not isinstance(source, Pile):
        return tables.whole(_read(source, values))
    parts, shape = list(source.parts), [len(source.parts)]
    while isinstance(parts[0], Pile):
        shape.append(len(parts[0].parts))
        parts = [inner for part in parts if isinstance(part, Pile) for inner in part.parts]
    flat = tables.gather([_read(part, values) for part in parts])
    return flat.reshape(*shape, *flat.shape[1:])


def _origin(value: Any) -> object:
    return value.table if isinstance(value, LazyRow) else id(value)


def _distinct(found: Values) -> list[Any]:
    """An inner loop's results leave the outer one as their one table."""
    return list({_origin(value): value for value in found.values()}.values())


def _array_behind(value: Any) -> Any:
    return value.table.array if isinstance(value, LazyRow) else tables.whole(value)


def _rows(found: Values, stacks: Sequence[Any]) -> dict[Variable, Any]:
    """For each value of a body, the function from a round to its `LazyRow`."""
    made: dict[object, tuple[LazyTable, int]] = {}
    for value, stack in zip(_distinct(found), stacks, strict=True):
        if isinstance(value, LazyRow):
            flat = functools.partial(lax.collapse, stack, 0, 2)
            made[_origin(value)] = LazyTable(flat), stack.shape[1]
        else:
            made[_origin(value)] = tables.table_of(stack), 1

    def row(name: Variable, round: int) -> LazyRow:
        table, each = made[_origin(found[name])]
        return LazyRow(table, round * each + (found[name].index if isinstance(found[name], LazyRow) else 0), name.aval)

    return {name: functools.partial(row, name) for name in found}


def _at_offsets(operation: Application, array: Any, *rest: Any) -> Any:
    shape, start = operation.outputs[0].aval.shape, list(rest[-1])
    if operation.equation.primitive.name == "slice":
        return lax.dynamic_slice(array, start, shape)
    return lax.dynamic_update_slice(lax.broadcast(rest[0], shape), array, start)


def _join(equation: Any, operands: list[Any]) -> Any:
    if equation.primitive.name == "stack":
        return jnp.moveaxis(tables.gather(operands), 0, equation.params["axis"])
    return tables.concatenate(operands, equation.params["dimension"])


def _parts(equation: Any, operands: list[Any]) -> LazyTable | None:
    """Of an equation that cuts an array into equal parts."""
    name, count = equation.primitive.name, len(equation.outvars)
    if name not in ("unstack", "split") or count < 3 or len({atom.aval for atom in equation.outvars}) > 1:
        return None
    axis, split = equation.params["axis"], functools.partial(binding.bind, equation, operands)
    if name == "unstack":
        return LazyTable(lambda: jnp.moveaxis(operands[0], axis, 0), split)
    return LazyTable(lambda: tables.divided(operands[0], axis, count), split)

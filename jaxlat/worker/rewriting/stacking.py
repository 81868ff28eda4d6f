"""A program that takes as one array what its loops go over, and gives back as one what they produce."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from jaxlat.worker.compat import binding
from jaxlat.worker.errors import NotApplicable
from jaxlat.worker.program.arguments import Arguments, Call, is_array
from jaxlat.worker.program.program import Program
from jaxlat.worker.program.rewritten import Trace
from jaxlat.worker.rewriting import tables
from jaxlat.worker.rewriting.interpreter import Interpreter
from jaxlat.worker.rewriting.loops import Loop, Step, plan
from jaxlat.worker.rewriting.operations import Pile, Source, Variable
from jaxlat.worker.rewriting.repeats import LEAST_ROUNDS
from jaxlat.worker.rewriting.tables import LazyRow

_MANY_OPERANDS = 8


class Stacked:
    def __init__(self, program: Program, trace: Trace) -> None:
        if program.halved:
            raise NotApplicable("this mode has only half of a gradient")
        call = program.first_call
        arguments = Arguments(call.args, call.kwargs, program.static, trace_scalars=False)

        def flat(*leaves: Any) -> list[Any]:
            call = arguments.rebuild(leaves)
            return program.results(program.fn(*call.args, **call.kwargs), call)

        # A jit's boundary would cut every table into its rows.
        closed = binding.inlined(jax.make_jaxpr(flat)(*arguments.leaves), _MANY_OPERANDS)
        self._interpreter = Interpreter(limit_memory=False)  # The stacks are its arguments, and no copies.
        self._block = self._interpreter.reader.read(closed)
        self._steps = plan(self._block.operations, self._block.outputs)
        self._groups = _groups(self._steps, self._block.inputs)
        self.layers = len(next(iter(self._groups), ()))
        if self.layers < LEAST_ROUNDS:
            raise NotApplicable("no loop goes over separate arguments, as one over layers does")
        self._places: list[tuple[int, int | None]] = []
        """Of each output as it was: which one holds it now, and in which row."""
        leaves = [_stacked([arguments.leaves[place] for place in group]) for group in self._groups]
        self.traced = trace(
            Program(
                jax.jit(self._run),
                leaves,
                lambda leaves: Call(tuple(leaves), {}, []),
                loss=lambda _: None,
                execute=program.execute,
                rows=self._places,
            )
        )
        self.rolled = self._interpreter.rolled

    def _run(self, *stacks: Any) -> list[Any]:
        inputs: list[Any] = list(self._block.inputs)
        for group, stack in zip(self._groups, stacks, strict=True):
            table = tables.table_of(stack)
            for row, place in enumerate(group):
                inputs[place] = stack if len(group) == 1 else LazyRow(table, row, inputs[place].aval)
        outputs: dict[object, tuple[int, Any]] = {}
        self._places.clear()
        for value in self._interpreter.run(self._block, self._steps, inputs):
            if isinstance(value, LazyRow):
                self._places.append(
                    (outputs.setdefault(value.table, (len(outputs), value.table.array))[0], value.index)
                )
            else:
                self._places.append((outputs.setdefault(object(), (len(outputs), tables.whole(value)))[0], None))
        return [array for _, array in outputs.values()]


def _is_key(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jax.dtypes.prng_key))


def _columns(steps: Sequence[Step]) -> Iterator[list[Source]]:
    def flat(source: Source) -> list[Source]:
        return [leaf for part in source.parts for leaf in flat(part)] if isinstance(source, Pile) else [source]

    for step in steps:
        if isinstance(step, Loop):
            yield from (flat(each.column) for each in step.each)
        elif step.equation.primitive.name == "stack" and step.equation.params["axis"] == 0:
            yield step.inputs


def _groups(steps: Sequence[Step], inputs: list[Variable]) -> list[list[int]]:
    """The inputs' places, with those together that something stacks. The rest come last, one by one."""
    places: dict[Source, int] = {variable: place for place, variable in enumerate(inputs)}
    groups = []
    for column in _columns(steps):
        free = [source for source in dict.fromkeys(column) if source in places]
        if len(free) >= LEAST_ROUNDS:
            groups.append([places.pop(source) for source in free])
    return [*groups, *([place] for place in places.values())]


def _stacked(leaves: list[Any]) -> Any:
    """On the host, which compiles nothing."""
    first = leaves[0]
    if len(leaves) == 1:
        return first
    if isinstance(first, jax.ShapeDtypeStruct):
        return jax.ShapeDtypeStruct((len(leaves), *first.shape), first.dtype)
    if not is_array(first) or _is_key(first):
        return jnp.stack(leaves)
    sharding = getattr(first, "sharding", None)
    spread = (
        NamedSharding(sharding.mesh, PartitionSpec(None, *sharding.spec))
        if isinstance(sharding, NamedSharding)
        else None
    )
    return jax.device_put(np.stack(leaves), spread)

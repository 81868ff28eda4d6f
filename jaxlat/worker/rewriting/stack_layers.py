"""Store the arrays that a loop goes over as one, with their optimizer's state, as a scan over layers does."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from jaxlat.host.cells import format_location
from jaxlat.host.libraries import LIBRARIES
from jaxlat.jax_compat import binding
from jaxlat.protocol.errors import NotApplicable
from jaxlat.protocol.records import Edit, place_of
from jaxlat.rolling import tables
from jaxlat.rolling.interpreter import Interpreter
from jaxlat.rolling.loops import Loop, Step, plan
from jaxlat.rolling.operations import Pile, Source, Variable
from jaxlat.rolling.repeats import LEAST_ROUNDS
from jaxlat.rolling.tables import LazyRow
from jaxlat.worker.program.arguments import Arguments, Call, is_array
from jaxlat.worker.program.program import Program, Trace, Traced
from jaxlat.worker.rewriting import roll_loops

_MANY_OPERANDS = 8


def apply(program: Program, trace: Trace) -> tuple[Traced, Edit]:
    stacked = Stacked(program, trace)
    loops = [loop for loop in stacked.rolled if loop.sequential]
    if not loops:
        paste = f"# A pattern to adapt. Keep these {stacked.layers} arrays as one from the start, and index it:"
        return stacked.traced, Edit(f"{paste}\nstacked = jnp.stack(arrays)")
    line = roll_loops.loop_line(max(loops, key=lambda loop: loop.spared))
    making, using = next(
        filter(None, (known.stacking_pattern for name, known in LIBRARIES.items() if name in sys.modules))
    )
    where = f" at {format_location(line.file, line.line)}" if line else ""
    lines = [
        f"# A pattern to adapt. Where the {stacked.layers} layers are made:",
        making.format(count=stacked.layers),
        f"# In place of the loop{where}:",
        using,
        "# If your optimizer uses each leaf's norm, like LAMB, vmap it over the layers.",
    ]
    return stacked.traced, Edit("\n".join(lines), **place_of(line))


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
        """For each output as it was written, this says which output holds it now, and in which row."""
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
    """Groups the indices of the inputs that some loop stacks together. The other inputs come last, one to a group."""
    places: dict[Source, int] = {variable: place for place, variable in enumerate(inputs)}
    groups = []
    for column in _columns(steps):
        free = [source for source in dict.fromkeys(column) if source in places]
        if len(free) >= LEAST_ROUNDS:
            groups.append([places.pop(source) for source in free])
    return [*groups, *([place] for place in places.values())]


def _stacked(leaves: list[Any]) -> Any:
    """Stacks on the host, which compiles nothing."""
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

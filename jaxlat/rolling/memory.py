"""An estimate of the memory that a loop takes beyond what the program as written does.

A loop keeps in memory whatever it carries and collects. Without the loop, XLA would not keep a value that it can work
out again, element by element, from others that it has.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxlat.jax_compat import primitives
from jaxlat.rolling.operations import Application, Source, Variable, bytes_of

MOST_STACKED_BYTES = 48 << 20
"""All the loops of a program together may hold this much."""
MOST_BATCHED_BYTES = 16 << 20
"""Running all the rounds of one loop at once may take this much."""
LEAST_EXAMINED_BYTES = 1 << 18
"""For a smaller stack, it is not worth a pass over the program to see how long its rows are needed."""


class TooLarge(Exception):
    def __init__(self, size: int) -> None:
        super().__init__(f"it would hold {size / (1 << 20):.0f} MiB of copies that the function does not make")


def widened_bytes(aval: Any) -> int:
    """Returns the size of the float32 copy that XLA makes on a CPU before a loop indexes narrower floats."""
    if aval is None or aval.dtype.itemsize >= 4 or not jnp.issubdtype(aval.dtype, jnp.floating):
        return 0
    return 4 * int(aval.size) if jax.default_backend() == "cpu" else 0


def held_until(operations: Sequence[Application], last_round: int, end: int) -> set[Source]:
    """Returns the values that the program as written must hold until a loop's last round is over.

    Those are the operands of what waits for that round. XLA can use any other value as soon as it is made, and free it.
    """
    late: set[Source] = {output for operation in operations[last_round:end] for output in operation.outputs}
    held: set[Source] = set()
    for operation in operations[end:]:
        if not late.isdisjoint(operation.inputs):
            late.update(operation.outputs)
            held.update(operation.inputs)
    for operation in reversed(operations[end:]):
        if not held.isdisjoint(operation.outputs) and _keeps_size(operation):
            held.update(operation.inputs)
    return held


def _keeps_size(operation: Application) -> bool:
    given = (bytes_of(source.aval) for source in operation.inputs if isinstance(source, Variable))
    return sum(bytes_of(output.aval) for output in operation.outputs) >= max(given, default=0)


def not_kept_by_xla(
    body: Sequence[Application], varying: Collection[Variable], kept: Collection[Variable]
) -> set[Variable]:
    """Returns the values of one round that XLA would not store, if it had those in `kept`.

    `varying` are the round's inputs that differ from round to round. What depends on none of them is stored once.
    """
    changing: set[Source] = set(varying)
    spared: set[Variable] = set()
    for operation in body:
        inputs = [source for source in operation.inputs if source in changing]
        if inputs:
            changing.update(operation.outputs)
        may_fuse = operation.weight == 1 and not primitives.is_stored(operation.equation.primitive.name)
        if not inputs or (may_fuse and all(source in kept or source in spared for source in inputs)):
            spared.update(operation.outputs)
        elif operation.weight > 1:  # A call may work out its other results from its largest.
            results = [output for output in operation.outputs if output in kept]
            spared.update(sorted(results, key=lambda output: bytes_of(output.aval))[:-1])
    return spared

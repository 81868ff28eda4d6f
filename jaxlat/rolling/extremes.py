"""Keep the gradient of `jnp.max` and `jnp.min` right, however XLA compiles the loop around them.

That gradient finds the largest element with `x == max(x)`. XLA may compute `x` twice, once for each side, and fuse a
multiplication with an addition in only one of them. The two then differ in their last bit, no element is equal, and the
gradient is wrong by far more than rounding. So the element that `argmax` finds is counted as equal too. In exact
arithmetic it always is, so that changes no result.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxlat.rolling.operations import Application, Source

_ARG_FUNCTIONS: dict[str, Any] = {"reduce_max": jnp.argmax, "reduce_min": jnp.argmin}


class Extreme(NamedTuple):
    """The reduction that an `eq` compares its first operand with."""

    primitive: str
    axes: tuple[int, ...]


def mark_comparisons(operations: Sequence[Application]) -> None:
    """Sets `extreme` on each `eq` that compares a computed array with its own maximum or minimum."""
    makers = {output: operation for operation in operations for output in operation.outputs}
    for operation in operations:
        if operation.equation.primitive.name == "eq":
            operation.extreme = _extreme_of(operation, makers)


def _extreme_of(comparison: Application, makers: dict[Any, Application]) -> Extreme | None:
    array, other = comparison.inputs
    if array not in makers or not makers[array].is_elementwise:
        return None  # XLA computes any other array once.
    reduction = _before_reshaping(other, makers)
    if reduction is None or reduction.equation.primitive.name not in _ARG_FUNCTIONS or reduction.inputs != [array]:
        return None
    aval, other_aval = (atom.aval for atom in comparison.equation.invars)
    axes = tuple(reduction.equation.params["axes"])
    kept_shape = tuple(1 if axis in axes else size for axis, size in enumerate(aval.shape))
    if other_aval.shape not in (kept_shape, ()) or not aval.size or not jnp.issubdtype(aval.dtype, jnp.floating):
        return None
    return Extreme(reduction.equation.primitive.name, axes)


def _before_reshaping(source: Source, makers: dict[Any, Application]) -> Application | None:
    """Returns the operation that made a value, going back past those that change nothing but its shape."""
    while (maker := makers.get(source)) is not None:
        equation = maker.equation
        if equation.primitive.name not in ("reshape", "broadcast_in_dim") or equation.params.get("dimensions"):
            return maker
        axes = list(equation.params.get("broadcast_dimensions", ()))
        if equation.invars[0].aval.size != equation.outvars[0].aval.size or axes != sorted(axes):
            return maker
        source = maker.inputs[0]
    return None


def with_the_extreme(equal: Any, array: Any, extreme: Extreme) -> Any:
    """Adds to the mask `equal` the place of the array's extreme, unless that is a NaN, which equals nothing."""
    last = tuple(range(-len(extreme.axes), 0))
    moved = jnp.moveaxis(array, extreme.axes, last)
    flat = moved.reshape(*moved.shape[: array.ndim - len(last)], -1)
    index = _ARG_FUNCTIONS[extreme.primitive](flat, axis=-1, keepdims=True)
    is_there = jnp.broadcast_to(jnp.arange(flat.shape[-1], dtype=index.dtype), flat.shape) == index
    return equal | (jnp.moveaxis(is_there.reshape(moved.shape), last, extreme.axes) & ~jnp.isnan(array))

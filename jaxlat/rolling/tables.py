"""Stacked values whose rows are cut out only if something needs them one by one.

So one loop's output goes straight into the next, with no kernel for each round in between.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxlat.jax_compat import binding
from jaxlat.rolling.operations import HostValue

_FEW, _SMALL_SHARE = 2, 1 / 16


class LazyTable:
    def __init__(
        self,
        stack: Callable[[], Any],
        split: Callable[[], Sequence[Any]] | None = None,
        pick: Callable[[Any], Any] | None = None,
    ) -> None:
        """If the rows are parts of another array, `split` gives them all and `pick` one, with no copy of the whole."""
        self._stack, self._split, self._pick = stack, split, pick
        self._rows: dict[int, Any] = {}

    @property
    def is_of_a_loop(self) -> bool:
        return self._split is None

    def picker(self) -> Callable[[Any], Any]:
        """Returns the function from a traced index to its row."""
        return self._pick or functools.partial(lax.dynamic_index_in_dim, self.array, keepdims=False)

    @functools.cached_property
    def array(self) -> Any:
        return self._stack()

    def row(self, index: int) -> Any:
        """Returns one row. Once many have been asked for, all are cut in one step."""
        if index in self._rows:
            return self._rows[index]
        if self._split is None and len(self._rows) < max(_FEW, _SMALL_SHARE * len(self.array)):
            self._rows[index] = lax.index_in_dim(self.array, index, keepdims=False)
        else:
            self._rows.update(enumerate(self._split() if self._split else jnp.unstack(self.array)))
        return self._rows[index]


@dataclass(frozen=True)
class LazyRow:
    table: LazyTable
    index: int
    aval: Any


def table_of(array: Any) -> LazyTable:
    return LazyTable(lambda: array)


def whole(value: Any) -> Any:
    """Turns a lazy row or table into an array that JAX takes."""
    if isinstance(value, LazyRow):
        return binding.like(value.table.row(value.index), value.aval)
    return value.value if isinstance(value, HostValue) else value


def one_table(values: Sequence[Any]) -> LazyTable | None:
    """Returns the table that they are all rows of, if there is one."""
    found = {value.table if isinstance(value, LazyRow) else None for value in values}
    return found.pop() if len(found) == 1 else None


def gather(values: Sequence[Any]) -> Any:
    """Stacks rows, constants and arrays of one type along a new first axis."""
    groups: dict[object, list[int]] = defaultdict(list)
    for place, value in enumerate(values):
        groups[value.table if isinstance(value, LazyRow) else None, isinstance(value, HostValue)].append(place)
    pieces = [_gather_alike([values[place] for place in places]) for places in groups.values()]
    joined = pieces[0] if len(pieces) == 1 else lax.concatenate(pieces, 0)
    return _take(joined, np.argsort([place for places in groups.values() for place in places]))


def _gather_alike(values: list[Any]) -> Any:
    first = values[0]
    if isinstance(first, LazyRow):
        return _take(first.table.array, np.array([row.index for row in values]))
    if isinstance(first, HostValue):
        return np.stack([np.asarray(constant.value).astype(first.aval.dtype) for constant in values])
    return jnp.stack(values)


def _take(array: Any, indices: Any) -> Any:
    if len(indices) == len(array) and np.array_equal(indices, np.arange(len(array))):
        return array
    steps = set(np.diff(indices).tolist()) or {1}
    if len(steps) > 1 or not (step := steps.pop()):
        return jnp.asarray(array).at[indices].get(mode="promise_in_bounds")
    part = lax.slice_in_dim(array, int(indices.min()), int(indices.max()) + 1, abs(step))
    return part if step > 0 else lax.rev(part, (0,))


def divided(array: Any, axis: int, count: int) -> Any:
    """Cuts one axis into equal parts, and stacks them along a new first axis."""
    shape = array.shape
    return jnp.moveaxis(array.reshape(*shape[:axis], count, shape[axis] // count, *shape[axis + 1 :]), axis, 0)


def concatenate(values: Sequence[Any], axis: int) -> Any:
    pieces: list[Any] = []
    for shape, group in groupby(values, key=lambda value: value.aval.shape if isinstance(value, LazyRow) else None):
        if shape is None:
            pieces += map(whole, group)
        else:
            rows = gather(list(group))
            pieces.append(
                jnp.moveaxis(rows, 0, axis).reshape(*shape[:axis], len(rows) * shape[axis], *shape[axis + 1 :])
            )
    return lax.concatenate(pieces, axis)

"""A call's arguments as a flat list of traced values and a way back.

It gives every kind of argument one shape: plain pytrees, Equinox modules (whose other leaves stay static)
and NNX objects (whose shared references survive, and whose updates can be collected).
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import tree_util

from jaxlat.jax_compat import internals

Key = int | str
"""An argument's position or keyword."""


@dataclass(frozen=True)
class _Leaf:
    index: int


@dataclass(frozen=True)
class _Node:
    index: int


@dataclass(frozen=True)
class Call:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    nodes: list[Any]

    def wait(self) -> None:
        jax.block_until_ready((self.args, self.kwargs))

    def changed_state(self, given: Sequence[Any]) -> list[Any]:
        """Returns the NNX state that was written since the call was rebuilt from `given`."""
        if not self.nodes:
            return []
        before = {id(leaf) for leaf in given}
        return [leaf for leaf in tree_util.tree_leaves(internals.nnx().state(self.nodes)) if id(leaf) not in before]


def flatten(tree: Any, is_leaf: Any = None) -> tuple[list[Any], Any]:
    return tree_util.tree_flatten(tree, is_leaf)


def is_array(value: Any) -> bool:
    return isinstance(value, (jax.Array, np.ndarray, np.generic, jax.ShapeDtypeStruct))


def is_floating(value: Any) -> bool:
    if is_array(value):
        return bool(jnp.issubdtype(value.dtype, jnp.inexact))
    return isinstance(value, (float, complex))


def without_keys(array: Any) -> Any:
    """Returns a random key as its plain data, which NumPy can hold."""
    return jax.random.key_data(array) if jnp.issubdtype(array.dtype, jax.dtypes.prng_key) else array


def size(value: Any) -> int:
    return int(np.prod(getattr(value, "shape", ()), dtype=object))


class Arguments:
    def __init__(
        self, args: Sequence[Any], kwargs: dict[str, Any], static: Collection[Key], trace_scalars: bool
    ) -> None:
        self.leaves: list[Any] = []
        self.owners: list[Key] = []
        """The argument that each leaf came from."""
        self.trainable: list[int] = []
        """The leaves that a gradient is taken for."""
        self.plain = True
        """Whether `jax.jit` would take these arguments as they are."""
        self._given: dict[Key, Any] = {**dict(enumerate(args)), **kwargs}  # type: ignore[dict-item]
        self._nodes: list[tuple[Key, Any]] = []
        self._layouts = {
            key: self._flatten(key, value, trace_scalars) for key, value in self._given.items() if key not in static
        }
        self._split_nodes()

    def _add(self, key: Key, leaf: Any, trainable: bool) -> _Leaf:
        if trainable and is_floating(leaf):
            self.trainable.append(len(self.leaves))
        self.leaves.append(leaf)
        self.owners.append(key)
        return _Leaf(len(self.leaves) - 1)

    def _flatten(self, key: Key, tree: Any, trace_scalars: bool) -> tuple[Any, list[Any]]:
        leaves, structure = flatten(tree, is_leaf=internals.is_nnx_node)
        # Equinox keeps settings such as `inference=False` as leaves, and expects them to stay Python values.
        in_module = [
            internals.is_equinox_module(part)
            for part in tree_util.tree_leaves(
                tree, lambda x: internals.is_nnx_node(x) or internals.is_equinox_module(x)
            )
            for _ in tree_util.tree_leaves(part, internals.is_nnx_node)
        ]
        slots: list[Any] = []
        for leaf, kept in zip(leaves, in_module, strict=True):
            if internals.is_nnx_node(leaf):
                slots.append(_Node(len(self._nodes)))
                self._nodes.append((key, leaf))
            elif is_array(leaf) or (trace_scalars and not kept and isinstance(leaf, (int, float, complex))):
                slots.append(self._add(key, leaf, trainable=key == 0))
            else:
                slots.append(leaf)
        self.plain &= all(isinstance(slot, _Leaf) for slot in slots)
        return structure, slots

    def _split_nodes(self) -> None:
        if not self._nodes:
            return
        nnx = internals.nnx()
        in_first = nnx.All(nnx.Param, lambda path, _: self._nodes[path[0]][0] == 0)
        self._graph, *states = nnx.split([node for _, node in self._nodes], in_first, ...)
        self._states = []
        for state, trainable in zip(states, (True, False), strict=True):
            entries, structure = tree_util.tree_flatten_with_path(state)
            slots = [self._add(self._nodes[path[0].key][0], leaf, trainable) for path, leaf in entries]
            self._states.append((structure, slots))

    @property
    def abstract(self) -> bool:
        return any(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in self.leaves)

    def rebuild(self, leaves: Sequence[Any]) -> Call:
        """Returns the call, with `leaves` for the traced values. NNX objects are new copies."""
        nodes: list[Any] = []

        def fill(structure: Any, slots: list[Any]) -> Any:
            return structure.unflatten(
                leaves[s.index] if isinstance(s, _Leaf) else nodes[s.index] if isinstance(s, _Node) else s
                for s in slots
            )

        if self._nodes:
            nodes = internals.nnx().merge(self._graph, *(fill(*state) for state in self._states))
        values = {key: fill(*self._layouts[key]) if key in self._layouts else v for key, v in self._given.items()}
        return Call(
            tuple(value for key, value in values.items() if isinstance(key, int)),
            {key: value for key, value in values.items() if isinstance(key, str)},
            nodes,
        )

    def trainable_tree(self) -> tuple[Any, list[int]]:
        """Returns the first argument's structure as an optimizer sees it, and its leaves' places in `trainable`."""
        place = {leaf: i for i, leaf in enumerate(self.trainable)}
        params: Any = {}
        if self._nodes:
            structure, slots = self._states[0]
            params = tree_util.tree_unflatten(structure, [place.get(slot.index) for slot in slots])

        def entry(slot: Any) -> Any:
            if isinstance(slot, _Node):
                return params.get(slot.index)
            return place.get(slot.index) if isinstance(slot, _Leaf) else None

        structure, slots = self._layouts[0]
        order, tree = flatten(tree_util.tree_unflatten(structure, map(entry, slots)))
        return tree, order

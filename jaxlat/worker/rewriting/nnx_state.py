"""Give a traced function copies of a call's NNX objects, and bring back what it wrote in them."""

from __future__ import annotations

from types import MethodType
from typing import Any

from jax import tree_util

from jaxlat.worker import compat
from jaxlat.worker.program.arguments import flatten
from jaxlat.worker.rewriting.trees import take_apart


class Restructured(Exception):
    """The function changed more than its variables' values, or returned one of the objects."""


def _is_node(value: Any) -> bool:
    nnx = compat.nnx()
    return nnx is not None and (compat.is_nnx_node(value) or isinstance(value, nnx.Variable))


class NnxCall:
    """NNX lets only the trace that made an object write in it."""

    def __init__(self, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if isinstance(fn, MethodType) and _is_node(fn.__self__):
            fn, args = fn.__func__, (fn.__self__, *args)
        self._call = fn, args, kwargs
        self._leaves, self._rebuild = take_apart(self._call if compat.nnx() else (), _is_node)
        self._nodes = [leaf for leaf in self._leaves if _is_node(leaf)]

    def run(self) -> tuple[Any, dict[int, Any]]:
        """The result, and the new values by their places in the objects' state."""
        fn, args, kwargs = self._call
        if not self._nodes:
            return fn(*args, **kwargs), {}
        nnx = compat.nnx()
        graph, state = nnx.split(self._nodes)
        before, layout = flatten(state)
        copies = nnx.merge(graph, layout.unflatten(before))
        remaining = iter(copies)
        fn, args, kwargs = self._rebuild(next(remaining) if _is_node(x) else x for x in self._leaves)
        result = fn(*args, **kwargs)
        graph_after, state = nnx.split(copies)
        after, layout_after = flatten(state)
        if graph_after != graph or layout_after != layout:
            raise Restructured("it changes the structure of an NNX object")
        if _holds_any(result, copies):
            raise Restructured("it returns one of its NNX arguments")
        return result, {
            place: new for place, (old, new) in enumerate(zip(before, after, strict=True)) if new is not old
        }

    def update(self, written: dict[int, Any]) -> None:
        if not written:
            return
        nnx = compat.nnx()
        leaves, layout = flatten(nnx.state(self._nodes))
        places = layout.unflatten(range(len(leaves)))
        values = nnx.to_flat_state(layout.unflatten(written.get(place, old) for place, old in enumerate(leaves)))
        changed = (written.keys() & tree_util.tree_leaves(entry) for _, entry in nnx.to_flat_state(places))
        nnx.update(self._nodes, nnx.from_flat_state([entry for entry, new in zip(values, changed, strict=True) if new]))


def _holds_any(result: Any, nodes: list[Any]) -> bool:
    """A copy in its place would no longer be the caller's object."""
    returned = [leaf for leaf in tree_util.tree_leaves(result, _is_node) if _is_node(leaf)]
    if not returned:
        return False
    theirs, ours = ({id(x) for _, x in compat.nnx().iter_graph(each) if _is_node(x)} for each in (returned, nodes))
    return not theirs.isdisjoint(ours)

"""Flatten a pytree so that its dicts come back in their own order. JAX would sort their keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from jaxlat.worker.program.arguments import flatten

Rebuild = Callable[[Iterator[Any]], Any]


def _is_dict(value: Any) -> bool:
    return type(value) in (dict, defaultdict)


def take_apart(tree: Any, is_leaf: Callable[[Any], bool] = lambda _: False) -> tuple[list[Any], Rebuild]:
    if _is_dict(tree):
        keys, empty = list(tree), tree.copy()
        empty.clear()
        values, rebuild = take_apart(list(tree.values()), is_leaf)
        return values, lambda leaves: empty | dict(zip(keys, rebuild(leaves), strict=True))
    parts, structure = flatten(tree, lambda value: _is_dict(value) or is_leaf(value))
    inner: list[tuple[list[Any], Rebuild]] = [take_apart(x, is_leaf) if _is_dict(x) else ([x], next) for x in parts]
    rebuilds = [rebuild for _, rebuild in inner]
    found = [leaf for leaves, _ in inner for leaf in leaves]
    return found, lambda leaves: structure.unflatten([rebuild(leaves) for rebuild in rebuilds])

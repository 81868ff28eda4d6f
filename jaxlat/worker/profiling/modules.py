"""Give NNX modules' equations their paths, as Linen does by itself. The program does not change."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax

from jaxlat.jax_compat import internals
from jaxlat.worker.profiling.sites import NNX_MARK


class _Paths:
    """Transforms rebuild modules, so paths are found while tracing, from the outermost module in sight."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, str]] = {}
        self.active: list[str] = []

    def of(self, module: Any) -> str:
        if id(module) not in self._known:
            # A function may call `model.layer(x)`, and then only its variables know the owner.
            owners = [
                value for value in sys._getframe(2).f_locals.values() if isinstance(value, internals.nnx().Module)
            ]
            for root in (*(owner for owner in owners if owner is not module), module):
                if id(root) not in self._known:
                    self._learn(root, "/".join([*self.active[-1:], type(root).__name__]))
        return self._known[id(module)][1]

    def _learn(self, root: Any, name: str) -> None:
        for path, module in internals.nnx_modules(root):
            self._known.setdefault(id(module), (module, "/".join([name, *map(str, path)])))


def _subclasses(base: type) -> set[type]:
    return {base}.union(*map(_subclasses, base.__subclasses__()))


@contextmanager
def named() -> Iterator[None]:
    paths = _Paths()

    def scoped(call: Any) -> Any:
        @functools.wraps(call)
        def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
            paths.active.append(paths.of(self))
            try:
                with jax.named_scope(NNX_MARK + paths.active[-1]):
                    return call(self, *args, **kwargs)
            finally:
                paths.active.pop()

        return wrapper

    classes = _subclasses(internals.nnx().Module) if internals.nnx() else ()
    originals = {cls: call for cls in classes if inspect.isfunction(call := vars(cls).get("__call__"))}
    for cls, call in originals.items():
        type.__setattr__(cls, "__call__", scoped(call))
    try:
        yield
    finally:
        for cls, call in originals.items():
            type.__setattr__(cls, "__call__", call)

"""Find the names under which the user's code holds numbers and arrays. None of that code is run for it."""

from __future__ import annotations

import contextlib
import functools
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jax
import numpy as np

from jaxlat.host import redaction
from jaxlat.host.places import ownership
from jaxlat.jax_compat import internals
from jaxlat.protocol.outline import digest
from jaxlat.worker.profiling import constants

_DEEPEST, _MOST_LOOKED_AT, _MOST_NUMBERS = 3, 5000, 200


class NamedValues:
    def __init__(self, functions: Iterable[Any], scopes: Iterable[Mapping[str, Any]]) -> None:
        """It looks into the functions' closures first, and then into each module's variables.

        A running function's own variables are not read, because Python would then keep their arrays alive.
        """
        self.numbers: dict[str, int] = {}
        self._arrays: list[tuple[str, Any]] = []
        pending = deque((0, "", function) for function in functions)
        pending += [(0, name, value) for scope in scopes for name, value in list(scope.items()) if name[:2] != "__"]
        seen: set[int] = set()
        for _ in range(_MOST_LOOKED_AT):
            if not pending:
                break
            depth, name, value = pending.popleft()
            kind = type(value)
            if kind in (int, float, bool) or (
                issubclass(kind, (np.integer, np.floating)) and not issubclass(kind, np.timedelta64)
            ):
                if name and len(self.numbers) < _MOST_NUMBERS and redaction.is_plain(name):
                    self.numbers.setdefault(name, digest(hex(value) if kind is int else repr(value)))
            elif id(value) in seen or issubclass(kind, (jax.core.Tracer, types.ModuleType, type)):
                continue
            elif issubclass(kind, (np.ndarray, jax.Array)) or internals.is_device_array(value):
                self._arrays.append((name, value))
            elif depth < _DEEPEST:
                seen.add(id(value))
                pending.extendleft((depth, *entry) for entry in _closed_over(value))
                pending.extend((depth + 1, name + step, member) for step, member in constants.members(value) if name)

    def name_of(self, array: Any) -> str | None:
        alike = [(name, held) for name, held in self._arrays if held.shape == array.shape and redaction.is_plain(name)]
        same = next((name for name, held in alike if held is array), None)
        return same or next((name for name, held in alike if constants.is_copy(held, array)), None)


def _closed_over(value: Any) -> Iterator[tuple[str, Any]]:
    """Yields what a function, or a wrapper around one, holds. A library's own variables have no name."""
    if type(value) is types.FunctionType:
        is_users = ownership.is_users(value.__code__.co_filename)
        if is_users:
            yield from (
                (name, value.__globals__[name]) for name in value.__code__.co_names if name in value.__globals__
            )
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):
                if is_users or callable(cell.cell_contents):
                    yield name if is_users else "", cell.cell_contents
    elif type(value) is types.MethodType:
        yield from (("", value.__func__), ("self", value.__self__))
    elif type(value) is functools.partial:
        yield from (("", value.func), *value.keywords.items())
    elif internals.wrapper_kind(value) is not None:
        yield "", getattr(value, "__wrapped__", None)

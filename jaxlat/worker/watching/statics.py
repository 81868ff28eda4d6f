"""Describe and compare users' values without running their code: no `repr`, `==`, `hash` or property."""

from __future__ import annotations

import contextlib
import enum
import functools
import itertools
import types
import weakref
from typing import Any

import jax
import numpy as np

from jaxlat.host import redaction

LONGEST_TEXT, LONGEST_STRING = 48, 2000
_DEEPEST, _MOST_SHOWN = 8, 8
_SCALARS = (type(None), bool, int, float, complex, range, type(...))
_CONTAINERS = {tuple: "()", list: "[]", set: "{}", frozenset: "{}"}
_PLAIN = frozenset({*_SCALARS, *_CONTAINERS, str, bytes, dict})
JITTED = type(jax.jit(abs))
FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, functools.partial, JITTED)


def is_a(value: Any, kinds: type | tuple[type, ...]) -> bool:
    """Does what `isinstance` does, without reading a `__class__` property, which could run the user's code."""
    return issubclass(type(value), kinds)


def cut(text: str) -> str:
    return redaction.clip(text, LONGEST_TEXT)


def attributes(value: Any) -> dict[str, Any]:
    """Returns what an object stores, in its `__dict__`, its slots or, for a named tuple, its items."""
    if type(value) in _PLAIN:
        return {}
    found: dict[str, Any] = {}
    for kind in type(value).__mro__:
        members = vars(kind)
        if is_a(value, tuple) and type(names := members.get("_fields")) is tuple:
            return dict(zip(names, tuple.__iter__(value), strict=False))
        for name, slot in members.items() if "__slots__" in members else ():
            if type(slot) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError):
                    found[name] = slot.__get__(value)
    with contextlib.suppress(AttributeError, TypeError):
        found.update(object.__getattribute__(value, "__dict__"))
    return {name: item for name, item in found.items() if type(name) is str and not name.startswith("__")}


def compares_by_value(value: Any) -> bool:
    return any("__eq__" in vars(kind) for kind in type(value).__mro__[:-1])


class Serials:
    """Numbers objects for as long as they live. Their `id` is reused as soon as they die."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, int]] = {}
        self._counter = itertools.count(1)

    def of(self, value: Any) -> int:
        key, known = id(value), self._known
        if key not in known:
            try:
                holder = weakref.ref(value, lambda _: known.pop(key, None))
            except TypeError:
                holder = value
            known[key] = holder, next(self._counter)
        return known[key][1]


serials = Serials()


def function_name(function: Any) -> str:
    while is_a(function, (functools.partial, types.MethodType)):
        function = function.func if is_a(function, functools.partial) else function.__func__
    named = is_a(function, FUNCTIONS) and hasattr(function, "__name__")
    return str(function.__name__ if named else type(function).__name__)


def format_name(value: Any) -> str:
    """Formats a key or an option of JAX's, whose text is a name and not data."""
    return cut(repr(value[:LONGEST_STRING])) if type(value) is str and redaction.is_plain(value) else describe(value)[0]


def describe(value: Any, depth: int = 0) -> tuple[str, Any]:
    """Returns a short text, and a token that is equal where JAX would take two values for the same.

    A string is hidden.
    """
    kind = type(value)
    if kind in (str, bytes):
        return redaction.HIDDEN, (kind, hash(value))
    if kind in _SCALARS:
        text = "a huge int" if kind is int and value.bit_length() > 512 else repr(value)
        return text[:LONGEST_TEXT], (kind, value if value == value else text)
    if is_a(value, enum.Enum):
        return cut(f"{kind.__name__}.{attributes(value).get('_name_')}"), serials.of(value)
    if kind in (np.str_, np.bytes_, np.void):
        return redaction.HIDDEN, (kind, hash(bytes(value.data)))
    if is_a(value, (np.generic, np.dtype)) and kind.__module__.startswith("numpy"):
        return cut(str(value)), (kind, str(value))
    if is_a(value, type):
        return cut(type.__getattribute__(value, "__name__")), serials.of(value)
    if is_a(value, FUNCTIONS):
        return cut(f"{function_name(value)} #{serials.of(value)}"), serials.of(value)
    if kind is types.MethodType:
        return cut(function_name(value)), (serials.of(value.__func__), serials.of(value.__self__))
    if depth >= _DEEPEST:
        return "…", kind
    return _describe_composite(value, depth + 1)


def _describe_composite(value: Any, depth: int) -> tuple[str, Any]:
    kind = type(value)
    stored, by_value = attributes(value), compares_by_value(value)
    base: Any = next((base for base in _CONTAINERS if is_a(value, base)), None)
    if is_a(value, dict):
        pairs = [
            ((format_name(key), describe(key, depth)[1]), describe(item, depth)) for key, item in dict.items(value)
        ]
        text = ", ".join(f"{key[0]}: {item[0]}" for key, item in pairs[:_MOST_SHOWN])
        return cut(f"{{{text}}}"), (kind, frozenset((key[1], item[1]) for key, item in pairs))
    if base is not None and not stored:
        items = [describe(item, depth) for item in base.__iter__(value)]
        text = ", ".join(text for text, _ in items[:_MOST_SHOWN]) + (", …" if len(items) > _MOST_SHOWN else "")
        tokens = (frozenset if base in (set, frozenset) else tuple)(token for _, token in items)
        return cut(text.join(_CONTAINERS[base])), (kind, hash(tokens))
    for base in (int, float, str):
        if is_a(value, base):
            return describe(base.__getnewargs__(value)[0])
    if (
        kind.__module__.partition(".")[0] in ("jax", "jaxlib")
        and (by_value or kind is jax.Device)
        and not callable(value)
    ):
        text = type_name if (type_name := kind.__name__).endswith(("Impl", "Tracer", "TreeDef")) else str(value)
        return cut(text), (kind, text)
    if not by_value or not stored:
        return cut(f"<{kind.__name__} #{serials.of(value)}>"), serials.of(value)
    fields = {name: describe(item, depth) for name, item in stored.items()}
    text = ", ".join(f"{name}={text}" for name, (text, _) in list(fields.items())[:_MOST_SHOWN])
    return cut(f"{kind.__name__}({text})"), (kind, hash(frozenset((n, token) for n, (_, token) in fields.items())))

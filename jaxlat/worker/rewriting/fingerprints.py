"""Hashable stand-ins for equations' parameters. Equal ones are interchangeable; unequal ones may still be."""

from __future__ import annotations

import dataclasses
import enum
import functools
import itertools
import os
from collections.abc import Hashable, Iterable
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np

from jaxlat.host.places import is_installed
from jaxlat.worker import compat
from jaxlat.worker.compat import binding
from jaxlat.worker.compat.stack import JAX_FOLDER

_PLAIN = (type(None), bool, int, str, bytes, type(Ellipsis))
_BY_IDENTITY = (type, ModuleType, BuiltinFunctionType, CodeType, enum.Enum, jax.Array)
_MOST_OBJECTS, _DEEPEST, _MOST_BYTES = 2000, 60, 1 << 16
_PYTHON = os.path.dirname(os.__file__) + os.sep


def of_array(value: Any) -> Hashable:
    """Of a number or a NumPy array. By its bytes, so that 0.0 is not -0.0 and a NaN is itself."""
    array = np.asarray(value)
    return array.dtype, array.shape, array.tobytes() if array.nbytes <= _MOST_BYTES else id(value)


class Fingerprints:
    """It holds whatever it has seen, so that no `id` is used twice."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[int, tuple[Any, int]] = {}

    def number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def of(self, value: Any) -> int:
        if id(value) not in self._known:
            self._known[id(value)] = value, self.number(Walk(self).visit(value))
        return self._known[id(value)][1]

    def of_type(self, aval: Any) -> int:
        if id(aval) not in self._known:
            self._known[id(aval)] = aval, self.number(aval)
        return self._known[id(aval)][1]

    def of_equation(self, equation: Any, without: Iterable[str] = ()) -> Hashable:
        """All but the values of its operands."""
        params = tuple((name, self.of(value)) for name, value in equation.params.items() if name not in without)
        types = tuple(self.of_type(atom.aval) for atom in (*equation.invars, *equation.outvars))
        return equation.primitive, params, types, self.of(getattr(equation, "ctx", None))

    def of_jaxpr(self, closed: Any) -> int:
        if id(closed) not in self._known:
            self._known[id(closed)] = closed, self.number(self._read(closed))
        return self._known[id(closed)][1]

    def _read(self, closed: Any) -> Hashable:
        jaxpr = compat.open_jaxpr(closed)
        inputs = [*jaxpr.constvars, *jaxpr.invars]
        variables = itertools.chain(inputs, *(equation.outvars for equation in jaxpr.eqns))
        places = {id(variable): place for place, variable in enumerate(variables)}

        def wiring(atoms: Iterable[Any]) -> Hashable:
            return tuple((self.of(atom.val),) if binding.is_literal(atom) else places[id(atom)] for atom in atoms)

        return (
            tuple(self.of_type(atom.aval) for atom in (*inputs, *jaxpr.outvars)),
            tuple(map(self.of, getattr(closed, "consts", ()))),
            tuple((self.of_equation(equation), wiring(equation.invars)) for equation in jaxpr.eqns),
            wiring(jaxpr.outvars),
        )


class Walk:
    """One look at a Python value as it is now. A function is its code and all that it can reach by name.

    What it gives stays true for as long as it is kept: it holds the objects whose `id`s are in there.
    """

    def __init__(self, fingerprints: Fingerprints) -> None:
        self.tracers = False
        """Whether it met one."""
        self._fingerprints, self._depth = fingerprints, 0
        self._seen: dict[int, int] = {}
        self._held: list[Any] = []

    def visit(self, value: Any, internal: bool = True) -> Hashable:
        """JAX makes `internal` lists anew for each call, and never changes them."""
        kind: Any = type(value)
        if kind in _PLAIN:
            return kind, value
        self._held.append(value)
        if isinstance(value, jax.core.Tracer):
            self.tracers = True
            return id(value)
        if isinstance(value, _BY_IDENTITY):
            return id(value)
        if isinstance(value, (float, complex, np.generic)) or binding.is_host_array(value):
            return kind, getattr(value, "weak_type", None), of_array(value)
        if compat.is_jaxpr(value):
            return "jaxpr", self._fingerprints.of_jaxpr(value)
        if id(value) in self._seen:
            return "again", self._seen[id(value)]
        if len(self._seen) > _MOST_OBJECTS or self._depth > _DEEPEST:
            return id(value)
        # Tuples cannot hold themselves, and whether two equal ones are the same object means nothing.
        if not isinstance(value, tuple):
            self._seen[id(value)] = len(self._seen)
        self._depth += 1
        try:
            return kind, self._inside(value, internal)
        finally:
            self._depth -= 1

    def _all(self, values: Iterable[Any], internal: bool) -> Hashable:
        return tuple(self.visit(value, internal) for value in values)

    def _inside(self, value: Any, internal: bool) -> Hashable:
        if isinstance(value, tuple):
            return self._all(value, internal)
        if isinstance(value, (list, dict, set)):
            items = itertools.chain(*value.items()) if isinstance(value, dict) else value
            return None if internal else id(value), self._all(items, internal)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, MethodType):
            return self._all((value.__func__, value.__self__), internal=False)
        if isinstance(value, functools.partial):
            return self._all((value.func, value.args, tuple(value.keywords.items())), internal)
        if (parts := binding.parts_of_wrapper(value)) is not None:
            return self._all(parts[0], internal=False), self._all(parts[1], internal=True)
        if type(value).__module__.partition(".")[0] in ("jax", "jaxlib", "numpy", "builtins"):
            return _hashable(value)
        frozen = dataclasses.is_dataclass(value) and vars(type(value)).get("__dataclass_params__")
        return None if frozen and frozen.frozen else id(value), self._all(_attributes(value), internal=False)

    def _function(self, function: FunctionType) -> Hashable:
        code = function.__code__
        internal = code.co_filename.startswith(JAX_FOLDER)
        reached = [value for name, value in _closure(function) if not (internal and binding.is_scratch(code, name))]
        if not internal and not is_installed(code.co_filename) and not code.co_filename.startswith(_PYTHON):
            reached += [function.__globals__[name] for name in _names(code) if name in function.__globals__]
        defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
        return id(code), id(function.__globals__), self._all((*reached, *defaults), internal)


def _hashable(value: Any) -> Hashable:
    try:
        hash(value)
    except TypeError:
        return id(value)
    return (value,)


def _attributes(value: Any) -> list[Any]:
    names = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    slots = [(name, getattr(value, name, None)) for name in names if not name.startswith("__")]
    return [*slots, *getattr(value, "__dict__", {}).items()]


def _closure(function: FunctionType) -> Iterable[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:  # It has not been assigned yet.
            yield name, id(cell)


@functools.lru_cache(1000)
def _names(code: CodeType) -> tuple[str, ...]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return tuple(dict.fromkeys((*code.co_names, *inner)))

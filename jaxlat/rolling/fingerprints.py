"""Hashable stand-ins for equations. Equal ones compute the same; unequal ones may still do so."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from jaxlat.jax_compat import binding, internals

_PLAIN = (type(None), bool, int, str, bytes)
_MOST_BYTES = 1 << 16


def of_array(value: Any) -> Hashable:
    """Goes by the bytes of a number or a NumPy array, so that 0.0 differs from -0.0 and a NaN equals itself."""
    array = np.asarray(value)
    return array.dtype, array.shape, array.tobytes() if array.nbytes <= _MOST_BYTES else id(value)


class Fingerprints:
    """Gives equal numbers to equal values. It holds on to all that it has seen, so that no `id` is used twice."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[int, tuple[Any, int]] = {}

    def number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def of(self, value: Any) -> int:
        if id(value) not in self._known:
            kind: Any = type(value)
            self._known[id(value)] = value, self.number((kind, self._key(value)))
        return self._known[id(value)][1]

    def of_equation(self, equation: Any, without: Iterable[str] = ()) -> Hashable:
        """Returns a key that covers everything in an equation but the values of its operands."""
        params = binding.lowered_params(equation)
        numbers = tuple((name, self.of(value)) for name, value in params.items() if name not in without)
        types = tuple(self.of(atom.aval) for atom in (*equation.invars, *equation.outvars))
        return equation.primitive, numbers, types, self.of(equation.ctx)

    def _key(self, value: Any) -> Hashable:
        """Returns a key for a parameter.

        Only Python's, NumPy's and JAX's values are compared; any other goes by identity.
        """
        if type(value) in _PLAIN:
            return (value,)
        if isinstance(value, (float, complex, np.generic)) or binding.is_host_array(value):
            return getattr(value, "weak_type", None), of_array(value)
        if internals.is_jaxpr(value):
            return self._of_jaxpr(value)
        if type(value) in (tuple, list):
            return tuple(map(self.of, value))
        if type(value) is dict:
            return tuple(map(self.of, itertools.chain(*value.items())))
        if type(value).__module__.partition(".")[0] not in ("jax", "jaxlib", "numpy") and type(value) is not frozenset:
            return id(value)
        if isinstance(value, tuple):
            return tuple(map(self.of, value))
        if callable(value) and dataclasses.is_dataclass(value):  # A wrapper around a function of the user's.
            return tuple(self.of(getattr(value, field.name)) for field in dataclasses.fields(value))
        try:
            hash(value)
        except TypeError:
            return id(value)
        return (value,)

    def _of_jaxpr(self, closed: Any) -> Hashable:
        jaxpr = internals.open_jaxpr(closed)
        inputs = [*jaxpr.constvars, *jaxpr.invars]
        variables = itertools.chain(inputs, *(equation.outvars for equation in jaxpr.eqns))
        places = {id(variable): place for place, variable in enumerate(variables)}

        def wiring(atoms: Iterable[Any]) -> Hashable:
            return tuple((self.of(atom.val),) if binding.is_literal(atom) else places[id(atom)] for atom in atoms)

        return (
            tuple(self.of(atom.aval) for atom in (*inputs, *jaxpr.outvars)),
            tuple(map(self.of, getattr(closed, "consts", ()))),
            tuple((self.of_equation(equation), wiring(equation.invars)) for equation in jaxpr.eqns),
            wiring(jaxpr.outvars),
        )

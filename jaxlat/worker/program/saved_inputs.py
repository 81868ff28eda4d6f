"""Carry the arguments of one call from a script to the replay of its program."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxlat.worker.program.arguments import without_keys


def save(path: str, operands: Sequence[Any]) -> None:
    """As bytes, since NumPy cannot save the narrow floats. A call of `.compile()` has no operands."""
    if operands:
        partial = path + ".partial.npz"
        np.savez(partial, *(np.frombuffer(_as_taken(one).tobytes(), np.uint8) for one in operands))
        os.replace(partial, path)


def _as_taken(operand: Any) -> Any:
    """JAX narrows NumPy's and Python's numbers to 32 bits, unless it is told not to."""
    if isinstance(operand, jax.Array):
        return np.asarray(without_keys(operand))
    array = np.asarray(operand)
    return array.astype(jax.dtypes.canonicalize_dtype(array.dtype))


def load(path: str, types: Sequence[tuple[list[int], Any]]) -> list[Any] | None:
    """`types` are the shapes and dtypes that the program takes. `None` if the arrays are not those."""
    with np.load(path) as saved:
        try:
            return [data.view(dtype).reshape(shape) for data, (shape, dtype) in zip(saved.values(), types, strict=True)]
        except ValueError:
            return None

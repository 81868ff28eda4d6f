"""Carry the arguments of one call from a script to the replay of its program."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxlat.worker.program.arguments import without_keys


def save(path: str, operands: Sequence[Any]) -> None:
    """As bytes, since NumPy cannot save the narrow floats. A call of `.compile()` has no operands."""
    if operands:
        partial = path + ".partial.npz"
        np.savez(partial, *(np.frombuffer(np.asarray(without_keys(one)).tobytes(), np.uint8) for one in operands))
        os.replace(partial, path)


def load(path: str, types: Sequence[tuple[list[int], Any]]) -> list[Any] | None:
    """`types` are the shapes and dtypes that the program takes. `None` if the arrays are not those."""
    with np.load(path) as saved:
        try:
            return [data.view(dtype).reshape(shape) for data, (shape, dtype) in zip(saved.values(), types, strict=True)]
        except ValueError:
            return None

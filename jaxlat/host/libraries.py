"""JAX and the libraries built on it. They are named, so that a source checkout of one still counts as a library."""

from __future__ import annotations

import os
import sys

LIBRARIES = ("jax", "jaxlib", "flax", "optax", "equinox", "diffrax", "numpyro", "haiku")
BUILT_ON_JAX = (*LIBRARIES, "keras", "optimistix", "lineax", "blackjax", "chex", "orbax")
REPORTED = (*LIBRARIES[:5], "numpy", "jax-cuda12-plugin", "jax-cuda13-plugin", "libtpu")
"""The distributions whose versions a report gives."""


def library_folders() -> tuple[str, ...]:
    """Of those that are loaded."""
    files = (getattr(sys.modules.get(name), "__file__", None) for name in LIBRARIES)
    return tuple(os.path.dirname(file) + os.sep for file in files if file)


def is_in(path: str, *libraries: str) -> bool:
    return any(f"{os.sep}{name}{os.sep}" in path for name in libraries)

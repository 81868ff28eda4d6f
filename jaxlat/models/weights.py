"""Make a model without running its initialisers, which costs more than compiling its gradient."""

from __future__ import annotations

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar

import jax
import numpy as np
from flax import nnx

M = TypeVar("M", bound=nnx.Module)

_CONSTANTS = {"bias": 0.0, "mean": 0.0, "scale": 1.0, "var": 1.0, "negative_slope": 0.25}

# Never executed, and far quicker to trace than the default.
SHAPE_ONLY = nnx.initializers.zeros_init()


def normal(rng: np.random.Generator, *shape: int) -> Any:
    return rng.standard_normal(shape, np.float32)


def _one_key() -> Any:
    """In place of `nnx.Rngs`. No key is ever used, and tracing a new one for each array is most of a build."""
    key = jax.ShapeDtypeStruct((2,), np.uint32)
    return SimpleNamespace(params=lambda: key)


def create(make: Callable[[nnx.Rngs], M], rng: np.random.Generator) -> M:
    """Build `make`'s model abstractly, then fill it from NumPy: LeCun-normal kernels, constants elsewhere."""
    graph, state = nnx.split(nnx.eval_shape(lambda: make(_one_key())))

    def fill(path: Any, leaf: Any) -> jax.Array:
        names = [entry.key for entry in path if hasattr(entry, "key")]
        if names[-1] != "kernel":
            return jax.device_put(np.full(leaf.shape, _CONSTANTS[names[-1]], np.float32))  # type: ignore[no-any-return]
        # The fan-in of a convolution, stacked or not, is its last axes but one.
        fan_in = math.prod(leaf.shape[-4:-1])
        return jax.device_put(normal(rng, *leaf.shape) * np.float32(fan_in**-0.5))  # type: ignore[no-any-return]

    return nnx.merge(graph, jax.tree_util.tree_map_with_path(fill, state))


def stacked(layers: list[M]) -> M:
    """One module whose arrays hold those of `layers` along a new first axis, for `nnx.scan`."""
    graph, _ = nnx.split(layers[0])
    states = [nnx.state(layer) for layer in layers]
    return nnx.merge(graph, jax.tree.map(lambda *arrays: jax.device_put(np.stack(arrays)), *states))


def module_list(modules: list[M]) -> Any:
    """Flax 0.12 wants submodules in its own list; earlier versions take Python's."""
    return getattr(nnx, "List", list)(modules)

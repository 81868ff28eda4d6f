"""A recurrence with one parameter, written as a Python loop, as a scan and with no loop."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from jaxlat.models.weights import normal


def cell(v: jax.Array, state: jax.Array, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    o = (x[:, 0:1] + x[:, 1:2]) * v
    return o, o + state


class Recurrence(nnx.Module):
    def __init__(self, v: Any, loop: str) -> None:
        self.v = nnx.Param(jax.device_put(v))
        self.loop = loop

    def __call__(self, xs: jax.Array) -> jax.Array:
        v: jax.Array = self.v[...]
        state = jnp.ones_like(v)
        if self.loop == "vectorized":
            o = (xs[..., 0:1] + xs[..., 1:2]) * v
            return o + jnp.concatenate([state[None], o[:-1]])
        if self.loop == "scan":
            return jax.lax.scan(lambda state, x: cell(v, state, x), state, xs)[1]
        outputs = []
        for t in range(xs.shape[0]):
            state, output = cell(v, state, xs[t])
            outputs.append(output)
        return jnp.stack(outputs)


def loss(model: Recurrence, xs: jax.Array, ys: jax.Array) -> jax.Array:
    return jnp.mean((model(xs) - ys) ** 2)


def build(steps: int = 200, batch: int = 2000, loop: str = "unrolled") -> dict[str, Any]:
    rng = np.random.default_rng(0)
    xs = normal(rng, steps, batch, 2)
    ys = normal(rng, steps, batch, 1)
    v = normal(rng, batch, 1)
    return {
        "fn": loss,
        "args": (Recurrence(v, loop), xs, ys),
        "optimizer": optax.adam(0.06, b1=0.3, b2=0.7),
        "mode": "pullback",
        "batch": [1, 2],
    }

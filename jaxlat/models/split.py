"""Two dense heads that predict weighted points, under a loss on all pairwise distances."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from jaxlat.models.weights import SHAPE_ONLY, create, normal

SIGMAS = (64.0, 320.0, 640.0, 1920.0)


class SeparateHeads(nnx.Module):
    def __init__(self, features: int, sources: int, rngs: nnx.Rngs) -> None:
        self.positions = nnx.Linear(features, 2 * sources, kernel_init=SHAPE_ONLY, rngs=rngs)
        self.weights = nnx.Linear(features, sources, kernel_init=SHAPE_ONLY, rngs=rngs)

    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        return self.positions(x).reshape(len(x), -1, 2), self.weights(x)


class FusedHeads(nnx.Module):
    def __init__(self, features: int, sources: int, rngs: nnx.Rngs) -> None:
        self.sources = sources
        self.both = nnx.Linear(features, 3 * sources, kernel_init=SHAPE_ONLY, rngs=rngs)

    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        y = self.both(x)
        return y[:, : 2 * self.sources].reshape(len(x), -1, 2), y[:, 2 * self.sources :]


def fuse(heads: SeparateHeads, features: int, sources: int, rng: np.random.Generator) -> FusedHeads:
    """Returns the same weights in one layer, so that both forms compute the same loss."""
    fused = create(lambda rngs: FusedHeads(features, sources, rngs), rng)
    kernels = [np.asarray(layer.kernel[...]) for layer in (heads.positions, heads.weights)]
    fused.both.kernel = nnx.Param(jax.device_put(np.concatenate(kernels, axis=1)))
    return fused


def discrepancy(
    positions: jax.Array,
    weights: jax.Array,
    target_positions: jax.Array,
    target_weights: jax.Array,
    scales: str,
) -> jax.Array:
    points = jnp.concatenate([positions, target_positions], axis=1)
    w = jnp.concatenate([weights, -target_weights], axis=1)
    distances = jnp.sum(jnp.abs(points[:, :, None] - points[:, None, :]), axis=-1)
    if scales == "batched":
        kernels = jnp.exp(-distances / jnp.array(SIGMAS, distances.dtype)[:, None, None, None])
        return jnp.mean(jnp.einsum("bi,sbij,bj->b", w, kernels, w))
    total = jnp.zeros(len(w), w.dtype)
    for sigma in SIGMAS:
        total += jnp.einsum("bi,bij,bj->b", w, jnp.exp(-distances / sigma), w)
    return jnp.mean(total)


def build(
    features: int = 2048,
    sources: int = 128,
    targets: int = 20,
    batch: int = 256,
    heads: str = "separate",
    scales: str = "loop",
) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    data = normal(rng, batch, features), normal(rng, batch, targets, 2), normal(rng, batch, targets)
    separate = create(lambda rngs: SeparateHeads(features, sources, rngs), rng)

    def loss(model: Any, x: jax.Array, target_positions: jax.Array, target_weights: jax.Array) -> jax.Array:
        positions, weights = model(x)
        return discrepancy(positions, weights, target_positions, target_weights, scales)

    return {
        "fn": loss,
        "args": (fuse(separate, features, sources, rng) if heads == "fused" else separate, *data),
        "optimizer": optax.adam(1e-4),
        "mode": "pullback",
        "batch": [1, 2, 3],
    }

"""Fits the conductivity of a rod to its final temperatures."""

import jax
import jax.numpy as jnp
import numpy as np

SWEEPS = 3
DAMPING = 0.3


def relax(field, conductivity):
    padded = jnp.pad(field, 1, mode="edge")
    flow = padded[2:] - 2.0 * field + padded[:-2]
    return field + DAMPING * jnp.tanh(conductivity * flow)


def misfit(conductivity, start, target):
    def hour(field, _):
        for _ in range(SWEEPS):
            field = relax(field, conductivity)
        return field, field.max()

    final, peaks = jax.lax.scan(
        hour,
        start,
        length=24,
    )
    penalty = 0.01 * jnp.sum(conductivity**2)
    return jnp.mean((final - target) ** 2) + peaks.mean() + penalty


def build():
    rng = np.random.default_rng(0)
    return jax.grad(misfit), tuple(rng.random(32, np.float32) for _ in range(3))

"""The gradient of a simulation whose loop is unrolled. XLA's fusion pass is very slow on it."""

import jax
import jax.numpy as jnp

DAYS = 400


def unevenness(rate, heat):
    for _ in range(DAYS):
        flow = (rate + heat**2) * (jnp.roll(heat, 1) - heat)
        heat = jnp.maximum(heat + 0.1 * jnp.diff(flow, append=flow[:1]), 0.0)
    return heat.var()


print(jax.jit(jax.grad(unevenness))(jnp.full(32, 0.2), jnp.linspace(0, 1, 32)).sum())

"""The gradient of a long unrolled diffusion. XLA's fusion pass is very slow on it."""

import sys
import time

import jax
import jax.numpy as jnp


def spread(rate, heat):
    for _ in range(400):  # the loop
        flow = (rate + heat**2) * (jnp.roll(heat, 1) - heat)
        heat = jnp.maximum(heat + 0.1 * jnp.diff(flow, append=flow[:1]), 0.0)
    return heat.var()


def gradient(rate, heat):
    result = jax.grad(spread)(rate, heat)
    print("traced at", time.time(), file=sys.stderr, flush=True)
    return result


jax.jit(gradient)(jnp.full(32, 0.2), jnp.linspace(0, 1, 32))

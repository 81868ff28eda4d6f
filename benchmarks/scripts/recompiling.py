"""Compile one function for many shapes, then call it many times."""

import functools
import sys

import jax
import numpy as np

SIZES = 100
"""XLA takes longer over a longer sum, so further programs have the same sizes again, and another static value."""


@functools.partial(jax.jit, static_argnums=2)
def step(weights, x, lap):
    return weights + x.sum()


weights = jax.device_put(np.ones(4, np.float32))
for number in range(int(sys.argv[1])):
    lap, size = divmod(number, SIZES)
    x = jax.device_put(np.ones(size + 1, np.float32))
    weights = step(weights, x, lap)
for _ in range(int(sys.argv[2])):
    weights = step(weights, x, lap)

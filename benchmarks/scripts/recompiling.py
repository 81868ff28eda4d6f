"""Compile one function for many shapes, then call it many times."""

import sys

import jax
import numpy as np


@jax.jit
def step(weights, x):
    return weights + x.sum()


weights = jax.device_put(np.ones(4, np.float32))
for size in range(1, int(sys.argv[1]) + 1):
    x = jax.device_put(np.ones(size, np.float32))
    weights = step(weights, x)
for _ in range(int(sys.argv[2])):
    weights = step(weights, x)

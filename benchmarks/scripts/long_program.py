"""Unrolled loops of any length.

XLA runs out of stack or memory on 100,000 distinct operations, so these repeat, and it merges them. That makes
the compile cheap, which is the hard case for an analysis that is measured against it.
"""

import jax.numpy as jnp
import numpy as np


def build(equations: int = 10_000):
    def branch(x, weights):
        for _ in range(25):
            x = jnp.tanh(x @ weights) * 0.5 + x
        return x

    def ensemble(x, weights):
        return [branch(x, weights) for _ in range(equations // 100)]

    return ensemble, (np.ones((8, 8), np.float32), np.eye(8, dtype=np.float32))

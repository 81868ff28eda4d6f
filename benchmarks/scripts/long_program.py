"""An unrolled loop of any length."""

import jax.numpy as jnp
import numpy as np


def build(equations: int = 10_000):
    def iterate(x, weights):
        for _ in range(equations // 4):
            x = jnp.tanh(x @ weights) * 0.5 + x
        return x

    return iterate, (np.ones((8, 8), np.float32), np.eye(8, dtype=np.float32))

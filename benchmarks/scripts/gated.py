"""The targets of the gate's benchmark, which edits these two numbers."""

import jax
import jax.numpy as jnp
import numpy as np

LAYERS = 12
SCALE = 2.0


def build():
    def layers(x):
        for width in range(3, 3 + LAYERS):
            x = jnp.tanh(x @ jnp.ones((x.shape[1], width))) / jnp.sum(x)
        return SCALE * x

    return layers, (np.ones((4, 4), np.float32),)


def thirty_layers():
    def loss(weights, x):
        for w in weights:
            x = jax.nn.gelu(x @ w)
        return jnp.mean(x**2)

    rng = np.random.default_rng(0)
    *weights, x = (rng.standard_normal((32, 32), np.float32) / 4 for _ in range(31))
    return {"fn": loss, "args": (weights, x), "mode": "pullback"}

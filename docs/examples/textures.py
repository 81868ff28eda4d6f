"""A deep network with one place that XLA is slow on. `spot` chooses that place."""

import jax
import jax.numpy as jnp
import numpy as np

BANK = (3, 3, 8, 12)
COUNTS = np.random.default_rng(0).integers(1, 6, 30_000)


def block(x, w):
    h = jnp.tanh(x @ w[0] + w[1, 0])
    h = (h - h.mean(-1, keepdims=True)) / jnp.sqrt(jnp.mean(h * h, -1, keepdims=True) + 1e-5)
    return x + jnp.sin(h @ w[1]) * jnp.exp(-h * h)


def draw(x, key):
    filters = jax.random.uniform(key, BANK)
    return x + jnp.tanh(x.reshape(-1, 8) @ filters.reshape(8, -1)).mean()


def repeat(x, key):
    return x + jnp.repeat(jnp.resize(x, len(COUNTS)), COUNTS).mean()


def scanned(x, key):
    return jax.lax.scan(lambda x, key: (draw(x, key), None), x, jax.random.split(key, 5))[0]


def build(spot: str = "draw", depth: int = 50):
    slow = {"draw": draw, "repeat": repeat, "scanned": scanned}[spot]

    def loss(weights, x, key):
        for place, w in enumerate(weights):
            x = block(slow(x, key) if place == depth // 2 else x, w)
        return jnp.mean(x * x)

    arguments = [jnp.full((2, 32, 32), 0.01)] * depth, jnp.ones((8, 32)), jax.random.key(0)
    return (jax.grad(loss) if spot == "scanned" else loss), arguments

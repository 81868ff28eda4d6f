"""Trains a small ranker for a few steps."""

import jax
import jax.numpy as jnp
import numpy as np

config = {"layers": 2, "width": 16, "rate": 0.05}


def score(weights, items):
    hidden = items
    for matrix in weights:
        hidden = jax.nn.gelu(hidden @ matrix) + 0.1 * hidden
    return hidden.sum(-1)


def loss(weights, items):
    scores = score(weights, items)
    return jnp.mean(jax.nn.softplus(scores[1:] - scores[:-1]))


@jax.jit
def step(weights, items):
    slopes = jax.grad(loss)(weights, items)
    return [matrix - config["rate"] * slope for matrix, slope in zip(weights, slopes, strict=True)]


def main():
    rng = np.random.default_rng(0)
    weights = [rng.random((config["width"],) * 2, np.float32) for _ in range(config["layers"])]
    for epoch in range(8):
        count = 12
        items = rng.random((count, config["width"]), np.float32)
        weights = step(weights, items)
        print("done", epoch, jnp.sum(weights[0]))


main()

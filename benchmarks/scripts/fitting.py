"""A short training script whose start-up is mostly one compile."""

import jax
import jax.numpy as jnp
import numpy as np


def loss(weights, inputs):
    state = jnp.zeros(16)
    for row in inputs:
        state = jnp.tanh(state @ weights + row)
    return jnp.sum(state**2)


@jax.jit
def step(weights, inputs):
    return weights - 0.01 * jax.grad(loss)(weights, inputs)


weights = np.eye(16, dtype=np.float32)
for _ in range(20):
    weights = step(weights, np.ones((100, 16), np.float32))

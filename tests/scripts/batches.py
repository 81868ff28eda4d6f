"""A loop whose batches are as wide as their longest row."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def score(table, tokens):
    return jnp.mean(jnp.tanh(table[tokens]))


table = jnp.ones((100, 16))
for width in (41, 58, 41, 33, 60, 47):
    score(table, np.ones((4, width), np.int32))

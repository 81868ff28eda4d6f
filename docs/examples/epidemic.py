"""Fit an epidemic's rates to its daily cases, by gradient descent through the simulation."""

import jax
import jax.numpy as jnp
import numpy as np

DAYS = 30
cases = 0.02 * np.exp(-(((np.arange(DAYS) - 30) / 10) ** 2), dtype=np.float32)


def day(state, rates):
    healthy, exposed, ill = state
    infections, onsets, recoveries = rates * jnp.stack([healthy * ill, exposed, ill])
    return state + jnp.stack([-infections, infections - onsets, onsets - recoveries]), onsets


def loss(log_rates, cases):
    state, error = jnp.array([0.999, 0.001, 0.0]), 0.0
    for observed in cases:
        state, onsets = day(state, jnp.exp(log_rates))
        error += (onsets - observed) ** 2
    return error


@jax.jit
def step(log_rates, cases):
    return log_rates - 0.3 * jax.grad(loss)(log_rates, cases)


log_rates = np.log(np.float32([0.4, 0.2, 0.1]))
for _ in range(2000):
    log_rates = step(log_rates, cases)
print("rates:", np.exp(log_rates).round(3))

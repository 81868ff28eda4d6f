"""Posterior for the Weibull life of wheel bearings, some of which are still in service."""

import sys

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

FIXED = "--fixed" in sys.argv
DRAWS = 8
INSPECTION_HOURS = 9.0

lifetimes = 8.0 * np.random.default_rng(5).weibull(1.7, 120)
FAILED = lifetimes < INSPECTION_HOURS
LOG_HOURS = np.log(np.minimum(lifetimes, INSPECTION_HOURS))


def log_posterior(position):
    log_shape, log_scale = position
    z = jnp.exp(log_shape) * (LOG_HOURS - log_scale)
    likelihood = jnp.sum(FAILED * (log_shape + z - LOG_HOURS) - jnp.exp(z))
    return likelihood - 0.5 * log_shape**2 - 0.125 * (log_scale - 2.0) ** 2


def b10_life(draws):
    shape, scale = np.exp(draws).T
    return scale * (-np.log(0.9)) ** (1.0 / shape)


def main():
    sampler = blackjax.nuts(log_posterior, step_size=0.05, inverse_mass_matrix=jnp.ones(2))
    advance = jax.jit(sampler.step) if FIXED else sampler.step
    state = sampler.init(jnp.array([0.5, 2.0]))
    draws = []
    for key in jax.random.split(jax.random.key(1), DRAWS):
        state, info = advance(key, state)
        if not info.is_divergent:
            draws.append(np.asarray(state.position))
    print(f"B10 life: {np.median(b10_life(np.array(draws))):.2f} thousand hours from {len(draws)} draws")


if __name__ == "__main__":
    main()

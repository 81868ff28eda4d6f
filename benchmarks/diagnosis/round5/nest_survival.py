"""Posterior draws for the effect of habitat on the survival of plover nests."""

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

CHAINS = 4
DRAWS = 300


def log_posterior(beta, habitat, survived):
    logit = habitat @ beta
    return jnp.sum(survived * logit - jax.nn.softplus(logit)) - jnp.sum(beta**2) / 8


def run_chain(key, start, habitat, survived):
    sampler = blackjax.nuts(lambda beta: log_posterior(beta, habitat, survived), 0.07, jnp.ones(start.size))

    def advance(state, step_key):
        state, info = sampler.step(step_key, state)
        return state, (state.position, info.is_divergent)

    return jax.lax.scan(advance, sampler.init(start), jax.random.split(key, DRAWS))[1]


def summarise(key, starts, habitat, survived):
    keys = jax.random.split(key, CHAINS)
    draws, divergent = jax.vmap(run_chain, (0, 0, None, None))(keys, starts, habitat, survived)
    kept = draws[:, DRAWS // 3 :]
    return kept.mean((0, 1)), kept.std((0, 1)), divergent.sum()


def build():
    rng = np.random.default_rng(8)
    habitat = np.column_stack([np.ones(250), rng.normal(size=(250, 3))]).astype(np.float32)
    chance = 1 / (1 + np.exp(-habitat @ np.array([0.4, 0.9, -0.6, 0.0])))
    survived = (rng.random(250) < chance).astype(np.float32)
    starts = rng.normal(0, 0.3, (CHAINS, 4)).astype(np.float32)
    return summarise, (jax.random.key(1), starts, habitat, survived)

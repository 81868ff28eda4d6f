"""Distribution of the number of defaults in a loan book, under a one-factor Gaussian copula."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm

LOANS = 160
CORRELATION = 0.06


def conditional_default(default_rate, economy):
    threshold = norm.ppf(default_rate)
    return norm.cdf((threshold - CORRELATION**0.5 * economy) / (1 - CORRELATION) ** 0.5)


def count_probabilities(p):
    odds = p / (1 - p)
    coefficients = jnp.poly(-odds)
    return coefficients * jnp.prod(1 - p)


def count_spectrum(p):
    circle = jnp.exp(2j * jnp.pi * jnp.arange(p.size + 1) / (p.size + 1))
    generating = jnp.prod(1 + p * (circle[:, None] - 1), axis=1)
    return jnp.fft.fft(generating).real / (p.size + 1)


def build(fixed: bool = False):
    counts = count_spectrum if fixed else count_probabilities

    def risk_report(default_rate, economies, weights):
        p = jax.vmap(conditional_default, (None, 0))(default_rate, economies)
        mass = weights @ jax.vmap(counts)(p)
        defaults = jnp.arange(mass.size)
        return {"expected": mass @ defaults, "tranche_loss": mass @ jnp.clip(defaults - 5, 0, 10)}

    rates = np.random.default_rng(3).uniform(0.004, 0.04, LOANS)
    nodes, weights = np.polynomial.hermite_e.hermegauss(9)
    return risk_report, tuple(jnp.asarray(a, jnp.float32) for a in (rates, nodes, weights / weights.sum()))

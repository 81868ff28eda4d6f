"""Fit two Lorentzian bands and a sloping baseline to every pixel of a Raman map."""

import jax
import jax.numpy as jnp
import numpy as np
import optimistix as optx


def spectrum(params, shift):
    offset = (shift[:, None] - params["centre"]) / jnp.exp(params["log_width"])
    bands = jnp.sum(params["height"] / (1 + offset**2), axis=1)
    return bands + params["baseline"][0] + params["baseline"][1] * shift


def residuals(params, data):
    shift, counts = data
    return spectrum(params, shift) - counts


def fit_pixel(guess, shift, counts):
    solver = optx.LevenbergMarquardt(rtol=1e-4, atol=1e-4)
    solution = optx.least_squares(residuals, solver, guess, (shift, counts), max_steps=60, throw=False)
    height = solution.value["height"]
    return height[0] / height[1], solution.result == optx.RESULTS.successful


def build():
    rng = np.random.default_rng(5)
    shift = np.linspace(1.1, 1.8, 140, dtype=np.float32)
    disorder = rng.uniform(0.3, 1.1, (32, 1))
    clean = disorder / (1 + ((shift - 1.35) / 0.03) ** 2) + 1 / (1 + ((shift - 1.58) / 0.02) ** 2) + 0.1 * shift
    counts = (clean + rng.normal(0, 0.01, clean.shape)).astype(np.float32)
    guess = {
        "centre": jnp.array([1.34, 1.59]),
        "log_width": jnp.array([-3.5, -3.5]),
        "height": jnp.array([0.7, 0.9]),
        "baseline": jnp.zeros(2),
    }
    return jax.vmap(fit_pixel, (None, None, 0)), (guess, shift, counts)

"""Estimate aquifer properties from the drawdown recorded during a pumping test."""

import jax.numpy as jnp
import numpy as np
import optimistix as optx
from scipy.special import roots_legendre

PUMP_RATE = 0.02
WELL_DISTANCE = 30.0
ORDER = 8000


def log_axis():
    nodes, weights = roots_legendre(ORDER)
    return 10.0 * (nodes + 1.0), 10.0 * weights


def well_function(u, leakage, axis):
    shift, weights = axis
    y = u[:, None] * np.exp(shift)
    return jnp.exp(-y - leakage**2 / (4.0 * y)) @ weights


def drawdown(log_params, seconds, axis):
    transmissivity, storativity, leakage = jnp.exp(log_params)
    u = WELL_DISTANCE**2 * storativity / (4.0 * transmissivity * seconds)
    return PUMP_RATE / (4.0 * jnp.pi * transmissivity) * well_function(u, leakage, axis)


def build(fixed: bool = False):
    axis = log_axis() if fixed else None

    def residuals(log_params, record):
        seconds, observed = record
        return drawdown(log_params, seconds, axis or log_axis()) - observed

    def fit(guess, seconds, observed):
        solver = optx.LevenbergMarquardt(rtol=1e-4, atol=1e-4)
        solution = optx.least_squares(residuals, solver, guess, (seconds, observed), max_steps=40, throw=False)
        misfit = residuals(solution.value, (seconds, observed))
        return jnp.exp(solution.value), jnp.std(misfit)

    seconds = jnp.geomspace(30.0, 86400.0, 48)
    observed = 0.3 * jnp.log1p(seconds / (12.0 + seconds / 400.0))
    return fit, (jnp.log(jnp.array([4e-3, 2e-4, 0.1])), seconds, observed)

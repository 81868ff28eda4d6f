"""Fit a Hill curve to every compound on a screening plate."""

import jax
import jax.numpy as jnp
import numpy as np
import optimistix as optx

COMPOUNDS, DILUTIONS = 96, 12


def hill(params, log_dose):
    floor, ceiling, log_ec50, slope = params
    return floor + (ceiling - floor) * jax.nn.sigmoid(slope * (log_dose - log_ec50))


def residuals(params, readings):
    log_dose, response = readings
    return hill(params, log_dose) - response


def fit_compound(log_dose, response):
    guess = jnp.stack([response.min(), response.max(), log_dose.mean(), 1.0])
    solver = optx.LevenbergMarquardt(rtol=1e-4, atol=1e-4)
    solution = optx.least_squares(residuals, solver, guess, (log_dose, response), max_steps=64, throw=False)
    return jnp.exp(solution.value[2]), solution.result == optx.RESULTS.successful


def build():
    rng = np.random.default_rng(11)
    log_dose = np.linspace(-6.0, 4.0, DILUTIONS)
    potency = rng.uniform(-3.0, 1.0, (COMPOUNDS, 1))
    response = 1.0 / (1.0 + np.exp(potency - log_dose)) + rng.normal(0.0, 0.02, (COMPOUNDS, DILUTIONS))
    return jax.vmap(fit_compound, in_axes=(None, 0)), (jnp.asarray(log_dose), jnp.asarray(response))

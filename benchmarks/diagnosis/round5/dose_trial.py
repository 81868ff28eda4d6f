"""Misfit of a saturable-clearance drug model to a dose-ranging trial."""

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

HOURS = np.array([0.5, 1.0, 2.0, 4.0, 8.0, 12.0, 24.0], np.float32)


def kinetics(t, amounts, rates):
    gut, plasma, tissue = amounts
    absorption, v_max, k_m, to_tissue, from_tissue = rates
    exchange = to_tissue * plasma - from_tissue * tissue
    cleared = v_max * plasma / (k_m + plasma)
    return jnp.stack([-absorption * gut, absorption * gut - cleared - exchange, exchange])


def arm_misfit(rates, dose, measured):
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(kinetics),
        diffrax.Tsit5(),
        t0=0.0,
        t1=24.0,
        dt0=0.05,
        y0=jnp.array([dose, 0.0, 0.0]),
        args=rates,
        saveat=diffrax.SaveAt(ts=HOURS),
        stepsize_controller=diffrax.PIDController(rtol=1e-4, atol=1e-6),
    )
    return jnp.mean((solution.ys[:, 1] - measured) ** 2) / dose**2


def build(fixed: bool = False):
    def misfit(log_rates, doses, measured):
        rates = jnp.exp(log_rates)
        if fixed:
            return jax.vmap(arm_misfit, (None, 0, 0))(rates, doses, measured).mean()
        arms = [arm_misfit(rates, dose, curve) for dose, curve in zip(doses, measured, strict=True)]
        return jnp.stack(arms).mean()

    doses = np.geomspace(5, 400, 16, dtype=np.float32)
    measured = 0.6 * doses[:, None] * (np.exp(-0.1 * HOURS) - np.exp(-1.2 * HOURS))
    log_rates = np.log(np.array([1.1, 12.0, 40.0, 0.3, 0.2], np.float32))
    return misfit, (log_rates, doses, measured)

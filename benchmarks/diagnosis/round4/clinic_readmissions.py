"""Variational fit of readmission rates across a hospital network."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import Trace_ELBO

CLINICS, PATIENTS = 16, 40


def build(fixed: bool = False):
    def model(age, readmitted):
        baseline = numpyro.sample("baseline", dist.Normal(-1.0, 1.0))
        if fixed:
            with numpyro.plate("clinics", CLINICS, dim=-2):
                effect = numpyro.sample("effect", dist.Normal(baseline, 0.5))
                with numpyro.plate("patients", PATIENTS, dim=-1):
                    numpyro.sample("outcome", dist.Bernoulli(logits=effect + 0.3 * age), obs=readmitted)
            return
        for c in range(CLINICS):
            effect = numpyro.sample(f"effect_{c}", dist.Normal(baseline, 0.5))
            with numpyro.plate(f"patients_{c}", PATIENTS):
                numpyro.sample(f"outcome_{c}", dist.Bernoulli(logits=effect + 0.3 * age[c]), obs=readmitted[c])

    def guide(age, readmitted):
        loc = numpyro.param("loc", jnp.zeros(CLINICS + 1))
        scale = jnp.exp(numpyro.param("log_scale", jnp.zeros(CLINICS + 1)))
        numpyro.sample("baseline", dist.Normal(loc[-1], scale[-1]))
        if fixed:
            with numpyro.plate("clinics", CLINICS, dim=-2):
                numpyro.sample("effect", dist.Normal(loc[:-1, None], scale[:-1, None]))
            return
        for c in range(CLINICS):
            numpyro.sample(f"effect_{c}", dist.Normal(loc[c], scale[c]))

    def loss(params, key, age, readmitted):
        return Trace_ELBO().loss(key, params, model, guide, age, readmitted)

    rng = np.random.default_rng(3)
    age = jnp.asarray(rng.normal(size=(CLINICS, PATIENTS)))
    readmitted = jnp.asarray(rng.binomial(1, 0.25, size=(CLINICS, PATIENTS)))
    params = {"loc": jnp.zeros(CLINICS + 1), "log_scale": jnp.full(CLINICS + 1, -1.0)}
    return jax.value_and_grad(loss), (params, jax.random.key(0), age, readmitted)

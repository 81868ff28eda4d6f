"""Samples a small regression with NumPyro, twice. Most of its many programs are single operations."""

import jax
import numpy as np
import numpyro
from numpyro import distributions, infer


def model(x, y):
    slopes = numpyro.sample("slopes", distributions.Laplace().expand([x.shape[1]]))
    noise = numpyro.sample("noise", distributions.Gamma(2.0))
    numpyro.sample("y", distributions.Normal(x @ slopes, noise), obs=y)


for seed in range(2):
    x = np.random.default_rng(seed).normal(size=(100, 4)).astype(np.float32)
    sampler = infer.MCMC(infer.NUTS(model), num_warmup=100, num_samples=100, progress_bar=False)
    sampler.run(jax.random.key(seed), x, x.sum(1))
    print(float(sampler.get_samples()["noise"].mean()))

"""Price elasticity of own-brand coffee, estimated separately for each store."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

FIXED = "--fixed" in sys.argv
STORES, WEEKS = 4, 52


def demand_model(log_price, units):
    level = numpyro.sample("level", dist.Normal(3.0, 1.0))
    elasticity = numpyro.sample("elasticity", dist.Normal(-1.0, 1.0))
    with numpyro.plate("weeks", WEEKS):
        numpyro.sample("units", dist.Poisson(jnp.exp(level + elasticity * log_price)), obs=units)


def load_sales(store):
    rng = np.random.default_rng(store)
    log_price = rng.normal(0.0, 0.2, WEEKS)
    units = rng.poisson(np.exp(3.2 + rng.uniform(-2.0, -0.5) * log_price))
    return jnp.asarray(log_price), jnp.asarray(units)


def posterior(key, log_price, units):
    mcmc = MCMC(NUTS(demand_model), num_warmup=150, num_samples=200, progress_bar=False)
    mcmc.run(key, log_price, units)
    return mcmc.get_samples()["elasticity"]


def main():
    estimate = jax.jit(posterior) if FIXED else posterior
    for store in range(STORES):
        draws = np.asarray(estimate(jax.random.key(store), *load_sales(store)))
        low, high = np.quantile(draws, [0.05, 0.95])
        print(f"store {store}: elasticity between {low:.2f} and {high:.2f}")


if __name__ == "__main__":
    main()

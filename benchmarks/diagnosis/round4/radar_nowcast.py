"""Rain probability for the next quarter of an hour from a national radar composite."""

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

GRID = (1, 256, 256, 2)
NEIGHBOURHOOD = 7


def rain_rate(dbz):
    return (10.0 ** (dbz / 10.0) / 200.0) ** 0.625


def environment(field, fixed):
    window = (1, NEIGHBOURHOOD, NEIGHBOURHOOD, 1)
    if fixed:
        half = NEIGHBOURHOOD // 2
        border = ((0, 0), (half, half), (half, half), (0, 0))
        total = hk.avg_pool(jnp.pad(field, border), window, 1, "VALID")
        rows, cols = (np.convolve(np.ones(n), np.ones(NEIGHBOURHOOD) / NEIGHBOURHOOD, "same") for n in field.shape[1:3])
        return total / rows[:, None, None] / cols[:, None]
    return hk.avg_pool(field, window, 1, "SAME")


def build(fixed: bool = False):
    def network(dbz):
        rate = jnp.log1p(rain_rate(dbz))
        features = jnp.concatenate([rate, rate - environment(rate, fixed)], axis=-1)
        hidden = jax.nn.gelu(hk.Conv2D(8, 3)(features))
        return jax.nn.sigmoid(hk.Conv2D(1, 1)(hidden))[..., 0]

    model = hk.without_apply_rng(hk.transform(network))
    params = model.init(jax.random.key(0), jnp.zeros((1, 16, 16, 2)))
    scans = np.random.default_rng(0).uniform(0.0, 55.0, GRID).astype(np.float32)
    return model.apply, (params, jnp.asarray(scans))

"""Loss and gradient of a small attention model that labels sonar pings."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.experimental import checkify

SEABED_TYPES = 6


class PingTagger(nn.Module):
    width: int = 32
    depth: int = 3

    @nn.compact
    def __call__(self, pings):
        h = nn.Dense(self.width)(pings)
        for _ in range(self.depth):
            h = h + nn.MultiHeadDotProductAttention(num_heads=4)(nn.LayerNorm()(h))
            wide = nn.gelu(nn.Dense(2 * self.width)(nn.LayerNorm()(h)))
            h = h + nn.Dense(self.width)(wide)
        return nn.Dense(SEABED_TYPES)(h)


def build(fixed: bool = False):
    model = PingTagger()

    def loss(params, pings, seabed):
        return optax.softmax_cross_entropy(model.apply(params, pings), jax.nn.one_hot(seabed, SEABED_TYPES)).mean()

    def step(params, pings, seabed):
        value, grads = jax.value_and_grad(loss)(params, pings, seabed)
        checkify.check(jnp.isfinite(value), "the loss is not finite")
        return value, grads

    rng = np.random.default_rng(0)
    pings = rng.normal(size=(4, 24, 12)).astype(np.float32)
    seabed = rng.integers(SEABED_TYPES, size=(4, 24))
    shapes = jax.eval_shape(model.init, jax.random.key(0), pings)
    params = jax.tree.map(lambda s: rng.normal(0, 0.1, s.shape).astype(s.dtype), shapes)
    errors = checkify.user_checks if fixed else checkify.all_checks
    return checkify.checkify(step, errors=errors), (params, pings, seabed)

"""A recurrent tagger in Flax Linen."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


class Encoder(nn.Module):
    blocks: int = 1

    @nn.compact
    def __call__(self, x):
        for _ in range(self.blocks):
            x = nn.LayerNorm()(x + 0.5 * nn.Dense(8)(x))
        return x


class Tagger(nn.Module):
    @nn.compact
    def __call__(self, words):
        encoded = Encoder()(words)
        cell = nn.scan(nn.GRUCell, variable_broadcast="params", split_rngs={"params": False})
        _, states = cell(8)(jnp.zeros(8), encoded)
        return nn.Dense(3)(states) * 2.0


def build():
    tagger, words = Tagger(), np.ones((20, 8), np.float32)
    shapes = jax.eval_shape(tagger.init, jax.random.key(0), words)

    def loss(variables, words):
        logits = tagger.apply(variables, words)
        return jnp.mean(nn.log_softmax(logits))

    return jax.grad(loss), (shapes, words)

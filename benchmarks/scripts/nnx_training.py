"""Trains a stack of residual blocks in Flax NNX for a few steps. Its one large program has a long trace."""

import numpy as np
import optax
from flax import nnx

WIDTH, DEPTH = 48, 20


class Layer(nnx.Module):
    def __init__(self, rngs):
        self.norm = nnx.RMSNorm(WIDTH, rngs=rngs)
        self.attention = nnx.MultiHeadAttention(2, WIDTH, decode=False, rngs=rngs)
        self.mix = nnx.Linear(WIDTH, WIDTH, rngs=rngs)

    def __call__(self, x):
        return x + self.mix(nnx.silu(self.attention(self.norm(x))))


@nnx.jit
def update(model, optimizer, batch):
    loss, gradient = nnx.value_and_grad(lambda model: ((model(batch) - batch) ** 2).mean())(model)
    optimizer.update(model, gradient)
    return loss


streams = nnx.Rngs(0)
model = nnx.Sequential(*(Layer(streams) for _ in range(DEPTH)))
optimizer = nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.Param)
for _ in range(5):
    print(float(update(model, optimizer, np.ones((4, 16, WIDTH), np.float32))))

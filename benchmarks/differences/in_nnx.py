"""A gated residual network in Flax NNX."""

import jax.numpy as jnp
import numpy as np
from flax import nnx


class Gate(nnx.Module):
    def __init__(self, width, rngs):
        self.value = nnx.Linear(width, width, rngs=rngs)
        self.gate = nnx.Linear(width, width, rngs=rngs)

    def __call__(self, x):
        update = self.value(x) * nnx.sigmoid(self.gate(x))
        return x + 0.5 * update


class Network(nnx.Module):
    def __init__(self, depth, width, rngs):
        self.gates = nnx.List([Gate(width, rngs) for _ in range(depth)])
        self.passes = 1

    def __call__(self, x):
        for _ in range(self.passes):
            for gate in self.gates:
                x = gate(x)
        return x


def loss(network, batch):
    error = network(batch) - 1.0
    return jnp.mean(error**2)


def build():
    network = Network(2, 8, nnx.Rngs(0))
    return nnx.grad(loss), (network, np.ones((4, 8), np.float32))

"""A neural field that is integrated by hand, in Equinox."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np


class Flow(eqx.Module):
    field: eqx.nn.MLP
    steps: int = eqx.field(static=True)

    def __init__(self, key, steps=2):
        self.field = eqx.nn.MLP(4, 4, 8, depth=1, key=key)
        self.steps = steps

    def advance(self, state):
        slope = self.field(state)
        return state + 0.1 * slope

    def __call__(self, state):
        for _ in range(self.steps):
            state = self.advance(state)
        return state


def energy(flow, points):
    ends = jax.vmap(flow)(points)
    return 0.5 * jnp.sum(ends**2)


def build():
    flow = Flow(jax.random.key(0))
    return eqx.filter_jit(eqx.filter_grad(energy)), (flow, np.ones((6, 4), np.float32))

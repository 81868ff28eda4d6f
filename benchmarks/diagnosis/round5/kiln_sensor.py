"""Learn a kiln's core temperature from the probes on its shell."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

STEPS = 1500


class SoftSensor(nnx.Module):
    def __init__(self, probes, width, rngs):
        self.inlet = nnx.Linear(probes, width, rngs=rngs)
        self.blocks = nnx.List([nnx.Linear(width, width, rngs=rngs) for _ in range(8)])
        self.outlet = nnx.Linear(width, 1, rngs=rngs)

    def __call__(self, x):
        h = self.inlet(x)
        for block in self.blocks:
            h = h + 0.2 * jnp.tanh(block(h))
        return self.outlet(h)[:, 0]


def learn(model, optimizer, shell, core):
    loss, grads = nnx.value_and_grad(lambda m: jnp.mean((m(shell) - core) ** 2))(model)
    optimizer.update(model, grads)
    return loss


def main(fixed):
    shell = np.random.default_rng(0).normal(size=(STEPS, 16, 16)).astype(np.float32)
    core = np.tanh(shell[..., 0] * shell[..., 1]) + shell[..., 2]
    model = SoftSensor(16, 16, nnx.Rngs(0))
    optimizer = nnx.Optimizer(model, optax.adam(2e-3), wrt=nnx.Param)
    if fixed:
        graph, state = nnx.split((model, optimizer))
        leaves, layout = jax.tree.flatten(state)

        @jax.jit
        def advance(leaves, x, y):
            pair = nnx.merge(graph, layout.unflatten(leaves))
            return learn(*pair, x, y), jax.tree.leaves(nnx.state(pair))

        for x, y in zip(shell, core, strict=True):
            loss, leaves = advance(leaves, x, y)
        nnx.update((model, optimizer), layout.unflatten(leaves))
    else:
        step = nnx.jit(learn)
        for x, y in zip(shell, core, strict=True):
            loss = step(model, optimizer, x, y)
    print(f"final loss {float(loss):.4f}")


if __name__ == "__main__":
    main("--fixed" in sys.argv)

"""training.py [ROUNDS]: a step that compiles twice, an eager scan, and a program with a host callback."""

import sys

import jax
import jax.numpy as jnp
import numpy as np

TABLE = np.linspace(0, 1, 8, dtype=np.float32)


@jax.jit
def mix(h):
    return jnp.tanh(h * TABLE)


@jax.jit
def step(h, xs):
    for x in xs:
        h = mix(h) + x  # here
    return h


if __name__ == "__main__":
    with open("runs", "a") as runs:
        runs.write("x")
    for rounds in (int(sys.argv[1]) if sys.argv[1:] else 30, 2):
        step(np.full(8, 31337.25, np.float32), np.ones((rounds, 8), np.float32))
    jax.lax.scan(lambda carry, x: (jnp.sin(carry) + x, None), 0.0, np.ones(3, np.float32))
    jax.jit(lambda x: jax.debug.print("{}", x))(1.0)

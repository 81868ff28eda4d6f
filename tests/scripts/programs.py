"""Programs with one known fault each. A comment names the finding that belongs to its line."""

import time

import jax
import jax.numpy as jnp
import numpy as np

x = np.linspace(0, 1, 16, dtype=np.float32)


def loop(fixed: bool = False):
    def advance(state, value):
        mixed = jnp.tanh(jnp.outer(state, state) @ state + value)
        return mixed / jnp.sum(mixed), None

    def unrolled(state, values):
        for value in values:  # unrolled-loop
            state, _ = advance(state, value)
        return state

    return (lambda state, values: jax.lax.scan(advance, state, values)[0]) if fixed else unrolled, (x, np.ones(80))


def solver(fixed: bool = False):
    def field(y):
        parts = [jnp.sin(y[i - 1]) * y[i] / (1 + y[i]) for i in range(len(y))]  # unrolled-loop
        return jnp.stack(parts)

    def step(y, _):
        return y + (jnp.sin(jnp.roll(y, 1)) * y / (1 + y) if fixed else field(y)), None

    return jax.grad(lambda y: jax.lax.scan(step, y, length=5)[0].sum()), (np.ones(48, np.float32),)


def constant(fixed: bool = False):
    table = np.random.default_rng(0).random((1500, 16), np.float32)

    def search(query, table):
        ranked = jnp.sort(table, axis=1)  # folded-constant
        return jnp.min(ranked @ query)

    return (search, (x, table)) if fixed else (lambda query: search(query, table), (x,))


def leaves(fixed: bool = False):
    def update(tree):
        return jax.tree.map(lambda w: w - jnp.tanh(w) / jnp.linalg.norm(w), tree)  # many-leaves

    return update, (np.ones((70, 4), np.float32) if fixed else [np.ones(i + 2, np.float32) for i in range(70)],)


def updates(fixed: bool = False):
    def fill(grid):
        if fixed:
            return grid.at[1:].set(jnp.sin(grid[:-1]))
        for i in range(1, len(grid)):
            grid = grid.at[i].set(jnp.sin(grid[i - 1]))  # indexed-updates
        return grid

    return fill, (np.ones((60, 8), np.float32),)


def derivatives(fixed: bool = False):
    def curve(t):
        return jnp.sum(jnp.tanh(x * jnp.sin(t)) / (1 + t**2))

    for _ in range(1 if fixed else 5):
        curve = jax.grad(curve)

    def evaluate(t):
        return curve(t)  # nested-derivatives

    return evaluate, (np.float32(0.3),)


def kernel(fixed: bool = False):
    def draw(key):
        return jax.random.uniform(key, (864,) if fixed else (3, 3, 8, 12))  # dominant-kernel

    return draw, (jax.random.key(0),)


def python(fixed: bool = False):
    def scale(x):
        time.sleep(0 if fixed else 1)  # tracing-python
        return 2 * x

    return scale, (x,)


def imports(fixed: bool = False):
    def scale(x):
        if not fixed:
            import slow_to_import  # noqa: F401  # tracing-imports
        return 2 * x

    return scale, (x,)


def execution(fixed: bool = False):
    def power(matrix):
        return jax.lax.fori_loop(0, 1 if fixed else 300, lambda _, m: m @ matrix, matrix)  # execution-dominates

    return power, (np.eye(16 if fixed else 700, dtype=np.float32),)

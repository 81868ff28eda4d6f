"""The gradient of a maximum or a minimum finds its element, however XLA rounds the two sides of its comparison."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlat
from support.rolling import assert_same

X, W = (np.random.default_rng(seed).normal(size=(8, 4)).astype("f") for seed in (0, 1))


def summed(reduce, term):
    return lambda x: sum(reduce(term(x, i)).sum() for i in range(6))


def two_products(x, i):
    return x * W[0] + x * x * (0.1 * i + 0.1)


@pytest.mark.parametrize(
    "loss",
    [
        summed(lambda h: jnp.min(h, -1), two_products),
        summed(lambda h: jnp.min(h, -1), lambda x, i: x * x + W[i] * W[i + 1]),
        summed(lambda h: jnp.max(h, 0, keepdims=True), two_products),
        summed(jnp.max, two_products),
        summed(lambda h: jnp.max(h.reshape(2, 4, 4) * 1.1 + 0.3, (0, 2)), two_products),
        summed(lambda h: jnp.max(h, -1), lambda x, i: jnp.round(x) + 0 * x + i),
        summed(lambda h: jnp.max(h, -1), lambda x, i: jnp.log(x + i)),
    ],
    ids=["rows", "one-product", "columns", "all", "two-axes", "ties", "nans"],
)
def test_the_gradient_is_that_of_the_function_run_op_by_op(loss, caplog):
    assert_same(jax.jit(jax.grad(jaxlat.roll(loss)))(X), jax.grad(loss)(X))
    assert "leaves" not in caplog.text


def test_a_comparison_along_another_axis_is_left_as_it_is():
    def crossed(x):
        return sum((h == jnp.max(h, 1)[None]) * 1.0 for h in (x[:4] + i for i in range(6)))

    assert_same(jax.jit(jaxlat.roll(crossed))(X), crossed(X))

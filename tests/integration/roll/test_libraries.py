"""`roll` with NNX, Linen and Equinox."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen

import jaxlat
from support.flax_nnx import nnx

X = jnp.linspace(-1, 1, 12).reshape(4, 3)


class Layer(nnx.Module):
    def __init__(self, rngs):
        self.linear, self.norm = nnx.Linear(3, 3, rngs=rngs), nnx.BatchNorm(3, rngs=rngs)
        self.drop = nnx.Dropout(0.3, rngs=rngs)

    def __call__(self, x):
        return x + self.drop(nnx.relu(self.norm(self.linear(x))))


class Tower(nnx.Module):
    def __init__(self):
        rngs = nnx.Rngs(0)
        self.layers = nnx.List([Layer(rngs) for _ in range(5)])

    def __call__(self, x):
        for layer in self.layers:
            x = layer(x)
        return jnp.mean(x**2)


def assert_close(found, wanted):
    def plain(tree):
        return [jax.random.key_data(x) if x.dtype.name.startswith("key") else x for x in jax.tree.leaves(tree)]

    for one, other in zip(plain(found), plain(wanted), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("how", ["argument", "module", "method"])
def test_nnx_gradients_statistics_and_random_streams(how, caplog):
    def results(wrap):
        def loss(model):
            if how == "argument":
                return wrap(lambda model, x: model(x))(model, X)
            return wrap(model if how == "module" else model.__call__)(X)

        model, step = Tower(), nnx.jit(nnx.value_and_grad(loss))
        products[wrap is jaxlat.roll] = step.lower(model).as_text().count("dot_general")
        return step(model), step(model), nnx.state(model)

    products = {}
    assert_close(results(jaxlat.roll), results(lambda f: f))
    assert products[True] < products[False] and not caplog.messages


def test_an_nnx_object_may_be_added_to():
    def adding(model, x):
        model.seen = nnx.Variable(x)
        return model(x)

    first, second = Tower(), Tower()
    assert_close(nnx.jit(jaxlat.roll(adding))(first, X), nnx.jit(adding)(second, X))
    assert_close(nnx.state(first), nnx.state(second))


def test_linen(rolling):
    class Stack(linen.Module):
        @linen.compact
        def __call__(self, x):
            for _ in range(6):
                x = linen.BatchNorm(use_running_average=False)(linen.Dense(3)(x))
                x = linen.Dropout(0.2, deterministic=False)(linen.gelu(x))
            return jnp.mean(x**3)

    def loss(variables):
        return Stack().apply(variables, X, mutable="batch_stats", rngs={"dropout": jax.random.key(1)})

    case = rolling(loss, jax.jit(Stack().init)(jax.random.key(0), X))
    assert case.scans == 1 and case.agrees(lambda f: jax.value_and_grad(f, has_aux=True))


def test_equinox():
    def loss(model, x):
        return jnp.mean(jax.vmap(model)(x) ** 2)

    model = eqx.nn.MLP(3, 3, 4, depth=10, activation=jax.nn.softplus, key=jax.random.key(0))
    plain, rolled = (eqx.filter_jit(eqx.filter_value_and_grad(f)) for f in (loss, jaxlat.roll(loss)))
    assert_close(rolled(model, X), plain(model, X))
    assert "while" in rolled.lower(model, X).as_text()

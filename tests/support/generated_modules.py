"""Seeded JAX programs with loops, branches and calls, in which a user's names and numbers are planted."""

import random

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxlat.analysis.stablehlo import reading
from jaxlat.jax_compat import modules

SCALE, OFFSET, EXACT = 0.731942, 918273645, 1234567.0
TABLE = np.array([5.40625, 6.78125, 7.84375, 8.96875, 4.21875, 3.53125], np.float32)
LONG_TABLE = np.arange(300, dtype=np.int32) + 0x5A5A0000
PLANTED = (
    *("acme", "generated_modules", "loc("),
    *("7.3194", "0.73194", str(OFFSET), "1234567", "1.23456", "4996B438"),
    *("5.40625", "6.78125", "5A5A", "1515847680"),
)
"""MLIR prints some numbers in hexadecimal, so those forms are here too."""


@jax.jit
def acme_shared(x):
    return jnp.tanh(x * SCALE) + TABLE


def acme_callback(x):
    return x


def _lookup(x):
    return x + jnp.asarray(LONG_TABLE)[x[:, 0].astype(jnp.int32)][:, None]


def _scoped(x):
    with jax.named_scope("acme_scope"):
        return jnp.where(x > EXACT, x, (x.astype(jnp.int32) ^ OFFSET).astype(x.dtype))


def _printed(x):
    jax.debug.print("acme says {}", x)
    return x * 2


_STEPS = (
    acme_shared,
    _lookup,
    _scoped,
    _printed,
    jnp.sin,
    lambda x: x * SCALE + EXACT,
    lambda x: x - x.sum(0),
    lambda x: x @ (x.T @ x),
    lambda x: jnp.cumsum(x, 0),
    lambda x: jnp.sort(x, 1),
    lambda x: jnp.concatenate([x[4:], x[:4]]),
    lambda x: jnp.pad(x[1:], ((1, 0), (0, 0))),
    lambda x: x.reshape(-1)[::-1].reshape(x.shape),
    lambda x: x.at[jnp.argmax(x, 0)].add(SCALE),
    lambda x: lax.dynamic_update_slice(x, lax.dynamic_slice(x, (x.argmin(), 0), (3, 6)) * 3, (0, 0)),
    lambda x: x + jax.random.uniform(jax.random.key(OFFSET), x.shape),
    lambda x: (x * (SCALE + 1j)).real,
    lambda x: x.astype(jnp.bfloat16).astype(x.dtype) + jnp.linalg.cholesky(x.T @ x)[0],
    lambda x: lax.conv(x[None, :, :, None], jnp.ones((8, 8, 3, 1)), (1, 1), "SAME")[0, :, :, 0],
    lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (2, 1), (1, 1), "SAME"),
    lambda x: jax.pure_callback(acme_callback, jax.ShapeDtypeStruct(x.shape, x.dtype), x),
)


def _chain(rng, depth):
    steps = [_step(rng, depth) for _ in range(rng.randint(2, 4))]

    def acme_chain(x):
        for step in steps:
            x = step(x)
        return x

    return acme_chain


def _step(rng, depth):
    if depth == 0 or rng.random() < 0.55:
        return rng.choice(_STEPS)
    one, other = _chain(rng, depth - 1), _chain(rng, depth - 1)
    return rng.choice(
        [
            jax.jit(one),
            lambda x: lax.cond(x[0, 0] > SCALE, one, lambda y: other(y) + x, x),
            lambda x: lax.switch(x.argmax(), [one, other, jnp.cos], x),
            lambda x: lax.while_loop(lambda c: c[0].sum() < EXACT, lambda c: (one(c[1]), c[0] + x), (x, x))[0],
            lambda x: lax.scan(lambda c, row: (one(c + row), c.sum()), x, x)[0],
            lambda x: jax.grad(lambda y: lax.scan(lambda c, row: (acme_shared(c * row), None), y, y)[0].sum())(one(x)),
        ]
    )


def generic_text(function, *args, **options):
    return modules.generic_text(jax.jit(function, **options).lower(*args).compiler_ir("stablehlo"), 10**6)


def program_of(function, *args, **options):
    return reading.read(generic_text(function, *args, **options))


def generated(seed):
    chain = _chain(random.Random(seed), depth=2)

    def acme_model(acme_inputs):
        return {"acme_loss": chain(acme_inputs["acme_key"])}

    return acme_model, ({"acme_key": np.ones((8, 6), np.float32)},)


def generated_text(seed):
    function, args = generated(seed)
    return generic_text(function, *args)


def reprinted(text):
    """Returns a module in MLIR's usual form. Parsing verifies it, and raises if it is not valid."""
    return str(modules.parse(text.encode(), is_portable=False))


def leaks(text):
    return [planted for planted in PLANTED if planted.lower() in text.lower()]

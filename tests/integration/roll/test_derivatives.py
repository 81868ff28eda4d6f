"""Derivatives that a loop would change if it were rolled before they were taken."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

BATCHES = [np.float32([0.4, -0.1, 0.2]) * (k - 3.5) for k in range(8)]
START = jnp.array([0.2, 0.9])


def finite(case, transform):
    results = jax.tree.leaves(jax.jit(transform(case.rolled))(*case.args))
    return case.agrees(transform) and all(np.isfinite(result).all() for result in results)


def summed(activation):
    return lambda w, batches: jnp.stack([jnp.sum(activation(w, batch) ** 2) for batch in batches]).sum()


def test_a_clipped_gradient_is_clipped_once_for_each_round(rolling):
    clipped = jax.custom_vjp(lambda w: w)
    clipped.defvjp(lambda w: (w, None), lambda _, g: (jnp.clip(g, -0.01, 0.01),))
    case = rolling(summed(lambda w, batch: clipped(w) * batch), jnp.float32(3), BATCHES)
    assert jax.jit(jax.grad(case.rolled))(*case.args) == pytest.approx(0.08) and case.shrinks(jax.grad)


def test_a_steep_output_that_nothing_reads(rolling):
    step = jax.jit(lambda total, size, left: (total + size.sum(), jnp.sqrt(size * left)))

    def loss(size):
        total = 0.0
        for left in range(9, -1, -1):
            total, size = step(total, size, left)
        return total

    assert finite(rolling(loss, START), jax.grad)


def test_a_steep_output_that_is_read_from_the_last_round_alone(rolling):
    step = jax.jit(lambda v, push: (0.8 * v + jnp.cos(push), jnp.linalg.norm(v)))

    def loss(push):
        v = 0 * push
        for _ in range(10):
            v, speed = step(v, push)
        return v.sum() * speed

    assert finite(rolling(loss, START), jax.grad)


def linearized(function):
    return lambda rate, depth: jax.linearize(lambda rate: function(rate, depth), rate)[1](jnp.float32(1))


@pytest.mark.parametrize("transform", [linearized, lambda f: jax.grad(jax.grad(f)), lambda f: jax.jacfwd(jax.jit(f))])
def test_a_first_state_at_an_infinite_slope(rolling, transform):
    def draining(rate, depth):
        for _ in range(14):
            depth += rate - 0.2 * jnp.sqrt(depth)
        return depth

    assert finite(rolling(draining, jnp.float32(0.7), jnp.float32(0)), transform)


def test_a_rule_reads_its_setting_as_it_was_in_its_round(rolling):
    setting = {}
    rounded = jax.custom_jvp(lambda x: jnp.round(x))
    rounded.defjvp(lambda xs, ts: (rounded(xs[0]), setting["slope"] * ts[0]))

    def loss(x):
        for setting["slope"] in (0.5, 2.0, 3.0, 0.25, 1.5, 1.1):
            x = rounded(x) + 0.3
        return x

    assert rolling(loss, jnp.float32(0.8)).agrees(jax.grad)


def test_a_gradient_keeps_its_weak_type(rolling):
    def loss(gain):
        x = 0.4
        for factor in (0.9, 0.8, gain, 0.7, 1.3, 1.1, 0.6):
            x = jnp.cos(x) * factor
        return x

    assert rolling(loss, 0.2).agrees(lambda f: lambda gain: jax.grad(f)(gain) * jnp.ones(2, jnp.bfloat16))


def test_a_backward_rule_that_calls_the_host(rolling):
    sine = jax.custom_vjp(jnp.sin)
    sine.defvjp(lambda x: (jnp.sin(x), x), lambda x, g: (g * jax.pure_callback(np.cos, x, x),))
    assert rolling(summed(lambda w, batch: sine(w * batch)), jnp.float32(3), BATCHES).agrees(jax.grad)


def test_a_forward_rule_that_branches(rolling):
    squash = jax.custom_jvp(jnp.tanh)
    squash.defjvp(lambda xs, ts: (squash(xs[0]), lax.cond(xs[0].sum() > 0, lambda t: t, lambda t: t / 4, ts[0])))
    assert rolling(summed(lambda w, batch: squash(w * batch)), jnp.float32(3), BATCHES).agrees(jax.grad)


def test_a_while_loop_in_layers_that_are_not_differentiated(rolling):
    def loss(head, frozen, x):
        for w in (*frozen, head):
            x = 2 * jnp.tanh(lax.while_loop(lambda x: jnp.abs(x).max() > 1, lambda x: x / 3, x) @ w)
        return x.sum()

    head, *frozen = (jnp.eye(2) + 0.1 * k for k in range(7))
    assert rolling(loss, head, frozen, 5 * START).agrees(jax.grad)

"""Seeded stacks of JAX's transformations. Each takes a function of one pytree, and gives another."""

import random

import jax
import jax.numpy as jnp

from support import loop_programs


def direction(given):
    """Only some of the inputs have a tangent, so that JAX knows the others to be zero."""
    return {name: jax.tree.map(jnp.cos, given[name]) for name in ("start", "xs")}


def of_some(function, given):
    return lambda some: function(given | some), {name: given[name] for name in ("start", "xs")}


def grad(function):
    def with_first_output_as_loss(given):
        first, *rest = jax.tree.leaves(function(given))
        return jnp.sin(first).sum(), rest

    return jax.grad(with_first_output_as_loss, has_aux=True)


def jvp(function):
    def pushed(given):
        partial, some = of_some(function, given)
        return jax.jvp(partial, (some,), (direction(given),))[::-1]

    return pushed


def linearize(function):
    def pushed(given):
        partial, some = of_some(function, given)
        outputs, linear = jax.linearize(partial, some)
        return linear(direction(given)), outputs

    return pushed


def vmap(function):
    def mapped(given):
        starts = jnp.stack([given["start"], given["start"][::-1]])
        return jax.vmap(lambda start: function(given | {"start": start}))(starts)

    return mapped


FORWARD = (jvp, linearize)
EVERY = (grad, grad, *FORWARD, vmap, jax.checkpoint, jax.jit)


def around(seed, wrap):
    """A generated program under up to three transformations, with `wrap` at some depth among them."""
    rng = random.Random(-seed)
    chosen = rng.choices(EVERY, k=rng.choice([1, 1, 2, 2, 3]))
    # JAX cannot take a forward derivative of a custom_vjp.
    function = loop_programs.program(seed, reverse_rules=not set(chosen) & set(FORWARD))
    chosen.insert(rng.choice([0, rng.randint(0, len(chosen))]), wrap)
    for transformation in chosen:
        function = transformation(function)
    return function

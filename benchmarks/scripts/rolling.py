"""Print the seconds to trace a program of about so many equations, and those that `roll` adds, from one trace."""

import random
import sys
import time

import jax
import jax.numpy as jnp

from jaxlat.rolling import roll


def filtering(xs, equations):
    mean, spread = xs[0], jnp.eye(4)
    for t in range(equations // 10):
        gain = spread @ xs[t] / (1 + mean @ mean)
        mean, spread = mean + gain, spread * 0.9 + t
    return mean, spread


def summing(xs, equations):
    return sum(xs[t] for t in range(equations // 3))


def nested(xs, equations):
    h, side = xs[0], int((equations / 5) ** 0.5)
    for i in range(side):
        h = jnp.cos(h)
        for j in range(side):
            h = jnp.sin(h * xs[i * side + j] + j)
    return h


def no_repeats(xs, equations):
    h, rng = xs[0], random.Random(0)
    for _ in range(equations):
        h = rng.choice((jnp.sin, jnp.cos, jnp.tanh, jnp.abs, jnp.negative, jnp.arctan))(h)
    return h


PROGRAMS = {"filter": filtering, "sum": summing, "nested": nested, "no-repeats": no_repeats}
roll.mark(jax.make_jaxpr(lambda xs: summing(xs, 30))(jnp.ones((10, 4))))
started = time.perf_counter()
traced = jax.make_jaxpr(lambda xs: PROGRAMS[sys.argv[1]](xs, int(sys.argv[2])))(jnp.ones((100_000, 4)))
traced_at = time.perf_counter()
roll.mark(traced)
print([traced_at - started, time.perf_counter() - traced_at])

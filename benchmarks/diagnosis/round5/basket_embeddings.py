"""Starting weights for a model of what shoppers put in their baskets."""

import math

import jax
import jax.numpy as jnp
import numpy as np

FIELDS = 22
SCALE = 0.05


def schema():
    levels = np.random.default_rng(11).integers(8, 400, FIELDS)
    return {f"field_{i}": (int(n), min(24, 4 + int(n) // 16)) for i, n in enumerate(levels)}


def draw(key, shape):
    return SCALE * jax.random.truncated_normal(key, -2.0, 2.0, shape)


def new_tables(key, shapes):
    keys = dict(zip(shapes, jax.random.split(key, len(shapes)), strict=True))
    return {name: draw(keys[name], shape) for name, shape in shapes.items()}


def carve_tables(key, shapes):
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    pieces = jnp.split(draw(key, (int(ends[-1]),)), ends[:-1])
    return {name: piece.reshape(shapes[name]) for name, piece in zip(shapes, pieces, strict=True)}


def build(fixed: bool = False):
    shapes = schema()
    features = int(np.sum([width for _, width in shapes.values()]))

    def initialise(key):
        table_key, head_key = jax.random.split(key)
        tables = (carve_tables if fixed else new_tables)(table_key, shapes)
        head = jax.random.normal(head_key, (features,)) / math.sqrt(features)
        return {"tables": tables, "head": head, "bias": jnp.zeros(())}

    return initialise, (jax.random.key(0),)

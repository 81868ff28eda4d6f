"""Particles drifting through a chain of tiny layers, each with one trainable length."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from jaxlat.models.weights import module_list, stacked

Rule = Callable[[jax.Array, jax.Array], jax.Array]


def advance(length: jax.Array, x: jax.Array) -> jax.Array:
    moved = x.at[0].add(length * x[1])
    return moved.at[2].add(length * x[3])


def with_custom_rule(length_gradient: bool) -> Rule:
    def forward(length: jax.Array, x: jax.Array) -> Any:
        return advance(length, x), (length, x)

    def backward(saved: Any, cotangent: jax.Array) -> Any:
        length, x = saved
        for_x = cotangent.at[1].add(length * cotangent[0])
        for_x = for_x.at[3].add(length * cotangent[2])
        if not length_gradient:
            return None, for_x
        return jnp.sum(cotangent[0] * x[1] + cotangent[2] * x[3]), for_x

    rule = jax.custom_vjp(advance)
    rule.defvjp(forward, backward)
    return rule


RULES: dict[str, Rule] = {
    "custom": with_custom_rule(True),
    "auto": advance,
    "inputs-only": with_custom_rule(False),
}


class Drift(nnx.Module):
    def __init__(self, rule: str) -> None:
        self.rule = rule
        self.length = nnx.Param(jax.device_put(np.ones((), np.float32)))

    def __call__(self, x: jax.Array) -> jax.Array:
        return RULES[self.rule](self.length[...], x)


class Beamline(nnx.Module):
    def __init__(self, layers: int, rule: str, collect: str, loop: str) -> None:
        self.collect = collect
        drifts = [Drift(rule) for _ in range(layers)]
        self.layers = stacked(drifts) if loop == "scan" else module_list(drifts)

    def __call__(self, x: jax.Array) -> jax.Array:
        if isinstance(self.layers, Drift):
            scan: Any = nnx.scan(lambda x, layer: (layer(x),) * 2, in_axes=(nnx.Carry, 0), out_axes=(nnx.Carry, 1))
            return jnp.asarray(scan(x, self.layers)[1])
        outputs: list[jax.Array] = []
        for layer in self.layers:
            x = layer(x)
            outputs.append(x)
        if self.collect == "stack":
            return jnp.stack(outputs, axis=1)
        joined = outputs[0][:, None]
        for output in outputs[1:]:
            joined = jnp.concatenate([joined, output[:, None]], axis=1)
        return joined


def loss(model: Beamline, x: jax.Array) -> jax.Array:
    return jnp.mean((model(x) - 1.0) ** 2)


def build(
    layers: int = 10,
    particles: int = 100,
    rule: str = "custom",
    collect: str = "stack",
    loop: str = "unrolled",
) -> dict[str, Any]:
    return {
        "fn": loss,
        "args": (Beamline(layers, rule, collect, loop), np.ones((7, particles), np.float32)),
        "optimizer": optax.adam(1e-3),
        "mode": "pullback",
        "batch": [1],
    }

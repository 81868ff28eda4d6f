"""Put a program's arguments where its executable wants them. Left to the call, that would count as execution."""

from __future__ import annotations

import dataclasses
from typing import Any

import jax
from jax import tree_util

from jaxlat.jax_compat import internals
from jaxlat.worker.program.program import Compiled


def placed(compiled: Compiled) -> Compiled:
    if jax.device_count() == 1 and jax.default_backend() == "cpu":
        return compiled
    program = compiled.program
    given = internals.arguments_reaching(
        compiled.stage, lambda stage: dataclasses.replace(compiled, stage=stage).bind(program.first_call)()
    )
    shardings = tree_util.tree_leaves(compiled.executable.input_shardings, lambda sharding: sharding is None)
    if len(given) != len(shardings):
        return compiled
    wanted: dict[int, list[Any]] = {}
    for leaf, sharding in zip(given, shardings, strict=True):
        if isinstance(leaf, jax.Array) and sharding is not None:
            wanted.setdefault(id(leaf), []).append(sharding)

    def place(leaf: Any) -> Any:
        shardings = wanted.get(id(leaf), [])
        # One array that is passed twice, for two shardings, must stay free to move.
        agreed = shardings and all(shardings[0].is_equivalent_to(other, leaf.ndim) for other in shardings)
        if not agreed or leaf.sharding.is_equivalent_to(shardings[0], leaf.ndim):
            return leaf
        return jax.device_put(leaf, shardings[0])

    program = dataclasses.replace(program, leaves=list(map(place, program.leaves)))
    program.first_call.wait()
    return dataclasses.replace(compiled, program=program)

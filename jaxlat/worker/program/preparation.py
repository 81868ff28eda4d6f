"""From a function and its arguments to a program that is ready for the clock."""

from __future__ import annotations

import dataclasses
import gc
from collections import Counter
from typing import Any

import jax
import numpy as np

from jaxlat.protocol.facts import Prepared
from jaxlat.worker.process.channel import Channel
from jaxlat.worker.program import data_parallel
from jaxlat.worker.program.arguments import Arguments, size, without_keys
from jaxlat.worker.program.modes import Subject
from jaxlat.worker.program.program import Program
from jaxlat.worker.sources.contract import Built


def prepare(built: Built, execute: bool, channel: Channel, split_batch: bool = False) -> Program:
    subject = Subject(data_parallel.filled(built, channel) if split_batch else built)
    arguments = subject.arguments
    if split_batch:
        data_parallel.spread(arguments, built.batch or ())
    execute = execute and not arguments.abstract
    batch = _batch(arguments, built.batch)
    for index, leaf in enumerate(arguments.leaves):
        if isinstance(leaf, np.ndarray):
            arguments.leaves[index] = jax.device_put(leaf)
    program = dataclasses.replace(
        subject.program(execute),
        execute=execute,
        batch=tuple(np.asarray(without_keys(leaf)) for leaf in batch),
        batch_shardings=tuple(map(_sharding_over_several, batch)) if jax.device_count() > 1 else None,
    )
    program.first_call.wait()
    channel.send(
        Prepared(
            abstract=arguments.abstract,
            parameters=sum(size(arguments.leaves[index]) for index in arguments.trainable),
            argument_leaves=len(arguments.leaves),
            leaves_by_argument={str(key): count for key, count in Counter(arguments.owners).most_common(3)},
        )
    )
    return program


def forget_set_up() -> None:
    """It has warmed the trace caches of jax.numpy's own jitted functions, and left garbage."""
    jax.clear_caches()
    gc.collect()


def _sharding_over_several(leaf: Any) -> Any:
    sharding = getattr(leaf, "sharding", None)
    return sharding if sharding is not None and len(sharding.device_set) > 1 else None


def _batch(arguments: Arguments, declared: tuple[int, ...] | None) -> list[Any]:
    """The declared batch, or else the NumPy arguments, which plain JAX would send on every call."""
    if declared is None:
        return [leaf for leaf in arguments.leaves if isinstance(leaf, np.ndarray)]
    return [
        leaf
        for leaf, owner in zip(arguments.leaves, arguments.owners, strict=True)
        if owner in declared and isinstance(leaf, (np.ndarray, jax.Array))
    ]

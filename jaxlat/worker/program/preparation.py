"""From a function and its arguments to a program that is ready for the clock."""

from __future__ import annotations

import dataclasses
import gc
from collections import Counter
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxlat.protocol.records import Counts, Evidence
from jaxlat.worker.process.channel import Channel
from jaxlat.worker.program.arguments import Arguments, size, without_keys
from jaxlat.worker.program.contract import Built
from jaxlat.worker.program.modes import Subject
from jaxlat.worker.program.program import Program


def prepare(built: Built, execute: bool, channel: Channel, split_batch: bool = False) -> Program:
    subject = Subject(_filled(built, channel) if split_batch else built)
    arguments = subject.arguments
    if split_batch:
        _spread(arguments, built.batch or ())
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
    parameters = sum(size(arguments.leaves[index]) for index in arguments.trainable)
    leaves = {str(key): count for key, count in Counter(arguments.owners).most_common(3)}
    channel.send(Counts(parameters=parameters, argument_leaves=len(arguments.leaves)))
    channel.send(Evidence(abstract=arguments.abstract, leaves_by_argument=leaves))
    return program


def forget_set_up() -> None:
    """Clears what setting up has left behind: the trace caches of jax.numpy's own jitted functions, and garbage."""
    jax.clear_caches()
    gc.collect()


def _sharding_over_several(leaf: Any) -> Any:
    sharding = getattr(leaf, "sharding", None)
    return sharding if sharding is not None and len(sharding.device_set) > 1 else None


def _batch(arguments: Arguments, declared: tuple[int, ...] | None) -> list[Any]:
    """Returns the declared batch, or else the NumPy arguments, which plain JAX would send on every call."""
    if declared is None:
        return [leaf for leaf in arguments.leaves if isinstance(leaf, np.ndarray)]
    return [
        leaf
        for leaf, owner in zip(arguments.leaves, arguments.owners, strict=True)
        if owner in declared and isinstance(leaf, (np.ndarray, jax.Array))
    ]


def _filled(built: Built, channel: Channel) -> Built:
    """Fills up a batch that does not divide among the devices, by repeating its first rows."""
    args, count = list(built.args), jax.device_count()
    for position in built.batch or ():
        batch = np.asarray(args[position])
        if missing := -len(batch) % count:
            args[position] = np.resize(batch, (len(batch) + missing, *batch.shape[1:]))
            channel.send(Evidence(filled_batch=len(batch) + missing))
    return dataclasses.replace(built, args=tuple(args))


def _spread(arguments: Arguments, batch: tuple[int, ...]) -> None:
    """Splits a built-in workload's batch over all devices, and gives each a copy of the rest."""
    mesh = Mesh(np.array(jax.devices()), ("data",))
    for index, owner in enumerate(arguments.owners):
        spec = PartitionSpec("data") if owner in batch else PartitionSpec()
        arguments.leaves[index] = jax.device_put(arguments.leaves[index], NamedSharding(mesh, spec))

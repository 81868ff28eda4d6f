"""Split a built-in workload's batch over all devices, and give each a copy of its models."""

from __future__ import annotations

import dataclasses

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxlat.protocol.facts import BatchFilled
from jaxlat.worker.process.channel import Channel
from jaxlat.worker.program.arguments import Arguments
from jaxlat.worker.sources.contract import Built


def filled(built: Built, channel: Channel) -> Built:
    """A batch that does not divide repeats its first rows until it does."""
    args, count = list(built.args), jax.device_count()
    for position in built.batch or ():
        batch = np.asarray(args[position])
        if missing := -len(batch) % count:
            args[position] = np.resize(batch, (len(batch) + missing, *batch.shape[1:]))
            channel.send(BatchFilled(len(batch) + missing))
    return dataclasses.replace(built, args=tuple(args))


def spread(arguments: Arguments, batch: tuple[int, ...]) -> None:
    mesh = Mesh(np.array(jax.devices()), ("data",))
    for index, owner in enumerate(arguments.owners):
        spec = PartitionSpec("data") if owner in batch else PartitionSpec()
        arguments.leaves[index] = jax.device_put(arguments.leaves[index], NamedSharding(mesh, spec))

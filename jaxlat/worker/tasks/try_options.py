"""Compile a trivial program under each of some compiler options."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from jaxlat.protocol.facts import OptionsTried
from jaxlat.protocol.jobs import Job, TryOptions
from jaxlat.worker import sources
from jaxlat.worker.process.channel import Channel

if TYPE_CHECKING:
    from jaxlat.worker.program.stages import Stages


def run(task: TryOptions, job: Job, channel: Channel) -> None:
    use = functools.partial(measure, task)
    sources.serve(job, channel, use, use)


def measure(task: TryOptions, _: object, stages: Stages) -> None:
    from jaxlat.worker.compat.retargeting import lowering_for

    candidates = task.by_platform.get("gpu" if stages.cards else stages.device.platform, ())
    with lowering_for(stages.cards):
        accepted = tuple(filter(_compiles, candidates))
    stages.channel.send(OptionsTried(accepted, tuple(options for options in candidates if options not in accepted)))


def _compiles(options: Any) -> bool:
    import jax

    try:
        jax.jit(lambda x: x + x).lower(1.0).compile(options)
    except Exception:
        return False
    return True

"""Compile a trivial program under each of some compiler options."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from jaxlat.protocol.facts import OptionsTried
from jaxlat.protocol.jobs import EFFORT_OPTIONS, CompilerOptions, Job, TryOptions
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
        forms = [next(filter(_compiles, (options, _numbered(options))), None) for options in candidates]
    refused = (options for options, form in zip(candidates, forms, strict=True) if form is None)
    stages.channel.send(OptionsTried(tuple(filter(None, forms)), tuple(refused)))


def _numbered(options: CompilerOptions) -> CompilerOptions:
    """Older releases take an effort level only by its number in XLA's enum."""
    levels = {"O0": 9, "O1": 19, "O2": 29, "O3": 39}
    return {name: levels.get(str(value), value) if name in EFFORT_OPTIONS else value for name, value in options.items()}


def _compiles(options: Any) -> bool:
    import jax

    try:
        jax.jit(lambda x: x + x).lower(1.0).compile(options)
    except Exception:
        return False
    return True

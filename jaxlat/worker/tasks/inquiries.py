"""The tasks that time nothing: list a builder's parameters, identify its program, and try compiler options."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from jaxlat.protocol.events import OptionsTried
from jaxlat.protocol.jobs import EFFORT_OPTIONS, Builder, CompilerOptions, Job, TryOptions
from jaxlat.worker import sources
from jaxlat.worker.process.channel import Channel
from jaxlat.worker.sources import builder, parameters
from jaxlat.worker.sources.backend import Backend

if TYPE_CHECKING:
    from jaxlat.worker.program.program import Program
    from jaxlat.worker.program.replay import SavedProgram
    from jaxlat.worker.program.stages import Stages


def identify(job: Job, channel: Channel) -> None:
    sources.serve(job, channel, _lower, _load)


def _lower(program: Program, stages: Stages) -> None:
    from jaxlat.worker.program import inspection

    if digest := inspection.digest(stages.lower(stages.trace(program))):
        stages.channel.send(digest)


def _load(programs: list[SavedProgram], stages: Stages) -> None:
    from jaxlat.worker.program import inspection

    stages.channel.send(inspection.digest_of_module(programs[0].load()))


def describe(job: Job, channel: Channel) -> None:
    function = builder.load(job.source, Backend(job, channel)) if isinstance(job.source, Builder) else lambda: None
    channel.send(parameters.describe(function))


def try_options(task: TryOptions, job: Job, channel: Channel) -> None:
    use = functools.partial(_try_each, task)
    sources.serve(job, channel, use, use)


def _try_each(task: TryOptions, _: object, stages: Stages) -> None:
    from jaxlat.jax_compat.retargeting import lowering_for

    candidates = task.by_platform.get("gpu" if stages.cards else stages.device.platform, ())
    with lowering_for(stages.cards):
        # Each candidate in the first form that this release takes, or None if it takes neither.
        forms = [next(filter(_compiles, (options, _numbered(options))), None) for options in candidates]
    refused = (options for options, form in zip(candidates, forms, strict=True) if form is None)
    stages.channel.send(OptionsTried(tuple(filter(None, forms)), tuple(refused)))


def _numbered(options: CompilerOptions) -> CompilerOptions:
    """Replaces an effort level by its number in XLA's enum, which is all that older releases take."""
    levels = {"O0": 9, "O1": 19, "O2": 29, "O3": 39}
    return {name: levels.get(str(value), value) if name in EFFORT_OPTIONS else value for name, value in options.items()}


def _compiles(options: Any) -> bool:
    import jax

    try:
        jax.jit(lambda x: x + x).lower(1.0).compile(options)
    except Exception:
        return False
    return True

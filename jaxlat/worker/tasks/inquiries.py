"""The tasks that time nothing: list a builder's parameters, identify or save its program, and try compiler options."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jaxlat.protocol.events import OptionsTried
from jaxlat.protocol.jobs import EFFORT_OPTIONS, Builder, CompilerOptions, Job, SaveModule, TryOptions
from jaxlat.worker import sources
from jaxlat.worker.process.channel import Channel
from jaxlat.worker.program.lowered import Lowered
from jaxlat.worker.sources import builder, parameters
from jaxlat.worker.sources.backend import Backend

if TYPE_CHECKING:
    from jaxlat.worker.program.program import Program
    from jaxlat.worker.program.stages import Stages


def identify(job: Job, channel: Channel) -> None:
    sources.serve(job, channel, _send_digest)


def _send_digest(program: Program | Lowered, stages: Stages) -> None:
    from jaxlat.worker.program import inspection

    if digest := inspection.digest(_lowered(program, stages)):
        stages.channel.send(digest)


def save_module(task: SaveModule, job: Job, channel: Channel) -> None:
    def save(program: Program | Lowered, stages: Stages) -> None:
        from jaxlat.worker.program import lowered_files

        lowered_files.save_as_text(task.path, _lowered(program, stages), stages)

    sources.serve(job, channel, save)


def _lowered(program: Program | Lowered, stages: Stages) -> Lowered:
    return program if isinstance(program, Lowered) else stages.lower(stages.trace(program))


def describe(job: Job, channel: Channel) -> None:
    function = builder.load(job.source, Backend(job, channel)) if isinstance(job.source, Builder) else lambda: None
    channel.send(parameters.describe(function))


def try_options(task: TryOptions, job: Job, channel: Channel) -> None:
    has_tried = False

    def try_once(_: object, stages: Stages) -> None:
        """The options belong to the backend, so they are the same for all of a capture's programs."""
        nonlocal has_tried
        if not has_tried:
            has_tried = True
            _try_each(task, stages)

    sources.serve(job, channel, try_once)


def _try_each(task: TryOptions, stages: Stages) -> None:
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

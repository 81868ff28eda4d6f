"""Time each stage once, cold."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlat.protocol.events import TimingOver
from jaxlat.protocol.facts import CacheHits, Fact, Prepared, Replay, Replayed
from jaxlat.protocol.jobs import Job, TakeSample
from jaxlat.protocol.saved import JAXPR
from jaxlat.worker import sources
from jaxlat.worker.errors import CannotReplay
from jaxlat.worker.process import imports
from jaxlat.worker.process.channel import Channel

if TYPE_CHECKING:
    from jaxlat.worker.program.program import Compiled, Lowered, Program, Traced
    from jaxlat.worker.program.replay import SavedProgram
    from jaxlat.worker.program.stages import Stages

_UNTIL_EXIT: list[object] = []
"""Taking a large program apart takes longer than ending its process."""


def run(task: TakeSample, job: Job, channel: Channel) -> None:
    sources.serve(job, channel, functools.partial(measure, task), functools.partial(replay, task))
    if job.trees is not None and task.count:
        channel.send(imports.module_files())


def measure(task: TakeSample, program: Program, stages: Stages) -> None:
    from jaxlat.worker.program import inspection

    traced, lowered, is_known = _stage(task, program, stages)
    if is_known:
        stages.channel.send(TimingOver())
        return
    compiled = stages.compile(lowered)
    _UNTIL_EXIT[:] = traced, lowered, compiled
    _dump(task, stages, "optimized.hlo", compiled.text)
    if not program.execute:
        _finish_timing(program, stages)
    if task.count:  # Before a run, which may never finish.
        _inspect(stages, lambda: inspection.of_compiled(compiled))
    if program.execute:
        _execute(task, compiled, stages)
        _finish_timing(program, stages)


def _stage(task: TakeSample, program: Program, stages: Stages) -> tuple[Traced, Lowered, bool]:
    """Trace and lower. The last value says whether the rest is `task.known_work`."""
    from jaxlat.worker.program import inspection, keeping, work_digest

    traced = stages.trace(program)
    if task.count:
        _inspect(stages, lambda: inspection.of_traced(traced))
    _dump(task, stages, "jaxpr.txt", lambda: str(traced.jaxpr))
    lowered = stages.lower(traced)
    digest = functools.cache(lambda: inspection.digest(lowered))
    if task.count:
        _inspect(stages, lambda: filter(None, [digest(), *inspection.mesh_of(lowered)]))
    _dump(task, stages, "stablehlo.mlir", lowered.text)
    if task.keep is not None:
        with stages.channel.phase("inspect"):
            keeping.keep(task.keep, traced, lowered, stages, task.check is not None and task.check.across_rewrites)
    if not task.identify or (module := digest()) is None:
        return traced, lowered, False
    with stages.channel.phase("inspect"):
        work = work_digest.of(traced, lowered, module, stages.xla)
    if work is not None:
        stages.channel.send(work)
    return traced, lowered, work is not None and work.sha256 == task.known_work


def _finish_timing(program: Program, stages: Stages) -> None:
    stages.transfer(program)
    stages.channel.send(TimingOver())


def _execute(task: TakeSample, compiled: Compiled, stages: Stages) -> None:
    from jaxlat.worker.program import inspection, matching
    from jaxlat.worker.program.stages import ready_to_run

    _inspect(stages, functools.partial(inspection.of_outputs, compiled.program, stages.first_run(compiled)))
    stages.steady_runs(lambda: ready_to_run(compiled), task.runs)
    if (check := task.check) is not None:
        _inspect(stages, lambda: [matching.compare(check, compiled)])


def replay(task: TakeSample, programs: list[SavedProgram], stages: Stages) -> None:
    """Of several programs the phases add up, and one that cannot be replayed does not stop the others."""
    done = []
    for program in programs:
        try:
            done.append(_replay(task, program, stages, alone=len(programs) == 1))
        except CannotReplay as reason:
            done.append(Replay(program.stem, refusal=str(reason)))
    if all(one.refusal for one in done):
        raise CannotReplay(done[0].refusal)
    stages.channel.send(TimingOver())
    stages.channel.send(CacheHits(stages.cache.hits))
    stages.channel.send(Replayed(tuple(done)))


def _replay(task: TakeSample, program: SavedProgram, stages: Stages, alone: bool) -> Replay:
    from jaxlat.worker import compat
    from jaxlat.worker.compat import modules
    from jaxlat.worker.program import inspection

    details, counting = program.details, task.count and alone
    if counting and details.counts:
        stages.channel.send(details.counts)
        stages.channel.send(Prepared(False, None, details.profile.inputs.leaves, details.leaves_by_argument))
    with stages.channel.phase("load"):
        module = program.load()
    if counting:
        _inspect(stages, lambda: [inspection.digest_of_module(module)])
        if (jaxpr := Path(program.path + JAXPR)).exists():
            _dump(task, stages, "jaxpr.txt", lambda: jaxpr.read_text("utf-8"))
        _dump(task, stages, "stablehlo.mlir", lambda: str(module))
    executable, run = program.compile(module, stages), None
    if counting:
        _dump(task, stages, "optimized.hlo", executable.text)
        flops, memory = compat.flops(executable.loaded), modules.memory_of(executable.loaded)
        _inspect(stages, lambda: inspection.of_executable(executable.text(), flops, memory))
    if executable.inputs is not None:
        outputs = stages.run_once(executable.ready_to_run())
        if program.has_own_inputs and len(outputs) == 1:
            _inspect(stages, lambda: inspection.of_loss(outputs[0][0]))
        run = stages.steady_runs(executable.ready_to_run, task.runs)
    return Replay(program.stem, executable.seconds, run)


def _dump(task: TakeSample, stages: Stages, name: str, text: Callable[[], str]) -> None:
    """Save a stage as soon as it is there: the next may never finish."""
    if task.count and task.dump is not None:
        with stages.channel.phase("dump"):
            partial = Path(task.dump, "partial")
            partial.write_text(text(), "utf-8", "backslashreplace")
            partial.rename(partial.with_name(name))


def _inspect(stages: Stages, find: Callable[[], Iterable[Fact]]) -> None:
    with stages.channel.phase("inspect"):
        for fact in find():
            stages.channel.send(fact)

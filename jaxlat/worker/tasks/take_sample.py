"""Time each stage once, cold."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlat.protocol.errors import CannotReplay
from jaxlat.protocol.events import CacheHits, Fact, Replayed, TimingOver
from jaxlat.protocol.jobs import Job, TakeSample
from jaxlat.protocol.records import Counts, Evidence, ProgramSample
from jaxlat.protocol.saved import JAXPR
from jaxlat.worker import sources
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
    """Traces and lowers. The last value says whether what is left to do is `task.known_work`."""
    from jaxlat.worker.program import inspection, lowered_files, work_digest

    traced = stages.trace(program)
    if task.count:
        _inspect(stages, lambda: inspection.of_traced(traced))
    _dump(task, stages, "jaxpr.txt", lambda: str(traced.jaxpr))
    lowered = stages.lower(traced)
    digest = functools.cache(lambda: inspection.digest(lowered))
    if task.count:
        _inspect(stages, lambda: filter(None, [digest(), *inspection.mesh_of(lowered)]))
    _dump(task, stages, "stablehlo.mlir", lowered.text)
    if task.save_lowered is not None:
        with stages.channel.phase("inspect"):
            lowered_files.try_to_save(
                task.save_lowered, traced, lowered, stages, task.check is not None and task.check.across_rewrites
            )
    if not task.identify or (module := digest()) is None:
        return traced, lowered, False
    with stages.channel.phase("inspect"):
        work = work_digest.digest_work(traced, lowered, module, stages.xla)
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
    """Replays saved programs. Their phases add up, and one that cannot be compiled does not stop the others."""
    done = {}
    for program in programs:
        try:
            done[program.stem] = _replay(task, program, stages, alone=len(programs) == 1)
        except CannotReplay as reason:
            done[program.stem] = ProgramSample(refusal=str(reason))
    if all(one.refusal for one in done.values()):
        raise CannotReplay(done[programs[0].stem].refusal)
    stages.channel.send(TimingOver())
    stages.channel.send(CacheHits(stages.cache.hits))
    stages.channel.send(Replayed(done))


def _replay(task: TakeSample, program: SavedProgram, stages: Stages, alone: bool) -> ProgramSample:
    from jaxlat.jax_compat import internals, modules
    from jaxlat.worker.program import inspection

    details, counting = program.details, task.count and alone
    if counting and details.counts:
        _inspect(stages, details.counts.figures)
        stages.channel.send(Counts(argument_leaves=details.profile.inputs.leaves))
        stages.channel.send(Evidence(leaves_by_argument=details.leaves_by_argument))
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
        flops = internals.flops(executable.loaded)
        memory = modules.memory_of(executable.loaded)
        _inspect(stages, lambda: inspection.of_executable(executable.text(), flops, memory))
    if executable.inputs is not None:
        outputs = stages.run_once(executable.ready_to_run())
        if program.has_own_inputs and len(outputs) == 1:
            _inspect(stages, lambda: inspection.of_loss(outputs[0][0]))
        run = stages.steady_runs(executable.ready_to_run, task.runs)
    return ProgramSample(executable.seconds, run)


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

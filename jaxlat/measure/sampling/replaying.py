"""Trace and lower a program once, and have later samples replay it under their own compiler settings."""

import dataclasses
import os

from jaxlat.measure.processes.outcome import Outcome
from jaxlat.measure.sampling.sampler import Policy, Take
from jaxlat.protocol.events import CacheHits, OutputsCompared, SteadyRuns
from jaxlat.protocol.jobs import LoweredFile, TakeSample
from jaxlat.protocol.records import Counts, Evidence, Figures, Memory, Result
from jaxlat.protocol.saved import AS_WRITTEN, Variant, Variants, variant_path
from jaxlat.schema.script_run import CapturedProgram
from jaxlat.targets.grid import PlannedPoint

_NOT_REPEATED = ("import", "backend", "warmup", "build", "prepare", "trace", "lower", "transfer")
_FACTS_OF_A_COMPILE = (CacheHits, SteadyRuns, OutputsCompared, Result)
_FIGURES_OF_A_COMPILE: dict[type[Figures], tuple[str, ...]] = {
    Counts: ("flops", "hlo_instructions", "kernels", "collectives"),
    Memory: ("arguments", "outputs", "temporaries", "needed", "peak_device"),
    Evidence: ("collectives", "devices_used"),
}


class Replaying(Policy):
    def __init__(self, original: PlannedPoint, stem_path: str, times_tracing: bool = False) -> None:
        """The files' names start with `stem_path`.

        If tracing is part of what is compared, only a point's first sample is a replay, and its others trace again.
        """
        self._original, self._stem_path, self._times_tracing = original, stem_path, times_tracing
        self._firsts: dict[str | None, Outcome] = {}
        """The first sample of each rewrite."""

    def lowered_file(self, point: PlannedPoint) -> LoweredFile | None:
        return LoweredFile(self._path(point)) if os.path.exists(self._path(point)) else None

    def sample(self, point: PlannedPoint, task: TakeSample, take: Take) -> Outcome:
        if task.check is not None and point.settings == self._original.settings:
            task = dataclasses.replace(task, check=dataclasses.replace(task.check, is_original=True))
        return self._sample(point, task, take)

    def _sample(self, point: PlannedPoint, task: TakeSample, take: Take) -> Outcome:
        rewrite = point.settings.rewrite
        if rewrite not in self._firsts:
            self._firsts[rewrite] = take(dataclasses.replace(task, save_lowered=self._path(point)))
            return self._firsts[rewrite]
        if (lowered := self.lowered_file(point)) is None or (self._times_tracing and not task.count):
            return take(task)
        replay = take(task, lowered)
        if replay.status not in ("error", "crashed"):
            return _completed(replay, self._firsts[rewrite])
        # It may have needed something that only the target's own code sets up.
        whole = take(task)
        if whole.status == "ok":
            os.remove(lowered.path)
        return whole

    def _path(self, point: PlannedPoint) -> str:
        return variant_path(self._stem_path, point.settings.rewrite)


class FromScript(Replaying):
    """Every sample replays what a script has traced, rewritten and lowered."""

    def __init__(self, original: PlannedPoint, stem_path: str, program: CapturedProgram, variants: Variants) -> None:
        super().__init__(original, stem_path)
        as_captured = Variant(program.trace_seconds, program.lower_seconds, Evidence())
        self._variants = {AS_WRITTEN: as_captured} | variants.by_rewrite
        self._refused = Variant(
            0.0, 0.0, Evidence(not_applicable=variants.refusal or "these rewrites cannot be combined")
        )

    def _sample(self, point: PlannedPoint, task: TakeSample, take: Take) -> Outcome:
        variant = self._variants.get(point.settings.rewrite or AS_WRITTEN, self._refused)
        if variant.evidence.not_applicable is not None:
            return Outcome(facts={Evidence: variant.evidence})
        outcome = take(task, self.lowered_file(point))
        outcome.wall |= {"trace": variant.trace, "lower": variant.lower}
        # The worker has counted the arguments of a stand-in, which are not the script's.
        outcome.facts[Counts] = dataclasses.replace(outcome.figures(Counts), parameters=None, argument_leaves=None)
        outcome.facts[Evidence] = dataclasses.replace(outcome.figures(Evidence), leaves_by_argument={})
        for figures in (variant.evidence, *(variant.counts.figures() if variant.counts else ())):
            outcome.absorb(figures)
        outcome.replayed = True
        return outcome


def _completed(replay: Outcome, original: Outcome) -> Outcome:
    """Fills in what a replay skips, such as the tracing and its counts, from the sample that lowered the program."""
    if replay.status == "skipped":
        return replay
    known = {kind: fact for kind, fact in original.facts.items() if kind not in _FACTS_OF_A_COMPILE}
    known |= {kind: fact for kind, fact in replay.facts.items() if kind in _FACTS_OF_A_COMPILE}
    for kind, names in _FIGURES_OF_A_COMPILE.items():
        own = {name: getattr(replay.figures(kind), name) for name in names}
        known[kind] = dataclasses.replace(original.figures(kind), **own)
    figures = {
        name: getattr(replay, name) | {k: v for k, v in getattr(original, name).items() if k in _NOT_REPEATED}
        for name in ("wall", "cpu", "peak_rss")
    }
    return dataclasses.replace(replay, facts=known, preload_seconds=original.preload_seconds, replayed=True, **figures)

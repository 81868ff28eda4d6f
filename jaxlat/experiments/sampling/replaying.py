"""Trace and lower a program once, and have later samples replay it under their own compiler settings."""

import dataclasses
import os
from collections.abc import Callable

from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling.policy import Policy, Take
from jaxlat.protocol import facts
from jaxlat.protocol.jobs import Kept, TakeSample
from jaxlat.protocol.saved import AS_WRITTEN, Variant, Variants, variant_path
from jaxlat.runner.executors.outcome import Outcome
from jaxlat.schema.script_run import CapturedProgram

_NOT_REPEATED = ("import", "backend", "warmup", "build", "prepare", "trace", "lower", "transfer")
_OF_THIS_COMPILE = (
    facts.CacheHits,
    facts.ExecutableCounts,
    facts.ExecutableBytes,
    facts.LossValue,
    facts.GradientValue,
    facts.SteadyRuns,
    facts.OutputsCompared,
)


class Replaying(Policy):
    def __init__(
        self, original: Planned, stem_path: str, wanted: Callable[[TakeSample], bool] = lambda _: True
    ) -> None:
        """The files' names start with `stem_path`. Only the samples that are `wanted` are replays."""
        self._original, self._stem_path, self._wanted = original, stem_path, wanted
        self._firsts: dict[str | None, Outcome] = {}
        """The first sample of each rewrite."""

    def kept(self, point: Planned) -> Kept | None:
        return Kept(self._path(point)) if os.path.exists(self._path(point)) else None

    def sample(self, point: Planned, task: TakeSample, take: Take) -> Outcome:
        if task.check is not None and point.settings == self._original.settings:
            task = dataclasses.replace(task, check=dataclasses.replace(task.check, is_original=True))
        return self._sample(point, task, take)

    def _sample(self, point: Planned, task: TakeSample, take: Take) -> Outcome:
        rewrite = point.settings.rewrite
        if rewrite not in self._firsts:
            self._firsts[rewrite] = take(dataclasses.replace(task, keep=self._path(point)))
            return self._firsts[rewrite]
        if (kept := self.kept(point)) is None or not self._wanted(task):
            return take(task)
        replay = take(task, kept)
        if replay.status not in ("error", "crashed"):
            return _completed(replay, self._firsts[rewrite])
        # It may have needed something that only the target's own code sets up.
        whole = take(task)
        if whole.status == "ok":
            os.remove(kept.path)
        return whole

    def _path(self, point: Planned) -> str:
        return variant_path(self._stem_path, point.settings.rewrite)


class FromScript(Replaying):
    """Every sample replays what a script has traced, rewritten and lowered."""

    def __init__(self, original: Planned, stem_path: str, program: CapturedProgram, variants: Variants) -> None:
        super().__init__(original, stem_path)
        as_captured = Variant(program.trace_seconds, program.lower_seconds, facts.Rewritten({}))
        self._variants = {AS_WRITTEN: as_captured} | variants.by_rewrite
        self._refused = Variant(0.0, 0.0, facts.Rewritten({}, variants.refusal or "these rewrites cannot be combined"))

    def _sample(self, point: Planned, task: TakeSample, take: Take) -> Outcome:
        variant = self._variants.get(point.settings.rewrite or AS_WRITTEN, self._refused)
        if variant.rewritten.refusal is not None:
            return Outcome(facts={facts.Rewritten: variant.rewritten})
        outcome = take(task, self.kept(point))
        for figures in (outcome.cpu, outcome.peak_rss):
            figures.pop("trace", None)
            figures.pop("lower", None)
        outcome.wall |= {"trace": variant.trace, "lower": variant.lower}
        outcome.facts.pop(facts.Prepared, None)  # It describes the stand-in's arguments, not the script's.
        outcome.absorb(variant.rewritten)
        if variant.counts is not None:
            outcome.absorb(variant.counts)
        outcome.replayed = True
        return outcome


def _completed(replay: Outcome, original: Outcome) -> Outcome:
    if replay.status == "skipped":
        return replay
    known = {kind: fact for kind, fact in original.facts.items() if kind not in _OF_THIS_COMPILE}
    known |= {kind: fact for kind, fact in replay.facts.items() if kind in _OF_THIS_COMPILE}
    figures = {
        name: getattr(replay, name) | {k: v for k, v in getattr(original, name).items() if k in _NOT_REPEATED}
        for name in ("wall", "cpu", "peak_rss")
    }
    return dataclasses.replace(replay, facts=known, preload_seconds=original.preload_seconds, replayed=True, **figures)

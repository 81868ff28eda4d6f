"""Trace and lower a program once, and have later samples replay it under their own compiler settings."""

import dataclasses
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling.policy import Policy, Take
from jaxlat.protocol import facts
from jaxlat.protocol.jobs import Kept, TakeSample
from jaxlat.runner.executors.outcome import Outcome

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
    def __init__(self, scratch: Path, wanted: Callable[[TakeSample], bool] = lambda task: True) -> None:
        """Only the samples that are `wanted` are replays."""
        self._folder, self._wanted = tempfile.mkdtemp(dir=scratch), wanted
        self._originals: dict[str | None, Outcome] = {}
        """By rewrite."""

    def kept(self, point: Planned) -> Kept | None:
        return Kept(self._path(point)) if os.path.exists(self._path(point)) else None

    def sample(self, point: Planned, task: TakeSample, take: Take) -> Outcome:
        rewrite = point.settings.rewrite
        if rewrite not in self._originals:
            self._originals[rewrite] = take(dataclasses.replace(task, keep=self._path(point)))
            return self._originals[rewrite]
        if (kept := self.kept(point)) is None or not self._wanted(task):
            return take(task)
        replay = take(task, kept)
        if replay.status not in ("error", "crashed"):
            return _completed(replay, self._originals[rewrite])
        # It may have needed something that only the target's own code sets up.
        whole = take(task)
        if whole.status == "ok":
            os.remove(kept.path)
        return whole

    def _path(self, point: Planned) -> str:
        return os.path.join(self._folder, point.settings.rewrite or "as-written")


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

"""The race of `tune` and `fix`: sample an original and its candidates in turn, and drop each once it is decided."""

import dataclasses
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

from jaxlat.analysis.choice.effects import Metric
from jaxlat.errors import InputError
from jaxlat.measure.programs import Program
from jaxlat.measure.runner import Runner
from jaxlat.measure.sampling.sampler import Sampler
from jaxlat.measure.selection import Selection
from jaxlat.protocol.events import OptionsTried
from jaxlat.protocol.jobs import OutputCheck, TakeSample, TryOptions
from jaxlat.schema.report import Point, SweepReport
from jaxlat.schema.tune import TOLERANCE

_MORE_SAMPLES = 4
"""A candidate that the usual samples leave undecided gets up to this many more, and so does the original."""


class Race:
    """Points are known by their places in the race. The original's place is 0."""

    def __init__(self, runner: Runner, program: Program, metric: Metric) -> None:
        self._runner, self._original = runner, program.point
        folder = tempfile.mkdtemp(dir=runner.scratch)
        self._policy = program.replaying(folder, times_tracing=metric == "ready")
        task = TakeSample(check=OutputCheck(f"{folder}/outputs.npz", TOLERANCE, across_rewrites=metric == "ready"))
        self._sampler = Sampler(runner, [program.point], task=task, always_run=True, policy=self._policy)
        self.sample_new_points()

    def point(self, place: int) -> Point:
        return self._sampler.results.point(place)

    def report(self) -> SweepReport:
        return self._sampler.report()

    def enter(self, **changes: Any) -> int:
        """Adds the original with these changes to its settings, unless that point is there. Returns its place."""
        settings = self._original.settings.model_copy(update=changes)
        return self._sampler.include(dataclasses.replace(self._original, settings=settings))

    def sample_new_points(self) -> None:
        self._sampler.run(self._snapshot, [1] * len(self._sampler.points))

    def finish(self, candidates: Sequence[int], settled: Callable[[], Sequence[bool]]) -> None:
        """Samples the original and these candidates for as long as `settled` says that one of them is not."""
        request = self._original.sweep.request

        def is_done(place: int) -> bool:
            verdicts = dict(zip(candidates, settled(), strict=True))
            return all(verdicts.values()) if place == 0 else verdicts[place]

        def up_to(most: int) -> list[int]:
            racing = {0, *(place for place in candidates if not self.point(place).evidence.not_applicable)}
            return [most if place in racing else 1 for place in range(len(self._sampler.points))]

        if request.exact_samples:
            self._sampler.run(self._snapshot, up_to(request.samples))
            return
        for most in (request.samples, request.samples + _MORE_SAMPLES):
            self._sampler.run(self._snapshot, up_to(most), is_done)

    def _snapshot(self) -> SweepReport:
        return self._sampler.results.report(complete=False)

    def available_options(self, selection: Selection) -> OptionsTried:
        """Finds which of the selected compiler options this XLA has. Those that `--xla` has set are left out."""
        runner, original = self._runner, self._original
        task = TryOptions(selection.options(autotuned=not original.settings.compile_for))
        if runner.stop or not any(task.by_platform.values()):
            return OptionsTried((), ())
        runner.progress.begin("finding the settings that this XLA has")
        outcome = runner.run(original, task, lowered=(lowered := self._policy.lowered_file(original)))
        if outcome.error is not None and lowered is not None:
            outcome = runner.run(original, task)
        if outcome.error is not None and outcome.error.usage:
            raise InputError(outcome.error.with_traceback())
        tried = outcome.fact(OptionsTried) or OptionsTried((), ())
        own = original.settings.xla
        return OptionsTried(tuple(own | one for one in tried.accepted if not one.keys() & own.keys()), tried.refused)

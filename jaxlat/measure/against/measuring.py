"""Sample both sides of every point, until it is decided."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from jaxlat.analysis.comparison import stopping
from jaxlat.analysis.comparison.points import Times, timed
from jaxlat.measure.against.sides import Sides
from jaxlat.measure.environments.checkout import Checkout
from jaxlat.measure.runner import Runner
from jaxlat.measure.sampling.journal import JournalLine
from jaxlat.measure.sampling.record import Record, summarise
from jaxlat.measure.sampling.sampler import Sampler
from jaxlat.notation.units import plural
from jaxlat.protocol.jobs import Trees
from jaxlat.schema.report import STAGES, Point, Report, Seconds, SweepReport
from jaxlat.targets.grid import PlannedPoint, Sweep

_BOTH_SIDES_TIME = ("trace", "lower")


@dataclasses.dataclass(frozen=True)
class Gate:
    reference: str
    checkout: Checkout
    threshold: float


class BothSides(SweepReport):
    base_points: list[Point] = []
    resampled: int = 0
    """How many points the first batch left in doubt."""


class Decided(JournalLine):
    """A journal's entry for the points of a gate that one job has finished. `error` is that of any which failed."""

    job: str
    places: list[int]
    report: BothSides


class GateRun:
    """Samples both sides of a gate. Its samplers hold each point twice: in the working tree, then at the revision."""

    def __init__(self, runner: Runner, planned: Sequence[PlannedPoint], gate: Gate) -> None:
        self._runner = runner
        self._gate = gate
        self._sides = Sides(gate.checkout)
        self._first = self._sampler(_both_sides(planned, gate))
        self._again = self._sampler([])
        self._doubted: list[int] = []
        """The places in the first sampler of the points in the second."""

    def run(self, show: Callable[[BothSides], Report] = lambda both: both) -> BothSides:
        first, threshold = self._first, self._gate.threshold

        def snapshot() -> Report:
            return show(self._report(complete=False))

        def cleared_early(index: int) -> bool:
            enough = len(first.results.records[index]) >= first.points[index].sweep.request.samples
            return self._script_has_regressed(first, index) or (enough and self._is_decided(first, index))

        first.run(snapshot, [_first_batch(point) for point in first.points], cleared_early)
        places = [i for i, point in enumerate(first.points) if not _has_its_runs_counted(point)]
        places = [i for i in places if not self._script_has_regressed(first, i)]
        self._doubted = [i for i in places if stopping.needs_fresh_samples(self._times(first, i), threshold)]
        if self._doubted and not self._runner.stop:
            self._runner.progress.note(f"Taking fresh samples of {plural(len(self._doubted) // 2, 'point')} in doubt.")
            # The verdict rests on the fresh samples alone: the first batch chose these points, so it is biased.
            self._again = again = self._sampler([first.points[index] for index in self._doubted])
            again.run(snapshot, [stopping.SECOND_BATCH] * len(again.points), lambda i: self._is_decided(again, i))
        return self._report(complete=not self._runner.stop)

    def own_sources(self) -> dict[str, str]:
        return self._first.results.sources()

    def _sampler(self, points: list[PlannedPoint]) -> Sampler:
        """Makes a sampler that runs even a slow program in every sample, because one run would decide nothing."""
        return Sampler(self._runner, points, to_and_fro=True, always_run=True, policy=self._sides)

    def _is_decided(self, sampler: Sampler, index: int) -> bool:
        times = self._times(sampler, index)
        return bool(times) and stopping.is_decided(times, self._gate.threshold)

    def _script_has_regressed(self, sampler: Sampler, index: int) -> bool:
        new, base = (self._point(sampler, place) for place in (index - index % 2, index - index % 2 + 1))
        return new.mode == "script" and stopping.script_has_regressed(base, new, self._gate.threshold)

    def _times(self, sampler: Sampler, index: int) -> list[Times]:
        new, base = (self._point(sampler, place) for place in (index - index % 2, index - index % 2 + 1))
        return list(timed(base, new).values()) if base.status == new.status == "ok" else []

    def _point(self, sampler: Sampler, index: int) -> Point:
        point = sampler.results.point(index)
        if sampler is not self._first:
            earlier = self._first.results.point(self._doubted[index])
            point = point.model_copy(update={"environment": earlier.environment})
        if not self._sides.do_the_same_work(sampler.points[index]):
            return point
        if sampler is not self._first:
            compiles = [r for r in self._first.results.records[self._doubted[index]] if "compile" in r.sample.wall]
            records = [*map(_without_python_stages, compiles), *sampler.results.records[index]]
            point = summarise(point, records) if records else point
        return point.model_copy(update={"same_work": True})

    def _report(self, complete: bool) -> BothSides:
        measured = self._first.results.report(complete)
        points = [self._point(self._first, index) for index in range(len(measured.points))]
        for position in range(len(self._again.points)):
            place = self._doubted[position]
            if complete or len(self._again.results.records[position]) >= len(points[place].samples):
                points[place] = self._point(self._again, position)
        new, base = points[0::2], points[1::2]
        return BothSides(
            **measured.model_copy(update={"points": new}).measurements(),
            findings=[*measured.findings, *self._again.report().findings],
            base_points=[_sharing(old, now) if old.same_work else old for old, now in zip(base, new, strict=True)],
            resampled=len(self._again.points) // 2,
        )


def _both_sides(planned: Sequence[PlannedPoint], gate: Gate) -> list[PlannedPoint]:
    sides: dict[int, tuple[Sweep, Sweep]] = {}
    checkout, root = gate.checkout, str(gate.checkout.root)
    for sweep in {point.sweep.index: point.sweep for point in planned}.values():
        target = sweep.target
        if target.is_file:
            target = dataclasses.replace(target, location=str(checkout.moved(Path(target.location))))
        sides[sweep.index] = (
            dataclasses.replace(sweep, trees=Trees(root, root)),
            dataclasses.replace(sweep, target=target, trees=Trees(root, str(checkout.copy)), side=gate.reference),
        )
    checkout.moved(Path.cwd()).mkdir(parents=True, exist_ok=True)
    return [dataclasses.replace(point, sweep=side) for point in planned for side in sides[point.sweep.index]]


def _has_its_runs_counted(point: PlannedPoint) -> bool:
    """Whether this is a script with `--samples`.

    Each run repeats its writes, so it gets no more than were asked for.
    """
    return point.sweep.target.kind == "script" and point.sweep.request.exact_samples


def _first_batch(point: PlannedPoint) -> int:
    request = point.sweep.request
    return request.samples if request.exact_samples else max(request.samples, stopping.FIRST_BATCH)


def _without_python_stages(record: Record) -> Record:
    wall = {phase: seconds for phase, seconds in record.sample.wall.items() if phase not in _BOTH_SIDES_TIME}
    return record.model_copy(update={"sample": record.sample.model_copy(update={"wall": wall})})


def _sharing(base: Point, new: Point) -> Point:
    """Completes the revision's point with the figures of the one program that both sides have."""
    seconds = dict(new.seconds) | base.seconds.model_dump(exclude_none=True)
    if None not in (stages := [seconds[stage] for stage in STAGES]):
        seconds["first_call"] = sum(stages)
    # The revision's own processes never compiled, so their peak would mislead.
    memory = dataclasses.replace(new.memory.updated(base.memory), peak_rss=None)
    counts = new.counts.updated(base.counts)
    return base.model_copy(update={"seconds": Seconds(**seconds), "counts": counts, "memory": memory})

"""Take the samples on a Slurm cluster: submit the points in parts, and make one report of what comes back."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jaxlat.analysis.reports.merge import joined
from jaxlat.errors import InputError
from jaxlat.measure.against.measuring import BothSides, Decided, Gate
from jaxlat.measure.cluster import slurm
from jaxlat.measure.cluster.following import Following
from jaxlat.measure.cluster.options import Cluster
from jaxlat.measure.cluster.part import Part, PartDone, measure
from jaxlat.measure.cluster.slurm import JobArray, Lost
from jaxlat.measure.processes.outcome import OUTPUT_KEPT, last_words
from jaxlat.measure.runner import Runner
from jaxlat.measure.sampling import resuming
from jaxlat.measure.sampling.journal import Header, Journal, OpenJournal
from jaxlat.measure.sampling.record import Record
from jaxlat.measure.sampling.sampler import Sampler
from jaxlat.measure.scheduler import Scheduler
from jaxlat.notation.units import plural
from jaxlat.protocol.records import Failure
from jaxlat.schema import environments
from jaxlat.schema.report import Point, Report, Shard, SweepReport
from jaxlat.targets.grid import PlannedPoint

_PAUSE = 0.25


class SlurmScheduler(Scheduler):
    def __init__(self, runner: Runner, folder: Path, cluster: Cluster, journal: Journal | None) -> None:
        super().__init__(runner, folder, journal)
        self._cluster = cluster

    def sweep(
        self, points: Sequence[PlannedPoint], shard: Shard | None = None, always_run: bool = False
    ) -> SweepReport:
        def one_side(both: BothSides) -> SweepReport:
            return SweepReport(**both.measurements(), growth=both.growth, findings=both.findings, shard=shard)

        samples = resuming.samples_in(self.journal, self.runner, points, elsewhere=True) if self.journal else None
        distributed = DistributedRun(self.runner, points, self._cluster, self.folder, samples)
        return one_side(distributed.run(one_side, always_run=always_run))

    def both_sides(self, points: Sequence[PlannedPoint], gate: Gate, show: Callable[[BothSides], Report]) -> BothSides:
        header = Header.of(points, gate.checkout.revision, gate.threshold, [p.sweep.request.samples for p in points])
        decided = self.journal.begin(self.runner.progress, header, Decided, "finished job") if self.journal else None
        return DistributedRun(self.runner, points, self._cluster, self.folder, decided=decided).run(show, gate)


@contextmanager
def on_slurm(runner: Runner, cluster: Cluster, journal: Journal | None) -> Iterator[Scheduler]:
    slurm.require_slurm()
    with slurm.shared_folder() as folder:
        yield SlurmScheduler(runner, folder, cluster, journal)


class DistributedRun:
    def __init__(
        self,
        runner: Runner,
        points: Sequence[PlannedPoint],
        cluster: Cluster,
        folder: Path,
        samples: OpenJournal[Record] | None = None,
        decided: OpenJournal[Decided] | None = None,
    ) -> None:
        """The nodes must see `folder`. A sweep's journal keeps `samples`, and a gate's what is `decided`."""
        self._runner, self._points, self._cluster, self._folder = runner, points, cluster, folder
        self._samples, self._decided = samples, decided
        sampler = Sampler(runner, points, samples)
        self._owed = sampler.owed()
        earlier = sampler.results.report(complete=True)
        self._named: list[tuple[str, Report]] = [("the earlier run", earlier)] if samples and samples.earlier else []
        self._new = environments.placed(earlier.points, earlier.environments)
        self._base = list(self._new)
        self._resampled = self._lost = 0
        for part in decided.earlier if decided else ():
            self._place(part.job, part.places, part.report)
            self._owed = sorted(set(self._owed) - set(part.places))

    def run(self, show: Callable[[BothSides], Report], gate: Gate | None = None, always_run: bool = False) -> BothSides:
        """Returns the report with its growth and findings. Without a `gate`, it has no second side."""
        self._runner.launcher.install(self._points)  # A node may reach no package index.
        count = min(self._cluster.jobs, len(self._owed))
        # Points are dealt in turn, so that each job gets some of the slow end.
        hands = [self._owed[first::count] for first in range(count)]
        parts = [
            Part([self._points[place] for place in hand], self._folder / f"progress{index}", gate, always_run)
            for index, hand in enumerate(hands)
        ]
        if parts and not self._runner.stop:
            self._follow(parts, hands, lambda: show(self._report(gate, complete=False)))
        if self._lost and (self._samples or self._decided):
            lost = plural(self._lost, "lost point")
            self._runner.progress.note(f"The same command with --resume submits {lost} again, and keeps the rest.")
        refused = [point.error for point, _ in self._new if point.error and point.error.usage]
        if len(refused) == len(self._points) > 0:
            raise InputError(refused[0].with_traceback())
        return self._report(gate, complete=not self._runner.stop)

    def _follow(self, parts: list[Part], hands: list[list[int]], snapshot: Callable[[], Report]) -> None:
        progress = self._runner.progress
        array = JobArray(self._folder, self._cluster.options, measure, parts)
        try:
            progress.note(f"Submitted {plural(len(self._owed), 'point')} in {plural(len(parts), 'job')}.")
            progress.offer(snapshot)
            following = Following(progress, f"Slurm job {array.id}", parts)
            while array.queue and not self._runner.stop:
                for index, result in array.ended():
                    following.relay_new_samples(index)
                    self._take(array.name(index), hands[index], result)
                    progress.offer(snapshot)
                following.show(array.queue)
                time.sleep(_PAUSE)
        finally:
            if trouble := array.cancel():
                progress.warn(trouble)
            elif array.queue:
                progress.note(f"Cancelled {plural(len(array.queue), 'job')}.")

    def _take(self, name: str, hand: list[int], result: PartDone | Lost | InputError) -> None:
        if isinstance(result, InputError):
            raise result
        if isinstance(result, Lost):
            self._runner.progress.warn(f"{result.message} It had {plural(len(hand), 'point')}.")
            self._lost += len(hand)
            self._runner.progress.output(result.log[-OUTPUT_KEPT:].encode())
            log = last_words(result.log)
            failed = {"status": "crashed", "error": Failure(phase="job", message=result.message, output=log)}
            for place in hand:
                self._new[place] = self._base[place] = self._new[place][0].model_copy(update=failed), None
            return
        report = result.report
        self._place(name, hand, report)
        if self._samples is not None:
            for record in result.records:
                self._samples.append(record.model_copy(update={"point": hand[record.point]}))
        if self._decided is not None and isinstance(report, BothSides):
            error = next((point.error for point in (*report.points, *report.base_points) if point.error), None)
            self._decided.append(Decided(job=name, places=hand, report=report, error=error, sources=result.sources))

    def _place(self, name: str, hand: list[int], report: SweepReport) -> None:
        self._named.append((name, report))
        sides: list[tuple[list[environments.Placed], list[Point]]] = [(self._new, report.points)]
        if isinstance(report, BothSides):
            sides.append((self._base, report.base_points))
            self._resampled += report.resampled
        for side, points in sides:
            for place, pair in zip(hand, environments.placed(points, report.environments), strict=True):
                side[place] = pair

    def _report(self, gate: Gate | None, complete: bool) -> BothSides:
        merged = joined(self._named or [("", SweepReport())], self._new)
        places, points = environments.gather([*self._new, *(self._base if gate else ())])
        whole: dict[str, Any] = {"created": self._runner.start.created, "complete": complete, "environments": places}
        return BothSides(**dict(merged) | whole, base_points=points[len(self._new) :], resampled=self._resampled)

"""Take the samples of a sweep, or of both sides of a gate."""

from collections.abc import Callable, Sequence
from pathlib import Path

from jaxlat.analysis.reports.sweep import analysed
from jaxlat.measure.against.measuring import BothSides, Gate, GateRun
from jaxlat.measure.runner import Runner
from jaxlat.measure.sampling import resuming
from jaxlat.measure.sampling.journal import Journal
from jaxlat.measure.sampling.sampler import Sampler
from jaxlat.schema.report import Report, Shard, SweepReport
from jaxlat.targets.grid import PlannedPoint


class Scheduler:
    """Takes the samples on this machine. `SlurmScheduler` takes them on a cluster."""

    def __init__(self, runner: Runner, folder: Path, journal: Journal | None = None) -> None:
        """Whoever takes the samples can see `folder`."""
        self.runner, self.folder, self.journal = runner, folder, journal

    def sweep(
        self, points: Sequence[PlannedPoint], shard: Shard | None = None, always_run: bool = False
    ) -> SweepReport:
        samples = resuming.samples_in(self.journal, self.runner, points, elsewhere=False) if self.journal else None
        sampler = Sampler(self.runner, points, samples, always_run=always_run)

        def snapshot() -> SweepReport:
            return sampler.results.report(complete=False).model_copy(update={"shard": shard})

        self.runner.progress.offer(snapshot)
        sampler.run(snapshot)
        return analysed(sampler.report().model_copy(update={"shard": shard}))

    def both_sides(self, points: Sequence[PlannedPoint], gate: Gate, show: Callable[[BothSides], Report]) -> BothSides:
        return analysed(GateRun(self.runner, points, gate).run(lambda both: show(analysed(both))))

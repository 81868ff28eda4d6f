"""Where a sweep's or a gate's samples are taken: here, or on a cluster."""

from collections.abc import Callable, Sequence
from pathlib import Path

from jaxlat.analysis.summary import analysed
from jaxlat.experiments import sweep
from jaxlat.experiments.against.measuring import BothSides, Gate, GateRun
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling import resuming
from jaxlat.experiments.sampling.journal import Journal
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.schema.report import Report, Shard, SweepReport


class Venue:
    """This one is this machine."""

    def __init__(self, lab: Lab, folder: Path, journal: Journal | None = None) -> None:
        """Whoever takes the samples can see `folder`."""
        self.lab, self.folder, self.journal = lab, folder, journal

    def sweep(self, points: Sequence[Planned], shard: Shard | None = None, always_run: bool = False) -> SweepReport:
        samples = resuming.samples_in(self.journal, self.lab, points, elsewhere=False) if self.journal else None
        return sweep.sweep(self.lab, points, samples, shard, always_run)

    def both_sides(self, points: Sequence[Planned], gate: Gate, show: Callable[[BothSides], Report]) -> BothSides:
        return analysed(GateRun(self.lab, points, gate).run(lambda both: show(analysed(both))))

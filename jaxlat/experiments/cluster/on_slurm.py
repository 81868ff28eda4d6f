"""A cluster as a venue."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from jaxlat.experiments.against.measuring import BothSides, Decided, Gate
from jaxlat.experiments.cluster.spreading import Spreading
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling import resuming
from jaxlat.experiments.sampling.journal import Header, Journal
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.venue import Venue
from jaxlat.runner.executors import slurm
from jaxlat.runner.executors.slurm_options import Cluster
from jaxlat.schema.report import Report, Shard, SweepReport


class OnSlurm(Venue):
    def __init__(self, lab: Lab, folder: Path, cluster: Cluster, journal: Journal | None) -> None:
        super().__init__(lab, folder, journal)
        self._cluster = cluster

    def sweep(self, points: Sequence[Planned], shard: Shard | None = None, always_run: bool = False) -> SweepReport:
        def one_side(both: BothSides) -> SweepReport:
            return SweepReport(**both.measurements(), growth=both.growth, findings=both.findings, shard=shard)

        samples = resuming.samples_in(self.journal, self.lab, points, elsewhere=True) if self.journal else None
        spreading = Spreading(self.lab, points, self._cluster, self.folder, samples)
        return one_side(spreading.run(one_side, always_run=always_run))

    def both_sides(self, points: Sequence[Planned], gate: Gate, show: Callable[[BothSides], Report]) -> BothSides:
        header = Header.of(points, gate.checkout.revision, gate.threshold, [p.sweep.request.samples for p in points])
        decided = self.journal.begin(self.lab.progress, header, Decided, "finished job") if self.journal else None
        return Spreading(self.lab, points, self._cluster, self.folder, decided=decided).run(show, gate)


@contextmanager
def on_slurm(lab: Lab, cluster: Cluster, journal: Journal | None) -> Iterator[Venue]:
    slurm.require_slurm()
    with slurm.shared_folder() as folder:
        yield OnSlurm(lab, folder, cluster, journal)

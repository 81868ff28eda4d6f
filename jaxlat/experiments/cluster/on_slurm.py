"""A cluster as a venue."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from jaxlat.experiments.against.measuring import BothSides, Gate
from jaxlat.experiments.cluster.spreading import Spreading
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling.journal import Keeping
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.venue import Venue
from jaxlat.runner.executors import slurm
from jaxlat.runner.executors.slurm_options import Cluster
from jaxlat.schema.report import Report, Shard, SweepReport


class OnSlurm(Venue):
    def __init__(self, lab: Lab, folder: Path, cluster: Cluster) -> None:
        super().__init__(lab, folder)
        self._cluster = cluster

    def sweep(
        self,
        points: Sequence[Planned],
        journal: Keeping | None = None,
        shard: Shard | None = None,
        always_run: bool = False,
    ) -> SweepReport:
        def one_side(both: BothSides) -> SweepReport:
            return SweepReport(**both.measurements(), growth=both.growth, findings=both.findings, shard=shard)

        spreading = Spreading(self.lab, points, self._cluster, self.folder, journal)
        return one_side(spreading.run(one_side, always_run=always_run))

    def both_sides(self, points: Sequence[Planned], gate: Gate, show: Callable[[BothSides], Report]) -> BothSides:
        return Spreading(self.lab, points, self._cluster, self.folder).run(show, gate)


@contextmanager
def on_slurm(lab: Lab, cluster: Cluster) -> Iterator[Venue]:
    slurm.require_slurm()
    with slurm.shared_folder() as folder:
        yield OnSlurm(lab, folder, cluster)

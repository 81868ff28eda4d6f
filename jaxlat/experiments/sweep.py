"""Measure every point, and see how the figures grow."""

from collections.abc import Sequence

from jaxlat.analysis.summary import analysed
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling.journal import Keeping
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.sampling.record import Record
from jaxlat.experiments.sampling.sampler import Sampler
from jaxlat.schema.report import Shard, SweepReport


def sweep(
    lab: Lab,
    points: Sequence[Planned],
    journal: Keeping[Record] | None = None,
    shard: Shard | None = None,
    always_run: bool = False,
) -> SweepReport:
    sampler = Sampler(lab, points, journal, always_run=always_run)
    for record in journal.earlier if journal else ():
        sampler.add(record)

    def snapshot() -> SweepReport:
        return sampler.ledger.report(complete=False).model_copy(update={"shard": shard})

    lab.progress.offer(snapshot)
    sampler.run(snapshot)
    return analysed(sampler.report().model_copy(update={"shard": shard}))

"""`sweep`: measure every point, and see how the figures grow."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from jaxlat.measure.cluster.options import Cluster
from jaxlat.measure.progress import Control
from jaxlat.measure.runner import Runner, open_runner
from jaxlat.measure.sampling import identity
from jaxlat.measure.sampling.journal import Journal
from jaxlat.measure.scheduler import Scheduler
from jaxlat.schema.config import SweepRequest
from jaxlat.schema.redacting import redacts
from jaxlat.schema.report import SweepReport
from jaxlat.targets import shards


@redacts
def run(
    requests: Sequence[SweepRequest],
    base: Path = Path(),
    *,
    shard: tuple[int, int] | None = None,
    journal: Journal | None = None,
    cluster: Cluster | None = None,
    control: Control | None = None,
) -> SweepReport:
    """Runs the sweeps. Their paths start from `base`. `shard` is the number of a part, and how many parts there are."""
    with open_runner(control) as runner, open_scheduler(runner, cluster, journal) as scheduler:
        points = runner.plan(requests, base)
        if shard is None:
            return scheduler.sweep(points)
        return scheduler.sweep(*shards.take_shard(points, *shard, identity.reference(runner, points[0])))


def open_scheduler(
    runner: Runner, cluster: Cluster | None, journal: Journal | None
) -> AbstractContextManager[Scheduler]:
    if cluster is None:
        return nullcontext(Scheduler(runner, runner.scratch, journal))
    from jaxlat.measure.cluster.scheduler import on_slurm

    return on_slurm(runner, cluster, journal)

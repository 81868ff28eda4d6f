"""`jaxlat sweep`."""

from typing import TYPE_CHECKING, Annotated

from jaxlat import api
from jaxlat.cli import options
from jaxlat.cli.groups import Except
from jaxlat.cli.journaling import with_journal
from jaxlat.cli.measuring import measure
from jaxlat.cli.output import Output

if TYPE_CHECKING:
    from jaxlat.experiments.sampling.journal import Journal


def sweep(
    target: options.Target,
    measuring: Annotated[options.Measuring, Except("script", "until_quiet")],
    reporting: Annotated[options.Reporting, Except("trace")],
    executing: options.Executing,
    resume: Annotated[bool, options.measuring(None, "Go on with the unfinished sweep of -o.", "--resume")] = False,
    shard: Annotated[str | None, options.measuring("K/N", "Measure part K of N; jaxlat show merges them.")] = None,
) -> int:
    """Time each stage of a first call, and see how it grows.

    TARGET may also be a CONFIG.toml. Its parameters become options that take 3, 1,2,8, 0..5, 0..20:5 (a step) or 1..64:x2 (a factor). Several make a grid, with any settings that list more than one value.
    """  # noqa: E501
    from jaxlat.experiments.planning.shards import parse_shard

    cluster = executing.cluster()
    requests, base = measuring.requests(target)
    part = None if shard is None else parse_shard(shard)
    output = Output("sweep", reporting)

    def run(journal: "Journal | None") -> int:
        return measure(
            lambda control: api.sweep(requests, base, shard=part, journal=journal, cluster=cluster, control=control),
            output,
        )

    return with_journal(output, resume, run)

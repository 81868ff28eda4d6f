"""`jaxlat sweep`."""

import functools
from typing import Annotated

import typer

from jaxlat.cli import options
from jaxlat.cli.groups import Except
from jaxlat.cli.measuring import measure_with_journal
from jaxlat.cli.output import Output


def sweep(
    ctx: typer.Context,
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
    from jaxlat.commands.sweep import run
    from jaxlat.targets.shards import parse_shard

    cluster = executing.cluster()
    requests, base = measuring.requests(target)
    part = None if shard is None else parse_shard(shard)
    output = Output("sweep", reporting)

    command = functools.partial(run, requests, base, shard=part, cluster=cluster)
    return measure_with_journal(ctx, command, output, resume)

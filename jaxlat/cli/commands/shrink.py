"""`jaxlat shrink`."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxlat.cli import options
from jaxlat.cli.groups import Except
from jaxlat.cli.measuring import measure
from jaxlat.cli.output import Output
from jaxlat.errors import BUDGET_FAILED, MEASUREMENT_FAILED, OK, InputError

if TYPE_CHECKING:
    from jaxlat.schema.shrink import ShrinkReport

_TIMEOUT = Annotated[
    str | None, options.measuring("TIME", "When to take the first compile for one that never ends. Default: 10m.")
]


def shrink(
    ctx: typer.Context,
    target: options.Target,
    to: Annotated[Path, options.output("DIR", "The folder for repro.py, program.mlir and issue.md.")],
    measuring: Annotated[options.Measuring, Except("cache", "samples", "runs", "no_run", "no_skip", timeout=_TIMEOUT)],
    reporting: Annotated[options.Reporting, Except("trace")],
    arguments: options.Arguments = None,
    good: Annotated[str | None, options.comparing("VERSION", "Keep the slowdown since this release of JAX.")] = None,
    keep_constants: Annotated[
        bool, options.output(None, "Include the values of any constants that the slowness needs.", "--keep-constants")
    ] = False,
    time_limit: options.TimeLimit = None,
) -> int:
    """Cut a slow compile down to a bug report that is safe to post.

    TARGET may also be a script, which runs once. A builder's parameters become options that take one value each.
    """
    from jaxlat.commands.shrink import run
    from jaxlat.files.reproducers import NAMES

    request = measuring.request(target, samples=1, args=arguments)
    to_post = {os.path.realpath(to / name) for name in NAMES}
    for path in reporting.save or ():
        if os.path.realpath(path) in to_post:
            raise InputError(f"{path} is to be posted, and the report names your files. Give -o another name.")
    output = Output("shrink", reporting, [target, *request.args])
    chosen = functools.partial(run, request, to, good=good, keep_constants=keep_constants, time_limit=time_limit)
    return measure(ctx, chosen, output, _status)


def _status(report: "ShrinkReport") -> int:
    return {"written": OK, "not-measured": MEASUREMENT_FAILED}.get(report.outcome, BUDGET_FAILED)

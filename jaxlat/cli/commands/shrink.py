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

    request = measuring.request(target, samples=1, args=arguments)
    for path in reporting.save or ():
        _refuse_if_posted(path, to)
    output = Output("shrink", reporting, [target, *request.args])
    chosen = functools.partial(run, request, to, good=good, keep_constants=keep_constants, time_limit=time_limit)
    return measure(ctx, chosen, output, _status)


def _refuse_if_posted(report: Path, folder: Path) -> None:
    """The current folder has the user's own files in it already, so nobody will post that one whole."""
    from jaxlat.files.reproducers import NAMES

    saved, posted = Path(os.path.realpath(report)), Path(os.path.realpath(folder))
    if saved in (posted / name for name in NAMES) or (saved.is_relative_to(posted) and posted != Path.cwd()):
        raise InputError(f"the report names your files, and what is in {folder} is to be posted. Give -o another path.")


def _status(report: "ShrinkReport") -> int:
    statuses = {"written": OK, "not-measured": MEASUREMENT_FAILED, "script-failed": MEASUREMENT_FAILED}
    return statuses.get(report.outcome, BUDGET_FAILED)

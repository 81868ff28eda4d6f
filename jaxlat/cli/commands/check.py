"""`jaxlat check`."""

import dataclasses
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxlat.cli import options
from jaxlat.cli.groups import Except
from jaxlat.cli.measuring import measure, measure_with_journal, status_of
from jaxlat.cli.output import Output
from jaxlat.errors import BUDGET_FAILED, MEASUREMENT_FAILED, OK, InputError

if TYPE_CHECKING:
    from jaxlat.schema.compare import CheckReport


def check(
    ctx: typer.Context,
    config: Annotated[Path, typer.Argument(metavar="CONFIG.toml", help="The sweeps and their budgets; or a script.")],
    measuring: Annotated[options.Measuring, Except("mode", "assign", "no_skip", "program")],
    reporting: Annotated[options.Reporting, Except("trace")],
    executing: options.Executing,
    arguments: options.Arguments = None,
    baseline: Annotated[
        str | None, options.comparing("FILE", "A saved report: gate on its counts, and on its times at 1.5×.")
    ] = None,
    against: Annotated[
        str | None, options.comparing("GIT_REF", "Measure this revision too, in turn with the working tree.")
    ] = None,
    fail_over: options.FailOver = None,
    resume: Annotated[
        bool, options.measuring(None, "On Slurm, continue from the journal beside -o.", "--resume")
    ] = False,
) -> int:
    """Run a config's sweeps and apply their budgets. A broken budget or a regression exits 1."""
    from jaxlat.commands.check import run

    if fail_over is not None and baseline is None and against is None:
        raise InputError("--fail-over needs something to compare with. Add --against or --baseline.")
    threshold = options.threshold(fail_over)
    cluster = executing.cluster()
    if measuring.script or config.suffix.lower() in (".py", ".ipynb"):
        requests = [dataclasses.replace(measuring, script=True).request(config.name, args=arguments)]
    elif arguments:
        raise InputError(f"check takes one config, and then {arguments[0]}. In a config, a script has args = […].")
    else:
        requests = measuring.config(config)
    resumable = cluster is not None and all(request.script is None for request in requests)
    if resume and not resumable:
        raise InputError("check resumes only under --executor slurm, and no whole script. Leave out --resume.")
    output = Output("check", reporting, [config, baseline or config, *(arguments or ())])

    command = functools.partial(run, requests, config, baseline=baseline, against=against, threshold=threshold)
    if not resumable:
        return measure(ctx, functools.partial(command, cluster=cluster), output, _status)
    return measure_with_journal(ctx, functools.partial(command, cluster=cluster), output, resume, _status)


def _status(report: "CheckReport") -> int:
    if report.problems():
        return MEASUREMENT_FAILED
    return status_of(report) or (OK if report.within_limits else BUDGET_FAILED)

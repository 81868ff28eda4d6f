"""`jaxlat check`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxlat import api
from jaxlat.cli import options
from jaxlat.cli.groups import Except
from jaxlat.cli.measuring import measure, status_of
from jaxlat.cli.output import Output
from jaxlat.errors import BUDGET_FAILED, MEASUREMENT_FAILED, OK, InputError
from jaxlat.notation.units import parse_percentage

if TYPE_CHECKING:
    from jaxlat.schema.compare import CheckReport


def check(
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
    fail_over: options.FailOver = "10%",
) -> int:
    """Run a config's sweeps and apply their budgets. A broken budget or a regression exits 1."""
    threshold, cluster = parse_percentage(fail_over), executing.cluster()
    if measuring.script or config.suffix in (".py", ".ipynb"):
        requests = [dataclasses.replace(measuring, script=True).request(config.name, args=arguments)]
    elif arguments:
        raise InputError(f"check takes one config, and then {arguments[0]}. In a config, a script has args = […].")
    else:
        requests = measuring.config(config)
    output = Output("check", reporting, [config, baseline or config, *(arguments or ())])

    def run(control: api.Control) -> "CheckReport":
        return api.check(
            requests, config, baseline=baseline, against=against, cluster=cluster, threshold=threshold, control=control
        )

    return measure(run, output, _status)


def _status(report: "CheckReport") -> int:
    if report.problems():
        return MEASUREMENT_FAILED
    return status_of(report) or (OK if report.within_limits else BUDGET_FAILED)

"""`jaxlat fix`."""

import functools
from typing import TYPE_CHECKING, Annotated

import typer

from jaxlat.cli import options
from jaxlat.cli.groups import Except
from jaxlat.cli.measuring import measure
from jaxlat.cli.output import Output
from jaxlat.errors import MEASUREMENT_FAILED, OK

if TYPE_CHECKING:
    from jaxlat.schema.fix import FixReport


_TRY = options.candidates("a rewrite's name")
_SAMPLES = options.samples("Cold processes a candidate. Default: 1 to 7, until it is decided.")


def fix(
    ctx: typer.Context,
    target: options.Target,
    measuring: Annotated[options.Measuring, Except("cache", "no_skip", samples=_SAMPLES)],
    reporting: Annotated[options.Reporting, Except("trace")],
    arguments: options.Arguments = None,
    calls: options.Calls = None,
    only: _TRY = None,  # type: ignore[valid-type]
    time_limit: options.TimeLimit = None,
) -> int:
    """Try the remedies for a slow start, measure them, and say what to paste. No file is edited.

    TARGET may also be a script, which runs once.
    """
    from jaxlat.commands.fix import run

    request = measuring.request(target, args=arguments)
    output = Output("fix", reporting, [target, *request.args])
    return measure(
        ctx, functools.partial(run, request, calls=calls, only=only or (), time_limit=time_limit), output, _status
    )


def _status(report: "FixReport") -> int:
    if report.script and report.script.problems:
        return MEASUREMENT_FAILED
    return OK if report.points[0].status == "ok" or report.recommendation.paste else MEASUREMENT_FAILED

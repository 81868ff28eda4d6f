"""`jaxlat tune`."""

import functools
from typing import TYPE_CHECKING, Annotated

import typer

from jaxlat.cli import options
from jaxlat.cli.groups import Except
from jaxlat.cli.measuring import measure
from jaxlat.cli.output import Output
from jaxlat.errors import BAD_INPUT, MEASUREMENT_FAILED, OK

if TYPE_CHECKING:
    from jaxlat.schema.tune import TuneReport


_TRY = options.candidates("cache")
_SAMPLES = options.samples("Cold processes a setting. Default: 1 to 7, until it is decided.")


def tune(
    ctx: typer.Context,
    target: options.Target,
    measuring: Annotated[options.Measuring, Except("cache", "no_skip", samples=_SAMPLES)],
    reporting: Annotated[options.Reporting, Except("trace")],
    arguments: options.Arguments = None,
    calls: options.Calls = None,
    only: _TRY = None,  # type: ignore[valid-type]
    time_limit: options.TimeLimit = None,
) -> int:
    """Find a compiler setting that starts sooner, and what it costs at run time.

    TARGET may also be a script, which runs once. A builder's parameters become options that take one value each.
    """
    from jaxlat.commands.tune import run

    request = measuring.request(target, args=arguments)
    output = Output("tune", reporting, [target, *request.args])
    return measure(
        ctx, functools.partial(run, request, calls=calls, only=only or (), time_limit=time_limit), output, _status
    )


def _status(report: "TuneReport") -> int:
    if report.script and report.script.problems:
        return MEASUREMENT_FAILED
    if report.unavailable and not report.candidates and report.points[0].status == "ok":
        return BAD_INPUT
    return OK if report.points[0].status == "ok" or report.recommendation.settings else MEASUREMENT_FAILED

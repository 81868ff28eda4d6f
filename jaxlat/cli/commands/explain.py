"""`jaxlat explain`."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxlat.cli import options
from jaxlat.cli.groups import Except
from jaxlat.cli.measuring import measure, status_of
from jaxlat.cli.output import Output
from jaxlat.errors import MEASUREMENT_FAILED

if TYPE_CHECKING:
    from jaxlat.schema.explain import ExplainReport


def explain(
    ctx: typer.Context,
    target: options.Target,
    measuring: Annotated[
        options.Measuring, Except("no_skip", samples=options.samples("Cold processes for the headline. Default: 1."))
    ],
    reporting: options.Reporting,
    arguments: options.Arguments = None,
    dump: Annotated[Path | None, options.output("DIR", "Save the jaxpr, StableHLO and optimised HLO there.")] = None,
    into: Annotated[
        list[str] | None, options.setting("PACKAGE", "Treat a library as your own code. Repeat it for more.")
    ] = None,
) -> int:
    """Find the lines, layers and compiler passes that the time goes to.

    TARGET may also be a script, which runs once. A builder's parameters become options that take one value each.
    """
    from jaxlat.commands.explain import run

    request = measuring.request(target, samples=1, args=arguments)
    output = Output("explain", reporting, [target, *request.args])
    return measure(ctx, functools.partial(run, request, dump=dump, into=into or ()), output, _status)


def _status(report: "ExplainReport") -> int:
    return MEASUREMENT_FAILED if report.script and report.script.problems else status_of(report)

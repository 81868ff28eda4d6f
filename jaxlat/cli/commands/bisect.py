"""`jaxlat bisect`."""

import functools
from typing import TYPE_CHECKING, Annotated

import typer

from jaxlat.cli import options
from jaxlat.cli.groups import Except
from jaxlat.cli.measuring import measure
from jaxlat.cli.output import Output
from jaxlat.errors import BUDGET_FAILED, MEASUREMENT_FAILED, OK

if TYPE_CHECKING:
    from jaxlat.schema.tune import BisectReport


def bisect(
    ctx: typer.Context,
    target: options.Target,
    good: Annotated[str, options.comparing("VERSION", "A release of JAX that is fast.")],
    bad: Annotated[str, options.comparing("VERSION", "One that is slow.")],
    measuring: Annotated[options.Measuring, Except("python", "jax", "no_skip", "script", "until_quiet")],
    reporting: Annotated[options.Reporting, Except("trace")],
    metric: Annotated[str, options.comparing("NAME", "A stage, count or memory figure. Default: compile.")] = "compile",
    fail_over: options.FailOver = None,
) -> int:
    """Find the release of JAX that made this slow.

    The target's parameters become options that take one value each.
    """
    from jaxlat.commands.bisect import run

    request = measuring.request(target)
    threshold = options.threshold(fail_over)
    return measure(
        ctx,
        functools.partial(run, request, good, bad, metric=metric, threshold=threshold),
        Output("bisect", reporting),
        _status,
    )


def _status(report: "BisectReport") -> int:
    if report.first_bad is None and any(trial.verdict == "broken" for trial in report.trials):
        return MEASUREMENT_FAILED
    return OK if report.confirmed else BUDGET_FAILED

"""`jaxlat compare`."""

import gc
from typing import Annotated

import typer

from jaxlat.cli import options
from jaxlat.cli.groups import Except
from jaxlat.cli.output import Output
from jaxlat.errors import BUDGET_FAILED, OK


def compare(
    base: Annotated[
        str, typer.Argument(metavar="BASE.json", help="The earlier report or capture; - is standard input.")
    ],
    new: Annotated[str, typer.Argument(metavar="NEW.json", help="The later one.")],
    reporting: Annotated[options.Reporting, Except("trace", "quiet")],
    fail_over: options.FailOver = None,
) -> int:
    """Say what changed between two reports or captures, beyond noise. A regression exits 1."""
    from jaxlat.commands.compare import run

    threshold = options.threshold(fail_over)
    output = Output("compare", reporting, [base, new])
    gc.disable()  # Large reports are millions of objects, none in a cycle: collecting them doubles the time.
    try:
        report = run(base, new, threshold)
        output.finish(report)
    finally:
        gc.enable()
    return BUDGET_FAILED if report.regressed else OK

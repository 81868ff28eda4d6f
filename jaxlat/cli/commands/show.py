"""`jaxlat show`."""

from typing import Annotated

import typer

from jaxlat.cli import options
from jaxlat.cli.groups import Except
from jaxlat.cli.output import Output
from jaxlat.errors import InputError


def show(
    reports: Annotated[list[str], typer.Argument(metavar="REPORT.json...", help="Saved reports; - is standard input.")],
    reporting: Annotated[options.Reporting, Except("quiet")],
) -> None:
    """Render saved reports, merged, in any format."""
    from jaxlat.commands.show import load

    report = load(*reports)
    Output(report.kind, reporting, reports).finish(report)
    unmerged = [finding for finding in report.findings if finding.code in ("missing-shard", "unlike-shards")]
    if unmerged and len(reports) > 1:
        raise InputError(unmerged[0].message)

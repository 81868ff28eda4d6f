"""Add growth and findings to a report of measured points."""

from typing import TypeVar

from jaxlat.analysis.findings import ranked
from jaxlat.analysis.findings.points import find
from jaxlat.analysis.growth.curves import growth_of
from jaxlat.schema.report import Report

R = TypeVar("R", bound=Report)


def analysed(report: R) -> R:
    """Adds growth and findings to a report. Findings that it has already are kept, unless a rule makes them anew."""
    found = find(report.points)
    codes = {finding.code for finding in found}
    kept = [finding for finding in report.findings if finding.code not in codes]
    return report.model_copy(update={"growth": growth_of(report.points), "findings": ranked([*kept, *found])})

"""Several saved reports as one."""

from collections.abc import Sequence

from jaxlat.analysis.summary import analysed
from jaxlat.errors import InputError
from jaxlat.schema.report import Environment, Point, Report


def merge(named: Sequence[tuple[str, Report]]) -> Report:
    """`named` pairs each report with its file's name."""
    first = named[0][1]
    if len(named) == 1:
        # A snapshot is written without its analysis, to keep it cheap.
        return first if first.complete or first.kind != "sweep" else analysed(first)
    for name, report in named:
        if report.kind != "sweep":
            raise InputError(f"only sweeps can be merged, and {name} is a report of {report.kind}. Show it alone.")
    environments: list[Environment] = []
    points: dict[str, Point] = {}
    origins: dict[str, int] = {}
    for position, (name, report) in enumerate(named):
        for point in report.points:
            if (other := origins.setdefault(point.id, position)) != position:
                raise InputError(
                    f"{named[other][0]} and {name} both have the point {point.id}. To compare them, use jaxlat compare."
                )
            place = None if point.environment is None else len(environments) + point.environment
            points[point.id] = point.model_copy(update={"environment": place})
        environments += report.environments
    merged = {
        "environments": environments,
        "points": list(points.values()),
        "findings": [finding for _, report in named for finding in report.findings],
        "complete": all(report.complete for _, report in named),
    }
    return analysed(first.model_copy(update=merged))

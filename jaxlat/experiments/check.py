"""Run a config's sweeps, and hold them to their budgets and to a baseline or a revision."""

from collections import defaultdict
from collections.abc import Sequence

from jaxlat.analysis import budgets
from jaxlat.analysis.comparison.pairing import pair
from jaxlat.analysis.comparison.points import (
    Thresholds,
    changes,
    compared_nothing,
    environment_changes,
    nothing_in_common,
)
from jaxlat.analysis.comparison.ranks import LEAST_SAMPLES
from jaxlat.analysis.comparison.reports import require_comparable
from jaxlat.analysis.findings import ranked
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling.record import unmeasured
from jaxlat.experiments.venue import Venue
from jaxlat.schema.budget import parse_budget
from jaxlat.schema.compare import Changes, CheckReport
from jaxlat.schema.report import Budget, Point, Report

LOOSE = 0.5
"""Two jobs drift apart by more than a real regression, so a stored time gates only at 1.5 times."""


def checked(config: str, planned: Sequence[Planned], measured: Report, compared: Changes | None = None) -> CheckReport:
    by_sweep: dict[int, list[Point]] = defaultdict(list)
    for point in measured.points:
        by_sweep[point.sweep].append(point)
    applied: list[Budget] = []
    for index, request in {point.sweep.index: point.sweep.request for point in planned}.items():
        ids = {point.id for point in by_sweep[index]}
        growth = [entry for entry in measured.growth if entry.points[0] in ids]
        for key, limit in parse_budget(request.budget).items():
            applied += budgets.apply_if_measurable(key, limit, by_sweep[index], growth, measured)
    if compared is None:
        unlimited = "There is no budget, so this only checked that every point can be measured."
        compared = Changes(notes=[] if applied else [unlimited])
    return CheckReport(
        **measured.measurements(),
        **compared.found(),
        config=config,
        budgets=applied,
        growth=measured.growth,
        findings=ranked([*compared.findings, *measured.findings]),
    )


def check(venue: Venue, config: str, planned: Sequence[Planned]) -> CheckReport:
    return checked(config, planned, venue.sweep(planned))


def check_baseline(
    venue: Venue, config: str, planned: Sequence[Planned], name: str, baseline: Report, threshold: float
) -> CheckReport:
    require_comparable(name, baseline)
    known = [point.id for point in baseline.points]
    refusal = nothing_in_common(name, known, config, [planned[0].id(planned[0].mode)])
    modes = {point.mode for point in baseline.points}
    if not any(pair(baseline.points, [unmeasured(p, p.mode or mode) for p in planned]).earlier for mode in modes):
        raise refusal
    # A run is decided only by several samples on each side.
    always_run = any(len(point.times("run")) >= LEAST_SAMPLES for point in baseline.points)
    measured = venue.sweep(planned, always_run=always_run)
    found = changes(baseline.points, measured.points, Thresholds(threshold, max(threshold, LOOSE)), measured.complete)
    if compared_nothing(found) and all(point.status == "ok" for point in measured.points):
        raise refusal
    differences = environment_changes(baseline.environments, measured.environments)
    return checked(
        config, planned, measured, found.model_copy(update={"base": name, "environment_changes": differences})
    )

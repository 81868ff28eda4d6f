"""`check`: run a config's sweeps, and hold them to their budgets and to a baseline or a revision."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from jaxlat.analysis.comparison import THRESHOLD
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
from jaxlat.analysis.limits import budgets
from jaxlat.commands import show
from jaxlat.commands.sweep import open_scheduler
from jaxlat.errors import InputError
from jaxlat.measure.against.measuring import BothSides, Gate
from jaxlat.measure.cluster.options import Cluster
from jaxlat.measure.environments.checkout import export
from jaxlat.measure.progress import Control
from jaxlat.measure.runner import open_runner
from jaxlat.measure.sampling.journal import Journal
from jaxlat.measure.sampling.record import unmeasured
from jaxlat.measure.scheduler import Scheduler
from jaxlat.notation.units import plural
from jaxlat.schema.budget import parse_budget
from jaxlat.schema.compare import Changes, CheckReport
from jaxlat.schema.config import SweepRequest
from jaxlat.schema.redacting import redacts
from jaxlat.schema.report import Budget, Point, Report
from jaxlat.targets.grid import PlannedPoint

LOOSE = 0.5
"""Two jobs drift apart by more than a real regression, so a stored time gates only at 1.5 times."""


@redacts
def run(
    requests: Sequence[SweepRequest],
    config: Path,
    *,
    baseline: str | None = None,
    against: str | None = None,
    journal: Journal | None = None,
    cluster: Cluster | None = None,
    threshold: float = THRESHOLD,
    control: Control | None = None,
) -> CheckReport:
    """Runs `requests`, which are the sweeps of `config`.

    `baseline` is a report's path, and `against` a git revision.
    """
    if baseline is not None and against is not None:
        raise InputError("--baseline and --against both say what to compare with. Give one of them.")
    saved = None if baseline is None else show.load(baseline)
    with open_runner(control) as runner, open_scheduler(runner, cluster, journal) as scheduler:
        checkout = None if against is None else export(against, config.parent, scheduler.folder / "revision")
        points = runner.plan(requests, config.parent)
        if checkout is not None:
            return _against_revision(scheduler, str(config), points, Gate(str(against), checkout, threshold))
        if saved is not None:
            return _against_baseline(scheduler, str(config), points, str(baseline), saved, threshold)
        return _with_budgets(str(config), points, scheduler.sweep(points))


def _with_budgets(
    config: str, planned: Sequence[PlannedPoint], measured: Report, compared: Changes | None = None
) -> CheckReport:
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


def _against_baseline(
    scheduler: Scheduler, config: str, planned: Sequence[PlannedPoint], name: str, baseline: Report, threshold: float
) -> CheckReport:
    require_comparable(name, baseline)
    known = [point.id for point in baseline.points]
    refusal = nothing_in_common(name, known, config, [planned[0].id(planned[0].mode)])
    modes = {point.mode for point in baseline.points}
    if not any(pair(baseline.points, [unmeasured(p, p.mode or mode) for p in planned]).earlier for mode in modes):
        raise refusal
    # Comparing run times needs several samples of each, so run in every sample if the baseline did.
    always_run = any(len(point.times("run")) >= LEAST_SAMPLES for point in baseline.points)
    measured = scheduler.sweep(planned, always_run=always_run)
    found = changes(baseline.points, measured.points, Thresholds(threshold, max(threshold, LOOSE)), measured.complete)
    if compared_nothing(found) and all(point.status == "ok" for point in measured.points):
        raise refusal
    differences = environment_changes(baseline.environments, measured.environments)
    return _with_budgets(
        config, planned, measured, found.model_copy(update={"base": name, "environment_changes": differences})
    )


def _against_revision(scheduler: Scheduler, config: str, planned: Sequence[PlannedPoint], gate: Gate) -> CheckReport:
    both = scheduler.both_sides(planned, gate, lambda both: _judged(config, planned, gate, both))
    unbuilt = [point.error for point in both.base_points if point.status == "error" and point.seconds.build is None]
    if len(unbuilt) == len(both.points) and unbuilt[0] and all(point.status == "ok" for point in both.points):
        raise InputError(
            f"no point can be built at {gate.reference}, so nothing was compared: {unbuilt[0].with_traceback()}"
        )
    return _judged(config, planned, gate, both)


def _judged(config: str, planned: Sequence[PlannedPoint], gate: Gate, both: BothSides) -> CheckReport:
    # Give both sides the same ids, so that they still pair up if the change altered a parameter's default.
    base = [old.model_copy(update={"id": now.id}) for old, now in zip(both.base_points, both.points, strict=True)]
    thresholds = Thresholds(gate.threshold, gate.threshold)
    found = changes(base, both.points, thresholds, both.complete, one_job=True)
    sides = [[both.environment_of(p) for p in points if p.status == "ok"] for points in (base, both.points)]
    resampled = f"Fresh samples decided {both.resampled:,} of {plural(len(both.points), 'point')}."
    compared = found.model_copy(
        update={
            "base": f"{gate.reference} ({gate.checkout.revision[:12]})",
            "environment_changes": [change for change in environment_changes(*sides) if change.name != "git"],
            "notes": [resampled, *found.notes] if both.resampled else found.notes,
        },
    )
    return _with_budgets(config, planned, both, compared).model_copy(update={"base_points": base})

"""Apply a sweep's budget to its points."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from jaxlat.analysis.comparison.ranks import LEAST_SECONDS
from jaxlat.analysis.limits import blame
from jaxlat.errors import did_you_mean
from jaxlat.notation.units import format_bytes, plural
from jaxlat.protocol.outline import unpack
from jaxlat.schema.budget import FITS, GROWTH_KEYS, STEEPNESS, format_figure
from jaxlat.schema.report import Budget, Growth, Point, Report

_POWERS = {"constant": 0, "sublinear": 1, "linear": 1, "superlinear": 3}
"""The highest power of the parameter that each shape allows. Superlinear is taken to mean at most cubic."""


def apply_if_measurable(
    key: str, limit: float | str, points: Sequence[Point], growth: Sequence[Growth], measured: Report
) -> Iterator[Budget]:
    """Applies one budget to the points. If it needs a feature that is unavailable, its result is marked unknown."""
    metric = "compiles." if key.startswith("compiles.") else key
    for point in points:
        if lacking := measured.lacks_to_measure(point, metric):
            message = f"It is unknown whether the budget for {key} held. {lacking[0]}"
            yield Budget(metric=key, point=point.id, limit=limit, passed=False, message=message, unavailable=True)
            return
    outlines = {point.id: point.outline for point in points}
    for budget in apply({key: limit}, points, growth):
        yield budget if budget.passed else blame.with_line(budget, unpack(outlines.get(budget.point or "")))


def apply(limits: Mapping[str, float | str], points: Sequence[Point], growth: Sequence[Growth]) -> Iterator[Budget]:
    for key, limit in limits.items():
        if isinstance(limit, str):
            yield from _growth(key, limit, points, growth)
        elif key == FITS:
            yield from map(_fits, points)
        elif key.startswith("compiles."):
            yield from (_program(key.partition(".")[2], limit, point) for point in points)
        else:
            yield from (_figure(key, limit, point) for point in points)


def _program(name: str, limit: float, point: Point) -> Budget:
    """Applies a limit on one program's compiles. It fails if that name was never seen, since it may be misspelt."""
    counts = point.evidence.compiles_by_program
    value = counts.get(name)
    passed = value is not None and value <= limit
    if value is None:
        message = f"No program called {name} was seen.{did_you_mean(name, counts)}"
    else:
        message = (
            f"{name} was compiled {plural(value, 'time')}, {'within' if passed else 'over'} its budget of {limit:,.0f}."
        )
    return Budget(
        metric="compiles", point=point.id, program=name, limit=limit, value=value, passed=passed, message=message
    )


def _fits(point: Point) -> Budget:
    needed, usable = point.memory.needed, point.evidence.usable_memory
    if needed is None or usable is None:
        why = " It needs a GPU, or compile_for." if point.status == "ok" else ""
        message = f"Whether it fits was not measured, so that budget fails.{why}"
        return Budget(metric=FITS, point=point.id, limit=usable or "the card", passed=False, message=message)
    message = (
        f"It needs {format_bytes(needed)} on one device, "
        f"{'within' if point.fits() else 'over'} the {format_bytes(usable)} that JAX may use."
    )
    return Budget(metric=FITS, point=point.id, limit=usable, value=needed, passed=needed <= usable, message=message)


def _figure(metric: str, limit: float, point: Point) -> Budget:
    value = point.figure(metric)
    passed = value is not None and value <= limit
    if value is None:
        message = f"{metric} was not measured, so its budget of {format_figure(metric, limit)} fails."
    else:
        shown = [format_figure(metric, figure) for figure in (value, limit)]
        if not passed and shown[0] == shown[1]:
            shown = [f"{figure:,.9g}" for figure in (value, limit)]
        message = f"{metric} is {shown[0]}, {'within' if passed else 'over'} its budget of {shown[1]}."
    return Budget(metric=metric, point=point.id, limit=limit, value=value, passed=passed, message=message)


def _stays_under(limit: str, entry: Growth, points: Sequence[Point]) -> bool:
    """Whether, between any two points, the time rises by at most twice what that shape allows."""
    figures = ((point.coordinates(), point.figure(entry.metric)) for point in points if point.id in entry.points)
    values = ((at.get(entry.param, at.get(f"--{entry.param}")), time) for at, time in figures)
    known = sorted((max(x, 1.0), time) for x, time in values if isinstance(x, (int, float)) and time is not None)
    return limit == "cliff" or all(
        later - earlier < LEAST_SECONDS or later <= 2 * earlier * (x_later / x_earlier) ** _POWERS[limit]
        for (x_earlier, earlier), (x_later, later) in itertools.combinations(known, 2)
    )


def _growth(key: str, limit: str, points: Sequence[Point], growth: Sequence[Growth]) -> Iterator[Budget]:
    measured = {point.id for point in points if point.status == "ok"}
    entries = [g for g in growth if g.metric in GROWTH_KEYS[key] and len(measured.intersection(g.points)) >= 3]
    if not entries:
        message = "Growth was not measured, so its budget fails. It needs three values of a numeric parameter."
        yield Budget(metric=key, point=points[0].id, limit=limit, passed=False, message=message)
    for entry in entries:
        verdict = f"{entry.metric} is {'a cliff' if entry.shape == 'cliff' else entry.shape} in {entry.param}"
        if entry.shape == "unclear":
            # An unclear time may just be noise. That excuse holds only under `growth`, and never for a count.
            passed = key == "growth" and entry.metric != "equations" and _stays_under(limit, entry, points)
            outcome = f"but no rise is steeper than {limit} allows." if passed else f"so its budget of {limit} fails."
            message = f"{verdict}, {outcome}"
        else:
            passed = STEEPNESS[entry.shape] <= STEEPNESS[limit]
            message = f"{verdict}, {'within' if passed else 'over'} its budget of {limit}."
        metric = f"{entry.metric}_growth"
        yield Budget(
            metric=metric, point=entry.points[0], limit=limit, value=entry.shape, passed=passed, message=message
        )

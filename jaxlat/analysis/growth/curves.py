"""How tracing, compiling and the equations grow with each swept number."""

import statistics
from collections.abc import Sequence

from jaxlat.analysis.growth import axes
from jaxlat.analysis.growth.shapes import Fit, classify
from jaxlat.analysis.growth.stats import relative_deviation
from jaxlat.schema.report import Growth, Point

METRICS = ("trace", "compile", "equations")

# Three samples say little about noise, and one says nothing, so assume at least this much noise.
_LEAST_NOISE, _UNKNOWN_NOISE, _LEAST_SECONDS = 0.05, 0.20, 0.004
_COUNT_NOISE = 0.01
_WORST_OUTLIER = 3.0
"""How much slower than its neighbours one sample can be on a busy machine."""


def growth_of(points: Sequence[Point]) -> list[Growth]:
    return [
        _growth(sorted(line, key=lambda point: _x(point, param)), param, metric)
        for sweep in axes.by_sweep(points)
        for param in axes.numeric(sweep)
        for line in axes.along(sweep, param)
        for metric in METRICS
        if len({_x(point, param) for point in line}) == len(line) > 1
    ]


def _x(point: Point, param: str) -> float:
    return float(axes.number(point, param))


def _growth(line: list[Point], param: str, metric: str) -> Growth:
    measured = [(point, y) for point in line if (y := point.figure(metric)) is not None]
    xs = [_x(point, param) for point, _ in measured]
    ys = [y for _, y in measured]
    bounded = False
    if metric == "equations":
        fit = _classify_counts(xs, ys)
    else:
        deviations = [relative_deviation(point.times(metric)) for point, _ in measured]
        known = [deviation for deviation in deviations if deviation is not None]
        usual = max(statistics.median(known), _LEAST_NOISE) if known else _UNKNOWN_NOISE
        sigmas = [max(y * max(usual, d or 0.0), _LEAST_SECONDS) for y, d in zip(ys, deviations, strict=True)]
        if bound := _telling_timeout(line, param, metric, xs, ys):
            xs = [*xs, bound[0]]
            ys = [*ys, bound[1]]
            sigmas = [*sigmas, bound[1] * usual]
            bounded = True
        fit = classify(xs, ys, sigmas)
        if not known and not bounded and _may_be_noise(fit, xs, ys, sigmas):
            fit = Fit("unclear")
        if bounded and fit.shape in ("constant", "sublinear", "linear"):
            fit = Fit("unclear")  # The true time is higher still.
    return Growth(
        param=axes.name_of(line[0], param),
        metric=metric,
        shape=fit.shape,
        points=[point.id for point in line],
        slope=fit.slope,
        after=fit.after,
        between=fit.between,
        lower_bound=bounded,
    )


def _may_be_noise(fit: Fit, xs: list[float], ys: list[float], sigmas: list[float]) -> bool:
    """Says whether noise could explain a curve with one sample a point.

    It could explain a fall, a small and ragged rise, or a rise that rests on one slow sample.
    """
    if fit.shape in ("constant", "unclear"):
        return False
    half = len(ys) // 2
    small = statistics.median(ys[-half:]) < 2 * statistics.median(ys[:half]) and max(ys) < 2 * _WORST_OUTLIER * min(ys)
    if ys[-1] <= ys[0] or (small and ys != sorted(ys)):
        return True
    slowest = ys.index(max(ys))
    xs, rest, sigmas = ([*values[:slowest], *values[slowest + 1 :]] for values in (xs, ys, sigmas))
    flat = max(rest) < 1.5 * min(rest) or classify(xs, rest, sigmas).shape == "constant"
    return flat and ys[slowest] < _WORST_OUTLIER * max(rest)


def _classify_counts(xs: list[float], ys: list[float]) -> Fit:
    """Counts have no noise, so the slightest steady rise is real."""
    if len(ys) > 1 and len(set(ys)) == 1:
        return Fit("constant")
    rise = max(ys, default=0) - min(ys, default=0)
    return classify(xs, ys, [max(min(y, rise) * _COUNT_NOISE, 0.3) for y in ys])


def _telling_timeout(
    line: list[Point], param: str, metric: str, xs: list[float], ys: list[float]
) -> tuple[float, float] | None:
    """Returns a timeout as a data point if it lies well above where the points were heading. It is a lower bound."""
    for point in line:
        error, x = point.error, _x(point, param)
        if point.status == "timeout" and error and error.phase == metric and error.seconds and xs and x > xs[-1]:
            slope = max((ys[-1] - ys[0]) / (xs[-1] - xs[0]), 0.0) if len(xs) > 1 else 0.0
            return (x, error.seconds) if error.seconds > 1.5 * (ys[-1] + slope * (x - xs[-1])) else None
    return None

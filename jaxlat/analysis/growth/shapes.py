"""Which of a few shapes a measured curve has.

A log-log slope cannot take 0, and a fixed cost gives a line and a parabola the same one. So each shape is
fitted, weighted by the points' noise, and pays a penalty for every term it uses.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jaxlat.analysis.growth.stats import weighted_fit
from jaxlat.schema.report import Shape

_PENALTY = 4.0
"""Each term of a fit costs this much χ², which is what a deviation of two sigma costs."""
_TIE = 2.0
_WORST_FIT = 4.0
"""The χ² a point above which no shape describes the curve."""
_POWERS = (1.5, 1.75, 2.0, 2.25, 2.5, 3.0, 3.5, 4.0)
_ROOTS = (0.01, 0.25, 0.5, 0.7)
"""The first is a logarithm, for all that one can tell."""
_MOST_KNEES = 12
_FACTORS = tuple(1.25 * 1.1**k for k in range(20))
"""Growth from one point to the next. Faster than the last of these is a cliff for all that one can tell."""
_CLIFF_JUMP = 2.0


@dataclass(frozen=True)
class Fit:
    shape: Shape
    misfit: float = 0.0
    terms: int = 0
    slope: float | None = None
    between: tuple[float, float] | None = None
    after: float | None = None

    @property
    def score(self) -> float:
        return self.misfit + _PENALTY * self.terms


def classify(xs: Sequence[float], ys: Sequence[float], sigmas: Sequence[float]) -> Fit:
    """Finds the shape of the growth.

    `xs` are distinct and rising, and there must be three to tell a curve from a line.
    """
    if len(xs) < 3:
        return Fit("unclear")
    whole = _best(xs, ys, sigmas)
    if len(xs) == 3 or ys[1] <= _CLIFF_JUMP * ys[0] or whole.shape in ("linear", "superlinear"):
        return whole
    if whole.shape == "cliff" and whole.between != (xs[0], xs[1]):
        return whole
    # A program with 0 or 1 of something often lacks whole parts, so judge its growth from the larger values.
    rest = _best(xs[1:], ys[1:], sigmas[1:])
    if rest.shape in ("linear", "superlinear"):
        return dataclasses.replace(rest, after=xs[0])
    return Fit("sublinear") if rest.shape in ("constant", "sublinear") else whole


def _best(xs: Sequence[float], ys: Sequence[float], sigmas: Sequence[float]) -> Fit:
    best: dict[Shape, Fit] = {}
    for fit in _candidates(xs, ys, sigmas):
        if fit.shape not in best or fit.score < best[fit.shape].score:
            best[fit.shape] = fit
    first, *others = sorted(best.values(), key=lambda fit: fit.score)
    if first.misfit > _WORST_FIT * len(xs):
        # No formula fits, yet some curves have their shape by definition.
        if _steepens(xs, ys):
            return Fit("superlinear")
        return Fit("sublinear" if _flattens(xs, ys) else "unclear")
    tied = {fit.shape for fit in (first, *others) if fit.score - first.score < _TIE}
    if tied == {"linear", "sublinear"}:
        return best["linear"]  # It grows no faster than that.
    return Fit("unclear") if len(tied) > 1 else first


def _flattens(xs: Sequence[float], ys: Sequence[float]) -> bool:
    """Whether the values never rise, or else stay above their chord and have a far flatter second half."""
    steps = [after - before for before, after in itertools.pairwise(ys)]
    if max(steps) <= 0:
        return True

    def slope(start: int, end: int) -> float:
        return (ys[end] - ys[start]) / (xs[end] - xs[start])

    middle = len(xs) // 2
    above = all(slope(0, index) >= slope(0, -1) for index in range(1, len(xs)))
    return min(steps) >= 0 and above and slope(middle, -1) < 0.75 * slope(0, middle)


def _steepens(xs: Sequence[float], ys: Sequence[float]) -> bool:
    slopes = [(ys[i] - ys[i - 1]) / (xs[i] - xs[i - 1]) for i in range(1, len(xs))]
    return len(slopes) > 2 and slopes[0] > 0 and all(b > 1.1 * a for a, b in itertools.pairwise(slopes))


def _candidates(xs: Sequence[float], ys: Sequence[float], sigmas: Sequence[float]) -> Iterator[Fit]:
    span = xs[-1] - xs[0]
    along = [(x - xs[0]) / span for x in xs]
    if constant := weighted_fit([], ys, sigmas):
        yield Fit("constant", constant[1], 1)
    if line := weighted_fit([along], ys, sigmas):
        slope = line[0][1] / span
        yield Fit("linear", line[1], 2, slope=slope) if slope > 0 else Fit("sublinear", line[1], 3)
    origin = min(xs[0], 0)
    curves = [[((x - origin) / (xs[-1] - origin)) ** power for x in xs] for power in _POWERS]
    # For evenly spaced points this is `factor` from each to the next.
    steps = min(len(xs) - 1, 12)
    curves += [[math.pow(factor, steps * (t - 1)) for t in along] for factor in _FACTORS if factor**steps >= 4]
    for curve in curves:
        if (bent := weighted_fit([curve], ys, sigmas)) and bent[0][1] > 0:
            yield Fit("superlinear", bent[1], 3)
    # A root, which may fall as well as rise; and a line that levels off.
    flattening = [[((x - origin + 1e-3 * span) / span) ** power for x in xs] for power in _ROOTS]
    knees = along[1 : -1 : math.ceil(len(xs) / _MOST_KNEES)]
    flattening += [[min(t, knee) for t in along] for knee in knees if len(xs) > 3]
    for curve in flattening:
        if bent := weighted_fit([curve], ys, sigmas):
            yield Fit("sublinear", bent[1], 3)
    jumps = [i for i in range(1, len(xs)) if ys[i] > _CLIFF_JUMP * ys[i - 1]]
    for at in sorted(jumps, key=lambda i: ys[i - 1] / ys[i])[:3]:
        step = [float(i >= at) for i in range(len(xs))]
        for columns in ([step], [step, along]):
            stepped = weighted_fit(columns, ys, sigmas)
            if stepped and stepped[0][1] > (_CLIFF_JUMP - 1) * ys[at - 1]:
                yield Fit("cliff", stepped[1], 2 + len(columns), between=(xs[at - 1], xs[at]))

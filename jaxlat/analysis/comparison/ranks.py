"""Whether a time has changed: the Hodges–Lehmann ratio, with exact rank bounds."""

import functools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from jaxlat.analysis.comparison import THRESHOLD
from jaxlat.schema.compare import Verdict

LEAST_SECONDS, LEAST_SAMPLES = 0.05, 3
LEAST_CALL_SECONDS = 20e-6
"""A rise in each call that is smaller than this is lost in the noise of dispatch."""
_ONE_IN = 20
"""Each of the two bounds is wrong at most one time in this many."""
_MOST_EXACT_PAIRS = 2500


class Ratio(NamedTuple):
    value: float
    lower: float | None = None
    upper: float | None = None


@functools.cache
def bound_rank(m: int, n: int) -> int:
    """Returns the largest k with P(U < k) ≤ 5% for the Mann–Whitney U: the k-th smallest ratio is the lower bound."""
    if m * n > _MOST_EXACT_PAIRS:
        deviation = math.sqrt(m * n * (m + n + 1) / 12)
        return math.floor(statistics.NormalDist(m * n / 2, deviation).inv_cdf(1 / _ONE_IN) + 0.5)
    # The orderings with U = u are the coefficients of the Gaussian binomial, built a factor at a time.
    ways = [1] + [0] * (m * n)
    for i in range(1, m + 1):
        for u in range(m * n, n + i - 1, -1):
            ways[u] -= ways[u - n - i]
        for u in range(i, m * n + 1):
            ways[u] += ways[u - i]
    below, total = 0, math.comb(m + n, m)
    return next(k for k, count in enumerate(ways) if (below := below + count) * _ONE_IN > total)


def ratio_of(before: Sequence[float], after: Sequence[float]) -> Ratio | None:
    """Estimates after / before. The result has no bounds if a side has under three samples."""
    if not before or not after or min(before) <= 0:
        return None
    ratios = sorted(new / old for old in before for new in after)
    if not math.isfinite(ratios[-1]):
        return None
    middle = statistics.median(ratios)
    if min(len(before), len(after)) < LEAST_SAMPLES:
        return Ratio(middle)
    rank = bound_rank(len(before), len(after))
    return Ratio(middle, ratios[rank - 1], ratios[-rank])


def judge(ratio: Ratio | None, rise: float, threshold: float = THRESHOLD) -> Verdict:
    """Returns the verdict on a time that is paid once. `rise` is in seconds."""
    if ratio is None or ratio.lower is None or ratio.upper is None:
        return "inconclusive"
    if ratio.lower > 1 and ratio.value > 1 + threshold and rise > LEAST_SECONDS:
        return "regressed"
    if ratio.upper < 1 and ratio.value < 1 / (1 + threshold) and -rise > LEAST_SECONDS:
        return "improved"
    return "unchanged" if ratio.upper < 1 + threshold or rise < LEAST_SECONDS else "inconclusive"


def judge_call(ratio: Ratio | None, rise: float, threshold: float, bar: float) -> Verdict:
    """Judges a time that is paid at every call. A rise under `LEAST_SECONDS` counts if it is surely above `bar`."""
    verdict = judge(ratio, rise, threshold)
    bar = max(bar, 1 + threshold)
    if ratio is None or ratio.lower is None or ratio.value <= bar or not LEAST_CALL_SECONDS < rise <= LEAST_SECONDS:
        return verdict
    return "regressed" if ratio.lower > bar else "inconclusive"


def judge_count(before: float, after: float, threshold: float) -> Verdict:
    if after - before > before * threshold:
        return "regressed"
    return "improved" if before - after > after * threshold else "unchanged"

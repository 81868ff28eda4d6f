"""When a gate has sampled a point enough.

Looking after every pair of samples gives noise more chances, so an early verdict must be far clearer than the last
look's. The tests simulate this against batches of a fixed size: the false-alarm rate stays the same.
"""

from collections.abc import Iterator, Sequence

from jaxlat.analysis.comparison import ranks
from jaxlat.analysis.comparison.points import Thresholds, Times, compare_points, compare_time, timed
from jaxlat.schema.report import Point

FIRST_BATCH, SECOND_BATCH = 5, 10
_LEAST_TO_CONDEMN, _LEAST_FOR_A_COUNT = 5, 2
_FAR_ABOVE, _FAR_SECONDS = 1.4, 0.25


def is_decided(metrics: Sequence[Times], threshold: float) -> bool:
    return is_plainly_slower(metrics, threshold) or all(_plainly_cleared(times, threshold) for times in metrics)


def is_plainly_slower(metrics: Sequence[Times], threshold: float) -> bool:
    """Says whether, in some metric, every new sample is a regression from every old one."""
    return any(_plainly_slower(times, threshold) for times in metrics)


def _plainly_slower(times: Times, threshold: float) -> bool:
    if min(len(times.old), len(times.new)) < _LEAST_TO_CONDEMN:
        return False
    slowest, quickest = max(times.old), min(times.new)
    if (
        times.call_bar is not None
        and quickest > max(times.call_bar, 1 + threshold) * slowest + ranks.LEAST_CALL_SECONDS
    ):
        return True
    return quickest > max((1 + threshold) * slowest, slowest + ranks.LEAST_SECONDS)


def script_has_regressed(base: Point, new: Point, threshold: float) -> bool:
    """Says whether a script's regression is sure already. Each of its samples is a whole run, so few are taken.

    A count has no noise, but a script may compile less once its first run has left files, so it takes two runs. A time
    takes three, the fewest that give bounds, and every new one must be far above every old one.
    """
    runs = min(len(base.samples), len(new.samples))
    if base.status != "ok" or new.status != "ok" or runs < _LEAST_FOR_A_COUNT:
        return False
    found = compare_points(base, new, Thresholds(threshold, threshold))
    if any(one.verdict == "regressed" and one.metric.startswith("compiles") for one in found):
        return True
    bar = _FAR_ABOVE * (1 + threshold)
    return runs >= ranks.LEAST_SAMPLES and any(
        min(times.new) > max(bar * max(times.old), max(times.old) + _FAR_SECONDS) for times in timed(base, new).values()
    )


def needs_fresh_samples(metrics: Sequence[Times], threshold: float) -> bool:
    """Says whether the first batch of samples leaves the verdict in doubt."""
    doubted = {"regressed", "inconclusive"}.intersection(_verdicts(metrics, threshold))
    return bool(doubted) and not is_plainly_slower(metrics, threshold)


def _verdicts(metrics: Sequence[Times], threshold: float) -> Iterator[str]:
    return (compare_time("", "", times, threshold).verdict for times in metrics)


def _plainly_cleared(times: Times, threshold: float) -> bool:
    """Says whether even the upper bound would not be a regression."""
    found = compare_time("", "", times, threshold)
    if found.upper is None or found.verdict not in ("unchanged", "improved"):
        return False
    return found.upper < 1 + threshold or (found.upper - 1) * (found.before or 0.0) < ranks.LEAST_SECONDS

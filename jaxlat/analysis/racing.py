"""Which candidates are worth another sample."""

from collections.abc import Sequence

from jaxlat.analysis import tuning
from jaxlat.analysis.comparison import THRESHOLD, ranks
from jaxlat.schema.report import Point
from jaxlat.schema.tune import Candidate

_SOONER = 1 / (1 + THRESHOLD)
_BAD_LUCK = (1.4, 1.1)
"""How much too slow the best of one sample, and of two, may plausibly be."""


def has_lost(times: Sequence[float], to_beat: float) -> bool:
    """Even with bad luck in every sample so far."""
    return bool(times) and min(times) > to_beat * (_BAD_LUCK[len(times) - 1] if len(times) <= len(_BAD_LUCK) else 1)


def settled(default: Point, others: Sequence[Point], calls: int | None) -> list[bool]:
    """For the default, and then each of the others: whether more samples would hardly change the answer."""
    candidates = [tuning.assess(default, point) for point in others]
    ratios = [candidate.compile_ratio for candidate in candidates if candidate.compile_ratio and _may_win(candidate)]
    leader = min([_SOONER, *ratios])

    def is_settled(point: Point, candidate: Candidate) -> bool:
        if point.status != "ok" or candidate.outputs_match is False:
            return point.status != "interrupted"
        if len(point.samples) >= ranks.LEAST_SAMPLES:
            return point.settings.cache == "warm" or _is_decided(candidate, calls)
        # One that is plainly sooner gets its bounds even behind the leader: it may suit another length of job.
        behind = (candidate.compile_ratio or 0) > tuning.PLAINLY_SOONER
        return behind and has_lost(point.times("compile"), leader * (default.seconds.compile or 0.0))

    done = list(map(is_settled, others, candidates))
    return [all(done), *done]


def _may_win(candidate: Candidate) -> bool:
    usable = candidate.settings.cache == "cold" and candidate.status == "ok" and candidate.outputs_match is not False
    return usable and (candidate.run_ratio or 1) < tuning.LOOKS_SLOWER


def _is_decided(candidate: Candidate, calls: int | None) -> bool:
    if candidate.compile_bounds is None or (candidate.compile_ratio or 1) >= _SOONER:
        return True
    if candidate.compile_bounds[1] >= _SOONER:
        return False
    if candidate.run_bounds is None or candidate.run_ratio is None:
        return True
    if calls:
        wins = candidate.safe_calls is None or calls < candidate.safe_calls
        return wins or calls >= (candidate.break_even_calls or calls + 1)
    lower = candidate.run_bounds[0]
    return lower > tuning.LOOKS_SLOWER or (lower <= 1 and candidate.run_ratio < 1 + THRESHOLD)

"""The one rule of `tune` and `fix`: which candidate to recommend, and which is worth another sample.

A candidate is recommended if it is sooner beyond noise, gives the same outputs, has a known cost in each call, and is
still ahead when the job ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from jaxlat.analysis.choice.effects import Effect
from jaxlat.analysis.comparison import THRESHOLD, ranks
from jaxlat.protocol.rewrites import REWRITES

USUAL_CALLS = 100
"""A job is taken to make this many calls, unless `--calls` says otherwise."""
PLAINLY_SOONER = 0.75
"""Even a single pair of samples seldom shows this ratio by chance."""
_SOONER = 1 / (1 + THRESHOLD)
_WORTH_A_REWRITE, _LEAST_FOR_A_REWRITE = 0.8, 0.1
"""A change to the code must reach this ratio, and save this many seconds."""
_A_FURTHER_STEP = 0.05
"""A second change, or one by hand, must save this share of the original's time beyond the simpler candidate."""
_LOOKS_SLOWER = 1.25
_FAR_SLOWER = 3
"""The run time of one program can differ twofold from process to process, but not by this much."""
_BAD_LUCK = {1: 1.4, 2: 1.1}
"""How much too slow the best of one sample, and of two, may plausibly be."""


@dataclass(frozen=True)
class Rule:
    calls: int | None = None
    out_of_time: bool = False
    """If a time limit has ended the race, a candidate that is plainly ahead will do."""

    def choose(self, effects: Sequence[Effect]) -> Effect | None:
        best = self.most_promising([effect for effect in effects if effect.verdict == "improved"])
        if best is None and self.out_of_time:
            return self.most_promising([effect for effect in effects if (effect.ratio or 1) <= PLAINLY_SOONER])
        return best

    def most_promising(self, effects: Sequence[Effect]) -> Effect | None:
        """Chooses on the samples so far, however few. More work for the user must bring clearly more."""

        def cost(effect: Effect) -> float:
            seconds = self.job_seconds(effect)
            changes = len(effect.rewrites) + effect.changes_options
            if any(REWRITES[name].by_hand for name in effect.rewrites):
                seconds = seconds / _WORTH_A_REWRITE + _A_FURTHER_STEP * effect.before
            return seconds + _A_FURTHER_STEP * effect.before if changes > 1 else seconds

        return min(filter(self.looks_to_pay, effects), key=cost, default=None)

    def job_seconds(self, effect: Effect) -> float:
        """Returns what the job takes with this candidate, less what the original's own calls take."""
        slower = max((effect.run_ratio or 1.0) - 1, 0.0) * (effect.original.seconds.run or 0.0)
        return effect.after + (self.calls or USUAL_CALLS) * slower

    def looks_to_pay(self, effect: Effect) -> bool:
        if not looks_sooner(effect) or effect.is_warm_cache:
            return looks_sooner(effect)
        if not has_known_cost(effect) or self.job_seconds(effect) >= effect.before:
            return False
        if self.calls:
            return effect.safe_calls is None or self.calls < effect.safe_calls
        # A job of unknown length may be long, and the persistent cache is its better answer than a slower setting.
        return bool(effect.rewrites) or (effect.break_even_calls is None and (effect.run_ratio or 1) < _LOOKS_SLOWER)

    def settled(self, effects: Sequence[Effect]) -> list[bool]:
        """Says of each candidate whether more samples would hardly change the answer."""
        leading = min((effect.ratio or 1 for effect in effects if _may_win(effect)), default=1)
        return [
            any(_is_outclassed(effect, other) for other in effects)
            or self._is_settled(effect, min(leading, _ratio_needed(effect)))
            for effect in effects
        ]

    def _is_settled(self, effect: Effect, ratio_to_beat: float) -> bool:
        if not _is_usable(effect):
            return effect.point.status != "interrupted"
        times = effect.point.times(effect.metric)
        has_lost = bool(times) and min(times) > ratio_to_beat * effect.before * _BAD_LUCK.get(len(times), 1)
        if len(effect.point.samples) < ranks.LEAST_SAMPLES:
            # Keep sampling a candidate that is clearly sooner, even if it is not the best: it may suit a shorter job.
            return has_lost and (effect.ratio or 0) > PLAINLY_SOONER
        is_beaten = has_lost and (effect.ratio or 0) * _SOONER > ratio_to_beat
        return is_beaten or effect.is_warm_cache or self._is_decided(effect)

    def _is_decided(self, effect: Effect) -> bool:
        if effect.bounds is None or (effect.ratio or 1) >= _ratio_needed(effect):
            return True
        if effect.bounds[1] >= _SOONER:
            return False
        if effect.run_bounds is None or effect.run_ratio is None:
            return True
        if self.calls:
            surely_loses = effect.break_even_calls is not None and self.calls >= effect.break_even_calls
            return surely_loses or self.looks_to_pay(effect)
        surely_slower = effect.run_bounds[0] > _LOOKS_SLOWER
        no_slower = effect.run_bounds[0] <= 1 and effect.run_ratio < 1 + THRESHOLD
        return bool(effect.rewrites) or surely_slower or no_slower


def looks_sooner(effect: Effect) -> bool:
    """Judges on the samples so far, however few."""
    least = _LEAST_FOR_A_REWRITE if effect.rewrites else ranks.LEAST_SECONDS
    return _is_usable(effect) and (effect.ratio or 1) <= _ratio_needed(effect) and (effect.saved or 0) >= least


def has_known_cost(effect: Effect) -> bool:
    """Whether the cost of each call is known. If the original never finishes, it is enough that the candidate ran."""
    return effect.run_ratio is not None or (effect.original.status != "ok" and effect.was_run)


def _ratio_needed(effect: Effect) -> float:
    return _WORTH_A_REWRITE if effect.rewrites else _SOONER


def _is_usable(effect: Effect) -> bool:
    point = effect.point
    return point.status == "ok" and not point.evidence.not_applicable and effect.outputs_match is not False


def _is_outclassed(effect: Effect, other: Effect) -> bool:
    """Whether `other` is as soon, runs far quicker and asks no more of the user. Then `effect` suits no job at all."""
    if not (_is_usable(effect) and _is_usable(other)) or other.is_warm_cache or other.rewrites != effect.rewrites:
        return False
    if effect.run_ratio is None or other.run_ratio is None:
        return False
    return other.after <= effect.after and effect.run_ratio > _FAR_SLOWER * max(other.run_ratio, 1)


def _may_win(effect: Effect) -> bool:
    return _is_usable(effect) and not effect.is_warm_cache and (effect.run_ratio or 1) < _LOOKS_SLOWER

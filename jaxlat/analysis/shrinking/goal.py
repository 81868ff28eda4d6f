"""What a smaller program must still show, to count as slow for the same reason."""

from dataclasses import dataclass

from jaxlat.analysis.profile import slow_part
from jaxlat.analysis.profile.slow_part import SlowPart, Timing

_IN_A_TRIAL, _IN_THE_CHECK = 0.6, 0.5
"""These are the shares of the original's seconds that must be left. The check asks for less, to allow for noise."""
_LATER_ON = 0.8
"""Later cuts must keep this much of what the first one has, or the search would trade seconds for a few operations."""
_LONGEST_WAIT = 20.0
"""If the original never ended, a trial need not show more than this many seconds in the same place."""
_LEAST_RATIO, _RATIO_ENOUGH, _LEAST_RISE = 1.3, 8.0, 0.25
"""A slowdown of under 30%, or under a quarter of a second, cannot be told from noise in one compile."""
_LEAST_RISE_IN_A_TRIAL = 0.03
"""A trial can show less, because it must keep the ratio, and a short one is measured twice."""
_SHARE_OF_THE_RISE = 0.3
_HEADROOM, _START = 1.5, 1.0


@dataclass(frozen=True)
class Goal:
    part: SlowPart
    seconds: float
    """The part must keep a good share of these."""
    must_finish: bool
    ratio: float | None = None
    """Under `--good`, the compile takes this many times as long as on that release. A good share of that must stay."""

    def is_met_by(self, timing: Timing, first_cut: Timing | None) -> bool:
        least = _IN_A_TRIAL * self.seconds
        if first_cut is not None:
            least = max(least, _LATER_ON * min(self.part.seconds_in(first_cut), self.seconds))
        return (timing.finished or not self.must_finish) and self.part.seconds_in(timing) >= least

    def _is_slower(self, bad: Timing, good: Timing, share: float) -> bool:
        return good.finished and bad.seconds >= (1 + share * ((self.ratio or 1.0) - 1)) * good.seconds

    def shows_the_slowdown(self, bad: Timing, good: Timing) -> bool:
        rise = bad.seconds - good.seconds
        in_the_part = self.part.seconds_in(bad) - self.part.seconds_in(good)
        is_slower = self._is_slower(bad, good, _LATER_ON)
        return is_slower and rise >= _LEAST_RISE_IN_A_TRIAL and in_the_part >= _SHARE_OF_THE_RISE * rise

    def is_confirmed_by(self, bad: Timing, good: Timing | None) -> bool:
        """Judges the final check, which has no profile."""
        is_slower = good is None or self._is_slower(bad, good, _IN_THE_CHECK)
        return is_slower and bad.seconds >= _IN_THE_CHECK * self.seconds

    @property
    def may_be_only_size(self) -> bool:
        """A slow kernel is known to be slow for its size. A pass may just have much to do."""
        return self.part.name is not None and self.must_finish and self.ratio is None

    def is_a_quarter_in(self, timing: Timing) -> bool:
        """Whether a quarter of the program takes about a quarter of the seconds, to within a factor of two."""
        return 1 / 8 <= self.part.seconds_in(timing) / self.part.seconds <= 1 / 2

    def time_limit(self, best: Timing) -> float:
        """Returns the time that a trial may take, given the compile of the program that it was cut from."""
        if self.must_finish:
            return 2 * (best.seconds + _START)
        return _HEADROOM * (best.seconds - self.part.seconds_in(best)) + self.seconds + _START


def of_one_release(original: Timing, most_wait: float) -> Goal | None:
    part = slow_part.find(original)
    return None if part is None else _keeping(part, original, most_wait, None)


def of_slowdown(bad: Timing, good: Timing, most_wait: float) -> Goal | None:
    """Returns `None` if the same module is not clearly slower on the one release than on the other."""
    if not good.finished or bad.seconds < max(_LEAST_RATIO * good.seconds, good.seconds + _LEAST_RISE):
        return None
    ratio = min(bad.seconds / good.seconds, _RATIO_ENOUGH)
    part = slow_part.find(bad)
    if part is not None and part.seconds - part.seconds_in(good) >= _SHARE_OF_THE_RISE * (bad.seconds - good.seconds):
        return _keeping(part, bad, most_wait, ratio)
    # Everything has become a little slower. A small program shows that as well as a large one, if it can be measured.
    name = max(bad.parts, key=lambda name: bad.parts[name] - good.parts.get(name, 0.0))
    return Goal(SlowPart(bad.parts[name], name), _SHARE_OF_THE_RISE * _LEAST_RISE_IN_A_TRIAL, bad.finished, ratio)


def _keeping(part: SlowPart, original: Timing, most_wait: float, ratio: float | None) -> Goal:
    seconds = part.seconds if original.finished else min(part.seconds, most_wait, _LONGEST_WAIT)
    return Goal(part, seconds, original.finished, ratio)

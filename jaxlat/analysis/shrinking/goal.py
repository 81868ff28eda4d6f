"""What a smaller program must still show, to count as slow for the same reason."""

import dataclasses
from dataclasses import dataclass

from jaxlat.analysis.profile import slow_part
from jaxlat.analysis.profile.slow_part import SlowPart, Timing

_IN_A_TRIAL, _IN_THE_CHECK = 0.6, 0.5
"""These shares of the original's seconds must be left. The final check asks for less, to allow for noise."""
_OF_THE_FIRST, _OF_THE_RATIO = 0.8, 0.8
"""A trial must keep these shares of the first accepted program's seconds, and of the ratio to `--good`.

The search would otherwise trade away the slowness for a few operations.
"""
_WITHIN_NOISE = 0.35
"""On a busy machine, the same compile can take as little as this share of its time in another run."""
_LONGEST_WAIT = 20.0
"""If the original never ended, it counts as having spent at most this many seconds in its slow part."""
_LEAST_RATIO, _LEAST_RISE = 1.3, 0.25
"""A slowdown of under 30%, or under a quarter of a second, cannot be told from noise in one compile."""
_LEAST_RISE_IN_A_TRIAL = 0.03
"""A trial can show less, because it must keep the ratio, and a short one is measured twice."""
_RATIO_ENOUGH, _RATIO_ENOUGH_IF_ENDLESS = 8.0, 3.0
"""No more than these ratios are asked for. A larger one says nothing new, and an endless compile must be waited for."""
_SHARE_OF_THE_RISE = 0.3
"""A slowdown is in a part if that part has gained at least this share of it."""
_HEADROOM, _SPARE_SECONDS = 1.5, 1.0


@dataclass(frozen=True)
class Goal:
    part: SlowPart
    seconds: float
    """The part must keep a good share of these."""
    must_finish: bool
    ratio: float | None = None
    """Under `--good`, the compile takes this many times as long as on that release. A good share of that must stay."""

    def is_met_by(self, timing: Timing, first_accepted: Timing | None) -> bool:
        least = _IN_A_TRIAL * self.seconds
        if first_accepted is not None:
            least = max(least, _OF_THE_FIRST * min(self.part.seconds_in(first_accepted), self.seconds))
        return (timing.finished or not self.must_finish) and self.part.seconds_in(timing) >= least

    def may_be_noise(self, timing: Timing) -> bool:
        """Whether this compile may be quicker than the original only because the machine was busier then."""
        return self.must_finish and timing.finished and self.part.seconds_in(timing) >= _WITHIN_NOISE * self.seconds

    def with_second_sample(self, original: Timing) -> "Goal":
        """Goes by the quicker of two compiles of the original, since noise only ever adds time."""
        if not self.may_be_noise(original):
            return self
        return dataclasses.replace(self, seconds=min(self.seconds, self.part.seconds_in(original)))

    def shows_the_slowdown(self, bad: Timing, good: Timing) -> bool:
        rise = bad.seconds - good.seconds
        is_in_the_part = self.part.seconds_in(bad) - self.part.seconds_in(good) >= _SHARE_OF_THE_RISE * rise
        return self._keeps_the_ratio(bad, good, _OF_THE_RATIO) and rise >= _LEAST_RISE_IN_A_TRIAL and is_in_the_part

    def is_confirmed_by(self, bad: Timing, good: Timing | None) -> bool:
        """Judges the final check, which has no profile."""
        is_slower = good is None or self._keeps_the_ratio(bad, good, _IN_THE_CHECK)
        return is_slower and bad.seconds >= _IN_THE_CHECK * self.seconds

    def _keeps_the_ratio(self, bad: Timing, good: Timing, share: float) -> bool:
        return good.finished and bad.seconds >= (1 + share * ((self.ratio or 1.0) - 1)) * good.seconds

    @property
    def may_be_only_size(self) -> bool:
        """A slow kernel is known to be slow for its size. A pass may just have much to do."""
        return self.part.name is not None and self.must_finish and self.seconds > 0

    def is_a_quarter_in(self, timing: Timing) -> bool:
        """Whether a quarter of the program takes about a quarter of the seconds, to within a factor of two.

        Under `--good` a yes does not end the search, and it is enough that the quarter has some and not most of them.
        """
        share = self.part.seconds_in(timing) / self.part.seconds
        return 1 / 8 <= share <= 1 / 2 if self.ratio is None else 1 / 50 <= share <= 2 / 3

    def with_only_the_ratio(self) -> "Goal":
        """Returns the goal for a slowdown that is spread over the whole program, so that any piece shows it."""
        return dataclasses.replace(self, seconds=0.0)

    def time_limit(self, best: Timing) -> float:
        """Returns the time that a trial may take, given the compile of the program that it was cut from."""
        if self.must_finish:
            return 2 * (best.seconds + _SPARE_SECONDS)
        return _HEADROOM * (best.seconds - self.part.seconds_in(best)) + self.seconds + _SPARE_SECONDS


def of_one_release(original: Timing, most_wait: float) -> Goal | None:
    """Returns `None` if no part stands out. `most_wait` bounds the trials of a compile that never ends."""
    if (part := slow_part.find(original)) is None:
        return None
    seconds = part.seconds if original.finished else min(part.seconds, most_wait, _LONGEST_WAIT)
    return Goal(part, seconds, original.finished)


def of_slowdown(bad: Timing, good: Timing, most_wait: float) -> Goal | None:
    """Returns `None` if the module is not clearly slower on the one release than on the other."""
    if not good.finished or bad.seconds < max(_LEAST_RATIO * good.seconds, good.seconds + _LEAST_RISE):
        return None
    ratio = min(bad.seconds / good.seconds, _RATIO_ENOUGH if bad.finished else _RATIO_ENOUGH_IF_ENDLESS)
    part = slow_part.find(bad)
    if part is None or part.seconds - part.seconds_in(good) < _SHARE_OF_THE_RISE * (bad.seconds - good.seconds):
        name = max(bad.parts, key=lambda name: bad.parts[name] - good.parts.get(name, 0.0))
        part = SlowPart(bad.parts[name], name)
        if bad.finished:  # Nothing stands out, so everything has become a little slower.
            return Goal(part, part.seconds, True, ratio).with_only_the_ratio()
    if bad.finished:
        return Goal(part, part.seconds, True, ratio)
    # A trial is killed soon after these seconds, so they must be enough to show the ratio.
    wait = max(min(most_wait, _LONGEST_WAIT), ratio * good.seconds)
    return Goal(part, min(part.seconds, wait), False, ratio)

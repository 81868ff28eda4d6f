"""Compile the programs that `shrink` tries. Each has a worker of its own, so a crash of XLA costs one trial."""

import dataclasses
import hashlib
import math
import statistics
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from jaxlat.analysis.profile.slow_part import Timing, timing_of
from jaxlat.analysis.shrinking.goal import Goal
from jaxlat.analysis.shrinking.wording import seconds_of
from jaxlat.analysis.stablehlo.program import Program
from jaxlat.analysis.stablehlo.writing import write
from jaxlat.files.reproducers import SCRIPT
from jaxlat.jax_compat import reproducer
from jaxlat.measure.processes.outcome import Outcome
from jaxlat.measure.runner import Runner
from jaxlat.notation.units import plural
from jaxlat.protocol.jobs import ModuleText, RunReproducer, TakeProfile, Task
from jaxlat.protocol.profile import Profile
from jaxlat.protocol.records import Environment, Failure
from jaxlat.protocol.saved import CompileSettings
from jaxlat.schema.report import CUT_SHORT
from jaxlat.targets.grid import PlannedPoint
from jaxlat.targets.resolving import Target

_TO_START = 300.0
"""A worker has this many seconds, beyond those of its compile, to import JAX and read the program."""
_TO_CHECK = 2.0
"""The final check needs about this long for each fresh process, beyond its compile."""
_NOISY_BELOW = 2.0
"""Under `--good`, a compile of fewer seconds is measured again before it is believed."""
_LATE = 0.75
"""The search is late once it has used this share of its time."""
_MOST_CHECKS, _LONGER_IN_THE_CHECK = 3, 4


class OutOfTime(Exception):
    """The search has been stopped, or has had its time."""


class Compiler:
    """Compiles any program as one point's release would, with the original's settings."""

    def __init__(self, runner: Runner, point: PlannedPoint, settings: CompileSettings) -> None:
        self._runner, self._point, self._settings = runner, point, settings
        self._text = runner.scratch / "trial.mlir"
        self.reprinted = runner.scratch / "reprinted.mlir"
        """Here the latest worker, of any release, has printed its program in MLIR's usual form. That form is posted."""
        self.environment: Environment | None = None
        self.failure: Failure | None = None
        """Why the latest compile raised or crashed, if it did."""

    def on_release(self, release: str) -> "Compiler":
        """Returns a `Compiler` for another release, in an environment that has only JAX."""
        sweep = self._point.sweep
        request, target = sweep.request.model_copy(update={"packages": []}), Target("", "", "", kind="capture")
        settings = self._point.settings.model_copy(update={"jax": release, "python": None})
        point = PlannedPoint(dataclasses.replace(sweep, request=request, target=target), {}, None, settings)
        return Compiler(self._runner, point, self._settings)

    def settings_for(self, program: Program) -> CompileSettings:
        return dataclasses.replace(self._settings, devices=program.devices)

    def script_for(self, program: Program) -> str:
        card = self._point.settings.compile_for
        return reproducer.script(self.settings_for(program), card and self._point.sweep.cards[card])

    def profile(self, program: Program, text: str, limit: float) -> Timing | None:
        """Compiles under XLA's profiler, for at most `limit` seconds. Returns `None` if that fails or crashes."""
        outcome = self._run(TakeProfile(str(self._runner.scratch), count=False), program, text, limit)
        if self._runner.stop or outcome.status == "skipped":
            raise OutOfTime
        self.environment = outcome.fact(Environment) or self.environment
        return timing_of(outcome.fact(Profile), outcome.error) if outcome.status in ("ok", *CUT_SHORT) else None

    def check(self, program: Program, text: str, limit: float, samples: int) -> Timing | None:
        """Times `repro.py` in fresh processes, and returns the median."""
        script, timings = self._runner.scratch / SCRIPT, []
        script.write_text(self.script_for(program), "utf-8")
        for _ in range(samples):
            outcome = self._run(RunReproducer(str(script)), program, text, limit)
            if outcome.status == "ok":
                timings.append(outcome.wall["compile"])
            elif outcome.status in CUT_SHORT and outcome.error and outcome.error.phase == "compile":
                return Timing(outcome.error.seconds or 0.0, finished=False)
            else:
                break
        return Timing(statistics.median(timings)) if timings else None

    def _run(self, task: Task, program: Program, text: str, limit: float) -> Outcome:
        self._text.write_text(text, "utf-8")
        limits = dataclasses.replace(self._point.sweep.limits, timeout=limit + _TO_START, compile_timeout=limit)
        point = dataclasses.replace(self._point, sweep=dataclasses.replace(self._point.sweep, limits=limits))
        source = ModuleText(str(self._text), self.settings_for(program), str(self.reprinted))
        outcome = self._runner.run(point, task, muted=True, lowered=source)
        self.failure = outcome.error if outcome.status in ("error", "crashed") else None
        return outcome


@dataclass(frozen=True)
class Slow:
    """A program that has met the goal."""

    program: Program
    file: Path
    """It holds the program in MLIR's usual form."""
    timing: Timing
    on_good: Timing | None
    checked: tuple[Timing, Timing | None] | None = None
    """The same two compiles, made by `repro.py`."""


@dataclass(frozen=True)
class Original:
    program: Program
    """It has its own constants, so it is only ever compiled, and never posted."""
    timing: Timing


class Trials:
    """Judges the programs of a search, for `seconds`, or until `--time-limit` leaves only enough for the check."""

    def __init__(
        self, runner: Runner, goal: Goal, original: Original, bad: Compiler, good: Compiler | None, seconds: float
    ) -> None:
        self._runner, self._goal, self._original, self._bad, self._good = runner, goal, original, bad, good
        self._has_second_sample = False
        self._began, self._seconds, self._left_at_first = time.monotonic(), seconds, runner.seconds_left
        self._rejected: set[bytes] = set()
        self.count = 0
        self.slow: list[Slow] = []
        self.failure: Failure | None = None
        """Why `repro.py` does not work, if it does not."""

    @property
    def _latest(self) -> Timing:
        return self.slow[-1].timing if self.slow else self._original.timing

    def _share_of_the_time_used(self) -> float:
        one_check = (self._latest.seconds + _TO_CHECK) * (2 if self._good else 1)
        one_more_trial_and_the_check = self._latest.seconds + one_check * self._samples(self._latest)
        left = max(self._left_at_first - one_more_trial_and_the_check, self._left_at_first / 2)
        allowed = min(self._seconds, left)
        return (time.monotonic() - self._began) / allowed if allowed else math.inf

    def is_late(self) -> bool:
        return self._share_of_the_time_used() > _LATE

    def check_the_time(self) -> None:
        """Until one program has been slow, the search goes on for as long as it may."""
        if self._runner.stop or (self.slow and self._share_of_the_time_used() > 1):
            raise OutOfTime

    def is_only_size(self, quarters: Iterable[Program]) -> bool:
        """Whether the slow part's time is spread evenly over the program. The first quarter usually says no."""
        for program in quarters:
            self.count += 1
            self._runner.progress.begin(f"trial {self.count}: a quarter of the program")
            timing = self._bad.profile(program, write(program), self._goal.time_limit(self._original.timing))
            if timing is None or not self._goal.is_a_quarter_in(timing):
                return False
        return True

    def keep_only_the_ratio(self) -> None:
        self._goal = self._goal.with_only_the_ratio()

    def is_slow(self, program: Program) -> bool:
        text = write(program)
        if (digest := hashlib.sha256(text.encode()).digest()) in self._rejected:
            return False
        self.count += 1
        best = f", the best has {self.slow[-1].program.size:,}" if self.slow else ""
        self._runner.progress.begin(f"trial {self.count}: {plural(program.size, 'operation')}{best}")
        found = self._measure(program, text)
        # A ratio of two short compiles is noisy, and the search would keep whatever was lucky.
        if found is not None and self._good is not None and found[0].seconds < _NOISY_BELOW:
            found = self._measure(program, text)
        if found is None:
            self._rejected.add(digest)
            return False
        file = self._bad.reprinted.rename(self._runner.scratch / f"slow-{len(self.slow)}.mlir")
        self.slow.append(Slow(program, file, *found))
        self._announce(self.slow[-1])
        return True

    def _measure(self, program: Program, text: str) -> tuple[Timing, Timing | None] | None:
        bad = self._bad.profile(program, text, self._goal.time_limit(self._latest))
        if bad is None:
            return None
        if not self._goal.is_met_by(bad, self.slow[0].timing if self.slow else None):
            if self.slow or self._has_second_sample or not self._goal.may_be_noise(bad):
                return None
            self._sample_the_original_again()
            return self._measure(program, text)
        if self._good is None:
            return bad, None
        # The good release reprints the program last, so what is posted is text that it can read.
        good = self._good.profile(program, text, bad.seconds)
        return (bad, good) if good is not None and self._goal.shows_the_slowdown(bad, good) else None

    def _sample_the_original_again(self) -> None:
        """One unlucky sample of the original would otherwise fail the best cut, or blame the constants."""
        self._has_second_sample, program = True, self._original.program
        if timing := self._bad.profile(program, write(program), self._goal.time_limit(self._original.timing)):
            self._goal = self._goal.with_second_sample(timing)

    def _announce(self, slow: Slow) -> None:
        against = f", against {seconds_of(slow.on_good)}" if slow.on_good else ""
        size, took = plural(slow.program.size, "operation"), seconds_of(slow.timing)
        self._runner.progress.announce(f"Trial {self.count} is still slow: {size} in {took}{against}.")

    def _samples(self, timing: Timing) -> int:
        return 3 if self._good is not None and timing.seconds < _NOISY_BELOW else 1

    def confirmed(self) -> Slow | None:
        """Returns the smallest program that is also slow under `repro.py`. Noise may have let the last few through.

        If the check cannot be made, it is the smallest that was slow in its trial.
        """
        left = self.slow
        for _ in range(_MOST_CHECKS):
            if not left:
                break
            best = left[-1]
            checked = None if self._runner.stop else self._check(best)
            if checked is None:
                return best
            if self._goal.is_confirmed_by(*checked):
                return dataclasses.replace(best, checked=checked)
            # An earlier program must not bring back a constant that has since been shown to be needless.
            left = [one for one in left[:-1] if one.program.revealed <= best.program.revealed]
        return None

    def _check(self, slow: Slow) -> tuple[Timing, Timing | None] | None:
        """Runs the reproducer as it will be posted, on each release. Returns `None` if it could not be timed."""
        self._runner.progress.begin(f"checking {SCRIPT}")
        text, limit, timings = slow.file.read_text("utf-8"), self._goal.time_limit(slow.timing), []
        if not slow.timing.finished:  # A longer wait gives a better lower bound, or the whole time.
            limit = max(limit, min(_LONGER_IN_THE_CHECK * limit, self._runner.seconds_left / 2))
        for compiler in filter(None, [self._bad, self._good]):
            timing = compiler.check(slow.program, text, limit, self._samples(slow.timing))
            if timing is None:
                self.failure = compiler.failure
                return None
            timings.append(timing)
        return timings[0], timings[1] if self._good else None

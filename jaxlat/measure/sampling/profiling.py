"""Take a point's first sample with the profilers on, so that the program is not compiled once more for them."""

from collections.abc import Sequence

from jaxlat.measure.processes.outcome import Outcome
from jaxlat.measure.sampling.sampler import Policy, Take
from jaxlat.protocol.jobs import TakeProfile, TakeSample
from jaxlat.protocol.profile import Profile
from jaxlat.targets.grid import PlannedPoint


class Profiling(Policy):
    def __init__(self, scratch: str, into: Sequence[str] = ()) -> None:
        self._scratch, self._into = scratch, tuple(into)
        self.profile = Profile()
        self.analysis_seconds: float | None = None
        self.notes: list[str] = []

    def keep(self, outcome: Outcome) -> None:
        self.profile, self.analysis_seconds = outcome.fact(Profile) or self.profile, outcome.wall.get("analyse")

    def sample(self, point: PlannedPoint, task: TakeSample, take: Take) -> Outcome:
        if not task.count:
            return take(task)
        outcome = take(TakeProfile(self._scratch, into=self._into, **vars(task)))
        self.keep(outcome)
        if outcome.error is None or outcome.error.phase != "analyse":
            return outcome
        # The program is not to blame for what went wrong while jaxlat was analysing it.
        self.notes.append(f"The profile is incomplete, because its analysis stopped: {outcome.error.message}")
        if "run" in outcome.wall:
            outcome.status, outcome.error = "ok", None
        return take(task) if outcome.status == "error" else outcome

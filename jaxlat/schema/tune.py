"""The reports of `tune` and `bisect`."""

from typing import Literal

from pydantic import Field

from jaxlat.protocol.contract import Value
from jaxlat.schema.base import Model
from jaxlat.schema.compare import Comparison, ProgramDifference, Verdict
from jaxlat.schema.report import Point, Report, Settings, Status
from jaxlat.schema.script_run import ScriptRun

TOLERANCE = 1e-3
"""Outputs match within this share of their L2 norm, or within ten times their own rounding noise."""

Bounds = tuple[float, float]


class ProgramEffect(Model):
    """What a setting does to one program of a script."""

    id: str
    name: str
    compile_seconds: float
    """Replayed under that setting."""
    compile_ratio: float
    run_ratio: float | None = None
    """The run is timed on made-up inputs."""


class Candidate(Model):
    point: str
    settings: Settings
    status: Status
    compile_ratio: float | None = None
    compile_bounds: Bounds | None = None
    compile_verdict: Verdict = "inconclusive"
    run_ratio: float | None = None
    run_bounds: Bounds | None = None
    saved_seconds: float | None = None
    """The time saved on the compile. If the default timed out, it is at least this."""
    break_even_calls: int | None = None
    """The default wins from this many calls. It is `None` unless both the gain and the slowdown are beyond noise."""
    safe_calls: int | None = None
    """Up to this many calls, the setting wins even at the run ratio's upper bound."""
    outputs_match: bool | None = None
    startup_seconds: float | None = None
    wall_seconds: float | None = None
    """These two are estimates of a script's start-up and, under a warm cache, of its whole run."""
    programs: list[ProgramEffect] = []
    dropped: bool = False
    """Whether it left the race as a clear loser, before it had the samples for bounds."""
    was_run: bool | None = None


class Recommendation(Model):
    message: str
    settings: Settings | None = None
    paste: str | None = None
    program: str | None = None
    """The one program of a script that it is for, if not for all."""
    startup_seconds: float | None = None
    """An estimate of the script's start-up with this change."""
    provisional: bool = False
    """The best so far when the time limit came, on too few samples to rule out noise."""
    to_try: Settings | None = None
    """If nothing is recommended: a setting that compiles sooner, but whose cost at run time is unknown."""


class TuneReport(Report):
    """The first point is the default."""

    kind: Literal["tune"] = "tune"
    calls: int | None = None
    tolerance: float = TOLERANCE
    candidates: list[Candidate] = []
    unavailable: list[dict[str, Value]] = []
    """Settings that this backend or version lacks."""
    points: list[Point] = Field(min_length=1)
    recommendation: Recommendation
    cache_recommendation: Recommendation | None = None
    startup_seconds: float | None = None
    """The script's start-up as it ran, less what capturing cost."""
    script: ScriptRun | None = None
    notes: list[str] = []
    out_of_time: bool = False

    def problems(self) -> list[str]:
        return [*super().problems(), *(self.script.problems if self.script else ())]


class Trial(Model):
    version: str
    point: str
    value: float | None = None
    verdict: Literal["good", "bad", "broken"]


class BisectReport(Report):
    kind: Literal["bisect"] = "bisect"
    metric: str
    good: str
    bad: str
    last_good: str | None = None
    first_bad: str | None = None
    skipped: list[str] = []
    """Broken releases between those two, any of which may be the first bad one."""
    confirmed: bool | None = None
    """Whether fresh samples of those two differ beyond noise."""
    comparison: Comparison | None = None
    trials: list[Trial] = []
    """They are in the order in which they were tried."""
    message: str
    changed: str | None = None
    """What is different at the first bad release: JAX's lowering, or a pass or kernel of XLA's."""
    differences: list[ProgramDifference] = []
    command: str = ""
    """The sweep that shows the difference."""
    shrink_command: str | None = None
    """If the change may be inside XLA, this cuts the program down to a reproducer."""

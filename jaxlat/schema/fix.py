"""The report of `fix`."""

from typing import Literal

from pydantic import Field

from jaxlat.schema.base import Model
from jaxlat.schema.compare import Verdict
from jaxlat.schema.report import Point, Report, Settings, Status
from jaxlat.schema.script_run import CapturedProgram, ScriptRun
from jaxlat.schema.tune import TOLERANCE, Bounds

SETTINGS, COMBINED = "settings", "combined"


class Remedy(Model):
    """A candidate of `fix`, with its ratios to the original. Getting ready takes in the rewrite's own time."""

    rewrite: str
    status: Status | Literal["not-applicable"]
    reason: str | None = None
    file: str | None = None
    line: int | None = None
    point: str | None = None
    settings: Settings | None = None
    paste: str | None = None
    ready_seconds: float | None = None
    ready_ratio: float | None = None
    ready_bounds: Bounds | None = None
    """If the original did not finish there is no ratio, and these start at 0."""
    ready_verdict: Verdict = "inconclusive"
    compile_ratio: float | None = None
    compile_bounds: Bounds | None = None
    run_ratio: float | None = None
    run_bounds: Bounds | None = None
    saved_seconds: float | None = None
    """The time saved before the first call. If the original did not finish, it is at least this."""
    break_even_calls: int | None = None
    safe_calls: int | None = None
    """These two are as in `tune`."""
    outputs_match: bool | None = None
    was_run: bool | None = None


class FixAdvice(Model):
    message: str
    paste: str | None = None
    rewrite: str | None = None
    file: str | None = None
    line: int | None = None
    provisional: bool = False
    """Whether the time limit came before noise could be ruled out."""


class FixReport(Report):
    """The first point is the original."""

    kind: Literal["fix"] = "fix"
    points: list[Point] = Field(min_length=1)
    calls: int | None = None
    out_of_time: bool = False
    tolerance: float = TOLERANCE
    recommendation: FixAdvice
    candidates: list[Remedy] = []
    """The best comes first."""
    notes: list[str] = []
    program: CapturedProgram | None = None
    """Which program of a script this report is about."""
    script: ScriptRun | None = None
    others: list["FixReport"] = []
    """The script's next costliest programs."""

    def problems(self) -> list[str]:
        return [*super().problems(), *(self.script.problems if self.script else ())]

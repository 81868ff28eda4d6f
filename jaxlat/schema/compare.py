"""The reports of `compare` and `check`."""

from typing import Any, Literal

from jaxlat.schema.base import Model
from jaxlat.schema.report import Budget, Point, Report

Verdict = Literal["regressed", "improved", "unchanged", "inconclusive"]


class Comparison(Model):
    point: str
    """A point's id or, between `watch` reports, a program's name."""
    metric: str
    """A stage, a count, or `status` for a point that fails on one side only, or could not be compared."""
    before: int | float | None = None
    after: int | float | None = None
    ratio: float | None = None
    lower: float | None = None
    upper: float | None = None
    verdict: Verdict
    reason: str | None = None
    """Why nothing could be compared, which fails the gate."""
    by_construction: bool = False
    """It is unchanged because both sides do the same work, and was not timed on both."""


class LineChange(Model):
    file: str
    line: int
    function: str
    equations_before: int
    equations_after: int
    seconds_before: float
    """Tracing and compiling, estimated."""
    seconds_after: float


class Difference(Model):
    name: str
    before: str | None = None
    after: str | None = None


class ProgramDifference(Model):
    """One way in which a program differs from its earlier self."""

    program: str
    file: str | None = None
    line: int | None = None
    """On the new side, this is the edit that caused the change if that can be told, and else the line that changed."""
    message: str
    seconds: float | None = None
    """Its share of the time that has been added before the program's first run. It is an estimate."""
    point: str | None = None


class Changes(Report):
    kind: str = "changes"
    base: str | None = None
    """The file or the revision that was compared with."""
    threshold: float | None = None
    time_threshold: float | None = None
    comparisons: list[Comparison] = []
    added: list[str] = []
    missing: list[str] = []
    newly_failing: list[str] = []
    same_programs: list[str] = []
    """The points whose `identity` is the same on both sides."""
    environment_changes: list[Difference] = []
    lines: list[LineChange] = []
    differences: list[ProgramDifference] = []
    """The costliest comes first."""
    notes: list[str] = []

    @property
    def regressed(self) -> bool:
        return any(comparison.verdict == "regressed" for comparison in self.comparisons)

    def found(self) -> dict[str, Any]:
        """Returns the fields that a comparison adds to a report."""
        return {name: getattr(self, name) for name in Changes.model_fields if name not in Report.model_fields}


class CompareReport(Changes):
    kind: Literal["compare"] = "compare"
    new: str


class CheckReport(Changes):
    kind: Literal["check"] = "check"
    config: str
    budgets: list[Budget] = []
    base_points: list[Point] = []
    """The revision's points under `--against`, which were measured in the same job."""

    def problems(self) -> list[str]:
        unjudged = [budget.message for budget in self.budgets if budget.unavailable]
        return [*super().problems(), *unjudged, *(self.lacks_to_compare() if self.base else ())]

    @property
    def within_limits(self) -> bool:
        return not self.regressed and all(budget.passed for budget in self.budgets)

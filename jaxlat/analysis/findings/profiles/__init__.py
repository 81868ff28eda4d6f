"""Rules that need a program's profile."""

from collections.abc import Callable, Iterable

from jaxlat.analysis.findings.profiles import (
    autotuning,
    checks,
    constants,
    derivatives,
    dominant,
    execution,
    hot_spot,
    open_loop,
    plain_python,
    repetition,
)
from jaxlat.analysis.findings.profiles.case import Case
from jaxlat.schema.report import Finding

RULES: tuple[Callable[[Case], Iterable[Finding]], ...] = (
    open_loop.check,
    plain_python.check,
    constants.check,
    checks.check,
    derivatives.check,
    repetition.check,
    autotuning.check,
    dominant.check,
    hot_spot.check,
    execution.check,
)
"""The rules run in this order. Each sees only the cost that those before it left unexplained."""


def find(case: Case) -> list[Finding]:
    return [finding.model_copy(update={"points": [case.point.id]}) for rule in RULES for finding in rule(case)]

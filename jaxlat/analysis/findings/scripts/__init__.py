"""Rules that need a watched script's programs, and its main thread's time."""

from collections.abc import Callable, Iterable

from jaxlat.analysis.findings import one_for_each_cause
from jaxlat.analysis.findings.scripts import cache, calls, operations, repeats, settings
from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.schema.report import Finding

RULES: tuple[Callable[[ScriptCase], Iterable[Finding]], ...] = (
    settings.check,
    repeats.check,
    operations.check,
    calls.check,
    cache.check,
)


def find(case: ScriptCase) -> list[Finding]:
    return one_for_each_cause(finding for rule in RULES for finding in rule(case))

"""Rules that need a watched script's programs, and its main thread's time."""

from collections.abc import Callable, Iterable

from jaxlat.analysis.findings import ranked
from jaxlat.analysis.findings.scripts import calls, not_stored, operations, repeats
from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.schema.report import Finding

RULES: tuple[Callable[[ScriptCase], Iterable[Finding]], ...] = (
    repeats.check,
    operations.check,
    calls.check,
    not_stored.check,
)


def find(case: ScriptCase) -> list[Finding]:
    return ranked(finding for rule in RULES for finding in rule(case))

"""Rules that need only a measured point."""

import re
from collections.abc import Callable, Iterable

from jaxlat.analysis.findings import ranked
from jaxlat.analysis.findings.points import cache_missed, constants, devices, gradient, noise, slow_build, trace_imports
from jaxlat.schema.report import Finding, Point

RULES: tuple[Callable[[Point], Finding | None], ...] = (
    devices.check_memory,
    devices.check_use,
    gradient.check,
    constants.check,
    noise.check,
    slow_build.check,
    trace_imports.check,
    cache_missed.check,
)


def find(points: Iterable[Point]) -> list[Finding]:
    """What many points share is one finding: the costliest point's, naming them all with that one first."""
    shared: dict[tuple[object, ...], list[Finding]] = {}
    for point in points:
        for rule in RULES:
            if finding := rule(point):
                remedy = re.sub(r"[\d.,]+ ?\w*", "", finding.advice)  # Apart from its figures.
                key = (point.target, finding.code, finding.file, finding.line, remedy)
                shared.setdefault(key, []).append(finding.model_copy(update={"points": [point.id]}))
    groups = map(ranked, shared.values())
    return ranked(group[0].model_copy(update={"points": [f.points[0] for f in group]}) for group in groups)

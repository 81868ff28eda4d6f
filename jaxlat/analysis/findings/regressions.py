"""The rules that need a point's comparisons with an earlier measurement."""

from jaxlat.notation.units import format_bytes, format_seconds
from jaxlat.schema.compare import Comparison
from jaxlat.schema.report import COUNTS, FAILED, TIMES, Finding, Point


def find(point: Point, found: list[Comparison]) -> list[Finding]:
    return [_blame(point, found)] if any(comparison.verdict == "regressed" for comparison in found) else []


def _blame(point: Point, found: list[Comparison]) -> Finding:
    """Name the stage that is responsible."""
    if point.error is not None and point.status in FAILED:
        message = f"It now fails ({point.status} in {point.error.phase}): {point.error.message.splitlines()[0]}"
        return Finding(
            code="newly-failing",
            message=message,
            advice="jaxlat show gives the details.",
            file=point.error.file,
            line=point.error.line,
            points=[point.id],
        )
    stages = [c for c in found if c.metric in TIMES and c.metric != "first_call"]
    slower = [c for c in stages if c.verdict == "regressed"]
    if not slower and any(c.metric == "first_call" and c.verdict == "regressed" for c in found):
        slower = stages
    counts = [
        f"{c.metric} {c.before:,.0f} → {c.after:,.0f}" for c in found if c.metric in COUNTS and c.verdict == "regressed"
    ]
    worst = max(slower, key=_rise, default=None)
    sentences = (
        [f"The {worst.metric.replace('_', ' ')} stage is responsible: +{format_seconds(_rise(worst))}."]
        if worst
        else []
    )
    if counts:
        sentences.append(f"The program grew: {', '.join(counts)}.")
    sentences += [
        f"It needs {format_bytes(c.after or 0)} on one device, up from {format_bytes(c.before or 0)}."
        for c in found
        if c.metric == "needed" and c.verdict == "regressed"
    ]
    return Finding(
        code="regression",
        message=" ".join(sentences),
        advice="Save jaxlat explain for both sides, and compare those reports to see the lines.",
        seconds=_rise(worst) if worst else None,
        points=[point.id],
    )


def _rise(comparison: Comparison) -> float:
    return (comparison.after or 0.0) - (comparison.before or 0.0)

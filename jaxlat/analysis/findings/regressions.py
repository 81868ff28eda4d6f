"""The rules that need a point's comparisons with an earlier measurement."""

from collections.abc import Sequence

from jaxlat.notation.units import format_bytes, format_seconds
from jaxlat.schema.compare import Comparison, ProgramDifference
from jaxlat.schema.report import COUNTS, FAILED, TIMES, Finding, Point


def find(point: Point, found: list[Comparison], differences: Sequence[ProgramDifference] = ()) -> list[Finding]:
    has_regressed = any(comparison.verdict == "regressed" for comparison in found)
    return [_blame(point, found, differences)] if has_regressed else []


def _blame(point: Point, found: list[Comparison], differences: Sequence[ProgramDifference]) -> Finding:
    """Names the stage that is responsible, and the line of the costliest difference."""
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
    cause = differences[0] if differences else None
    if cause is not None:
        advice = f"Look first at this change in {cause.program}: {cause.message}."
    else:
        advice = "jaxlat knows of no difference in the programs. jaxlat explain shows where this side's time goes."
    return Finding(
        code="regression",
        message=" ".join(sentences) or "It compiles more often than before.",
        advice=advice,
        seconds=_rise(worst) if worst else None,
        file=cause.file if cause else None,
        line=cause.line if cause else None,
        points=[point.id],
    )


def _rise(comparison: Comparison) -> float:
    return (comparison.after or 0.0) - (comparison.before or 0.0)

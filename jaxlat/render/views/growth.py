"""Growth entries: sentences for one curve, a table for several."""

from collections.abc import Sequence

from jaxlat.analysis.growth import axes
from jaxlat.notation.units import format_seconds
from jaxlat.render.document import Block, Column, Paragraph, Row, Table
from jaxlat.render.views.parts import Labels
from jaxlat.schema.report import Growth, Point

_SUBJECTS = {"compile": "Compile time", "trace": "Tracing", "equations": "The equation count"}
_MOST_ROWS = 30
_BLAMES_XLA = "Compile time grows faster than the equations do: that points to XLA, not to the model."

Curves = dict[str, Growth]
"""The entries of one line of the grid, by metric."""


def _step(growth: Growth) -> str:
    slope = growth.slope or 0.0
    count = f"{abs(slope):,.{0 if abs(slope) >= 10 else 1}f}".removesuffix(".0")
    return ("−" if slope < 0 else "+") + (count if growth.metric == "equations" else format_seconds(abs(slope)))


def _sentence(growth: Growth) -> str:
    subject = _SUBJECTS[growth.metric]
    judged = ", going by a timeout" if growth.lower_bound else ""
    after = "" if growth.after is None else f" after a jump from {growth.param} {growth.after:g}"
    if growth.shape == "linear":
        return f"{subject} is linear in {growth.param}{after}: {_step(growth)} for each one more."
    if growth.between is not None:
        return f"{subject} has a cliff between {growth.param} {growth.between[0]:g} and {growth.between[1]:g}{judged}."
    if growth.shape == "unclear":
        return f"{subject} has no clear shape in {growth.param}."
    return f"{subject} is {growth.shape} in {growth.param}{after}{judged}."


def _cell(growth: Growth) -> str:
    if growth.between is not None:
        return f"cliff at {growth.between[1]:g}"
    return f"linear {_step(growth)}" if growth.shape == "linear" else growth.shape


def _blames_xla(curves: Curves) -> bool:
    shapes = {metric: growth.shape for metric, growth in curves.items()}
    return shapes.get("compile") in ("superlinear", "cliff") and shapes.get("equations") in (
        "constant",
        "sublinear",
        "linear",
    )


def blocks(points: Sequence[Point], entries: Sequence[Growth]) -> list[Block]:
    by_id = {point.id: point for point in points}
    params: dict[str, dict[str, Curves]] = {}
    for growth in entries:
        if growth.points and growth.points[0] in by_id and growth.metric in _SUBJECTS:
            params.setdefault(growth.param, {}).setdefault(growth.points[0], {})[growth.metric] = growth
    shown: list[Block] = []
    for param, lines in params.items():
        notes = [_BLAMES_XLA] if any(map(_blames_xla, lines.values())) else []
        axis = axes.axis_named(points[0], param)
        if len({axes.number(point, axis) for point in points if point.seconds.trace is not None}) < 3:
            notes = [f"Growth in {param} is unclear from fewer than three measured values."]
        elif len(lines) == 1:
            notes[:0] = [_sentence(curves[m]) for curves in lines.values() for m in _SUBJECTS if m in curves]
        else:
            labels = Labels(points, without=axis)
            rows = [
                Row([*labels.cells(by_id[first]), *(_cell(curves[m]) if m in curves else "" for m in _SUBJECTS)])
                for first, curves in list(lines.items())[:_MOST_ROWS]
            ]
            titles = [
                Column(f"{metric} by {param}" if metric == "compile" else metric, left=True) for metric in _SUBJECTS
            ]
            shown.append(Table([*labels.columns(), *titles], rows, len(labels.axes)))
            if len(lines) > _MOST_ROWS:
                notes.append(f"{len(lines) - _MOST_ROWS:,} more lines of the grid are in the JSON.")
        if notes:
            shown.append(Paragraph(notes))
    return shown

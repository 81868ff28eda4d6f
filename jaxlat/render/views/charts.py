"""Latency against a swept number, as the coordinates of SVG charts."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from jaxlat.analysis.growth import axes
from jaxlat.notation.units import format_seconds
from jaxlat.render.document import Block, Widget
from jaxlat.render.views.latency import TITLES
from jaxlat.render.views.parts import Labels
from jaxlat.schema.report import STAGES, Point

_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 385, 10, 190
_MOST_CHARTS, _MOST_TICKS, _MOST_DOTTED = 12, 7, 60


def charts(points: Sequence[Point]) -> list[Block]:
    drawn = []
    for param in axes.numeric(points):
        labels = Labels(points, without=param)
        lines = [[p for p in line if p.seconds.trace is not None] for line in axes.along(points, param)]
        lines = [line for line in lines if len({axes.number(point, param) for point in line}) > 1][:_MOST_CHARTS]
        most = max((t for line in lines for p in line for stage in STAGES for t in p.times(stage)), default=0.0)
        drawn += [_chart(line, param, most or 1.0) | {"caption": labels.text(line[0])} for line in lines]
    return [Widget("charts", {"charts": drawn, "left": _LEFT, "right": _RIGHT})] if drawn else []


def _x_scale(xs: list[float]) -> Callable[[float], float]:
    """Returns the function from a value to its position. The scale is logarithmic if the values grow by a factor."""
    warp: Callable[[float], float] = math.log if xs[0] > 0 and xs[-1] > 4 * xs[len(xs) // 2] else float
    return lambda x: round(_LEFT + (_RIGHT - _LEFT) * (warp(x) - warp(xs[0])) / (warp(xs[-1]) - warp(xs[0]) or 1), 1)


def _chart(line: list[Point], param: str, most: float) -> dict[str, Any]:
    placed = sorted(((float(axes.number(point, param) or 0), point) for point in line), key=lambda pair: pair[0])
    xs, param = [x for x, _ in placed], axes.name_of(line[0], param)
    across = _x_scale(xs)
    magnitude = 10 ** math.floor(math.log10(most / 4))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if 4 * factor * magnitude >= most)
    steps = math.ceil(most / step)

    def up(seconds: float) -> float:
        return float(round(_BOTTOM - (_BOTTOM - _TOP) * seconds / (steps * step), 1))

    series = [
        {
            "name": TITLES[stage],
            "part": part,
            "line": " ".join(f"{across(x)},{up(y)}" for x, point in placed if (y := point.figure(stage)) is not None),
            "dots": [
                (across(x), up(t), f"{param}={x:g}: {TITLES[stage]} {format_seconds(t)}")
                for x, point in (placed if len(placed) <= _MOST_DOTTED else ())
                for t in point.times(stage)
            ],
        }
        for part, stage in enumerate(STAGES)
    ]
    return {
        "param": param,
        "series": [entry for entry in series if entry["line"]],
        "x": [(across(x), f"{x:g}") for x in xs[:: math.ceil(len(xs) / _MOST_TICKS)]],
        "y": [(up(i * step), format_seconds(i * step) if i else "0") for i in range(steps + 1)],
    }

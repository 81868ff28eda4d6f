"""What varies between a report's points."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from jaxlat.protocol.contract import Value
from jaxlat.schema.report import Point

DEVICES = "--devices"


def by_sweep(points: Iterable[Point]) -> list[list[Point]]:
    groups = defaultdict(list)
    for point in points:
        groups[point.sweep, point.id.partition(" ")[0]].append(point)
    return list(groups.values())


def varying(points: Sequence[Point]) -> list[str]:
    """Returns the names of the coordinates that differ, those that change slowest first."""
    rows = [point.coordinates() for point in points]
    names = dict.fromkeys(name for row in rows for name in row)
    changes = {name: sum(a.get(name) != b.get(name) for a, b in itertools.pairwise(rows)) for name in names}
    return sorted((name for name in names if changes[name]), key=changes.__getitem__)


def along(points: Sequence[Point], axis: str) -> list[list[Point]]:
    """Returns the groups of points that differ only in `axis`."""
    groups: dict[tuple[tuple[str, Value], ...], list[Point]] = defaultdict(list)
    for point in points:
        groups[tuple(item for item in point.coordinates().items() if item[0] != axis)].append(point)
    return list(groups.values())


def numeric(points: Sequence[Point]) -> list[str]:
    """Returns the swept parameters whose values are all numbers, and the number of devices."""
    names = (name for name in varying(points) if name == DEVICES or not name.startswith("--"))
    return [name for name in names if all(type(number(point, name)) in (int, float) for point in points)]


def number(point: Point, axis: str) -> Any:
    return point.settings.devices if axis == DEVICES else point.params.get(axis)


def name_of(point: Point, axis: str) -> str:
    """Returns the axis as a growth entry names it: without dashes, unless the target has a parameter of that name."""
    return axis if axis[2:] in point.params else axis.removeprefix("--")


def axis_named(point: Point, name: str) -> str:
    return DEVICES if name == DEVICES[2:] and name not in point.params else name

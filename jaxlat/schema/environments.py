"""Points name their environments by place in a list, so points that are put together need new places."""

from collections.abc import Iterable, Sequence

from jaxlat.protocol.records import Environment
from jaxlat.schema.report import Point

Placed = tuple[Point, Environment | None]


def placed(points: Iterable[Point], environments: Sequence[Environment]) -> list[Placed]:
    return [(point, None if point.environment is None else environments[point.environment]) for point in points]


def gather(pairs: Iterable[Placed]) -> tuple[list[Environment], list[Point]]:
    """Returns the distinct environments, and the points with their places in that list."""
    environments: list[Environment] = []
    points = []
    for point, environment in pairs:
        if environment is not None and environment not in environments:
            environments.append(environment)
        place = None if environment is None else environments.index(environment)
        points.append(point.model_copy(update={"environment": place}))
    return environments, points

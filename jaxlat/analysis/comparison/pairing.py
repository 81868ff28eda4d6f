"""Which earlier point each new one is compared with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from jaxlat.analysis.growth import axes
from jaxlat.schema.report import Point


@dataclass
class Pairing:
    earlier: dict[str, Point] = field(default_factory=dict)
    """The earlier point for each new point's id."""
    unmatched: list[Point] = field(default_factory=list)
    """New points that have nothing to be compared with, in a sweep that had."""
    new_sweeps: list[list[Point]] = field(default_factory=list)
    """Sweeps that are proven new."""
    absent: list[Point] = field(default_factory=list)
    """New points that were looked for on the earlier side, and do not exist there."""
    missing: list[Point] = field(default_factory=list)


def is_measured(point: Point) -> bool:
    return point.status == "ok" or bool(point.samples)


def _target(point: Point) -> str:
    return point.id.partition(" ")[0]


def _is_absent(point: Point) -> bool:
    return bool(point.error and point.error.absent)


def _asked(point: Point, given: Sequence[str]) -> tuple[object, ...]:
    """Returns a key for the point that covers only its target, its chosen settings and the parameters in `given`."""
    chosen = {name: value for name, value in point.settings.chosen().items() if f" --{name}=" in point.id}
    values = {**point.params, "--mode": point.mode}
    return _target(point), tuple(sorted(chosen.items())), tuple(values.get(name) for name in given)


def pair(base: Sequence[Point], new: Sequence[Point]) -> Pairing:
    """Pairs points by id. Where a changed default has changed the id, it pairs them by what was asked for."""
    left = {point.id: point for point in base}
    pairing = Pairing({point.id: left.pop(point.id) for point in new if point.id in left})
    for sweep in axes.by_sweep(new):
        waiting = [point for point in sweep if point.id not in pairing.earlier]
        if not waiting or (given := waiting[0].given) is None:
            continue
        candidates = defaultdict(list)
        for old in left.values():
            if old.given is None or set(old.given) == set(given):
                candidates[_asked(old, given)].append(old)
        for point in waiting:
            if len(alike := candidates.pop(_asked(point, given), [])) == 1:
                pairing.earlier[point.id] = left.pop(alike[0].id)
    pairing.missing = [point for point in left.values() if is_measured(point)]
    # An earlier sweep that has lost all its points may be this one, under another name or with other arguments.
    renamed = any(all(point.id in left for point in sweep) for sweep in axes.by_sweep(base))
    orphaned = set(map(_target, left.values()))
    for sweep in axes.by_sweep(new):
        waiting = [point for point in sweep if point.id not in pairing.earlier]
        if len(waiting) == len(sweep) and _target(sweep[0]) not in orphaned and not renamed:
            pairing.new_sweeps.append(sweep)
        else:
            pairing.unmatched += waiting
    pairing.absent = [point for point in new if point.id in pairing.earlier and _is_absent(pairing.earlier[point.id])]
    for point in pairing.absent:
        del pairing.earlier[point.id]
    return pairing

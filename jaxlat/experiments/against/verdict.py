"""What both sides' measurements say."""

from collections.abc import Sequence

from jaxlat.analysis.comparison.points import Thresholds, changes, environment_changes
from jaxlat.errors import InputError
from jaxlat.experiments.against.measuring import BothSides, Gate
from jaxlat.experiments.check import checked
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.venue import Venue
from jaxlat.notation.units import plural
from jaxlat.schema.compare import CheckReport


def check_against(venue: Venue, config: str, planned: Sequence[Planned], gate: Gate) -> CheckReport:
    both = venue.both_sides(planned, gate, lambda both: _judged(config, planned, gate, both))
    unbuilt = [point.error for point in both.base_points if point.status == "error" and point.seconds.build is None]
    if len(unbuilt) == len(both.points) and unbuilt[0] and all(point.status == "ok" for point in both.points):
        raise InputError(f"no point can be built at {gate.reference}, so nothing was compared: {unbuilt[0].spelled()}")
    return _judged(config, planned, gate, both)


def _judged(config: str, planned: Sequence[Planned], gate: Gate, both: BothSides) -> CheckReport:
    # A default that the change altered must not make the two sides strangers.
    base = [old.model_copy(update={"id": now.id}) for old, now in zip(both.base_points, both.points, strict=True)]
    thresholds = Thresholds(gate.threshold, gate.threshold)
    found = changes(base, both.points, thresholds, both.complete, one_job=True)
    sides = [[both.environment_of(p) for p in points if p.status == "ok"] for points in (base, both.points)]
    compared = found.model_copy(
        update={
            "base": f"{gate.reference} ({gate.checkout.revision[:12]})",
            "environment_changes": [change for change in environment_changes(*sides) if change.name != "git"],
            "notes": [*_notes(gate, both), *found.notes],
        },
    )
    return checked(config, planned, both, compared).model_copy(update={"base_points": base})


def _notes(gate: Gate, both: BothSides) -> list[str]:
    notes = []
    if both.resampled:
        notes.append(f"Fresh samples decided {both.resampled:,} of {plural(len(both.points), 'point')}.")
    return notes

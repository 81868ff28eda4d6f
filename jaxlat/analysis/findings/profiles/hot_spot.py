"""Cost that concentrates at one line, where no other rule knows a cause: say what is known about it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from jaxlat.analysis.findings import name_lines
from jaxlat.analysis.findings.profiles.case import COSTLY_SECONDS, QUICK_SECONDS, Case, execution_dominates
from jaxlat.analysis.profile import costliest, library_parts
from jaxlat.analysis.profile.costliest import STAGE_NAMES, Spot
from jaxlat.notation.units import format_seconds
from jaxlat.schema.report import Finding

_CONCENTRATED, _NOTABLE = 0.4, 0.1
_USUAL_TRACING = 0.005
"""Tracing an equation takes several times less than this many seconds, even under transformations."""


def check(case: Case) -> Iterator[Finding]:
    spot = costliest.find(case.shares, case.sites)
    if spot is None or spot.share < _CONCENTRATED or case.point.ready_seconds() < QUICK_SECONDS:
        return
    # XLA may put the cost of a line's repeated work on the one operation that it fuses that work into.
    named = sum(site.operations for site in case.explained if site.shown == spot.frame)
    if execution_dominates(case.point) or named > sum(site.operations for site in spot.sites):
        return
    subject = "this line" if not spot.frame.package else f"{spot.frame.package}'s {spot.frame.function}"
    share = f"{spot.share:.0%} of {STAGE_NAMES[spot.stage]} ({format_seconds(spot.seconds)})"
    message = f"{share} goes to {subject}: {case.count(spot.sites)}."
    if case.in_script is not None:
        message = f"In {case.in_script.id}, {message}"
    if len(spot.callers) > 1:
        message += f" It is called from {name_lines(spot.callers, spot.frame.file)}."
    seconds = case.shares.seconds(spot.sites)
    least = _NOTABLE * seconds
    parts = [part for part in library_parts.parts(spot.sites, case.shares.price) if part.seconds >= least]
    parts = [part for part in parts if part.name != spot.frame.function][:3]
    if parts:
        message += f" Of its time, {'; '.join(_described(part, seconds) for part in parts)}."
    else:
        message += _jax_function(case, spot, seconds)
    place: dict[str, Any] = {"file": spot.frame.file, "line": spot.frame.line}
    if other := _another_part(parts, least):
        advice, saving = other
        yield Finding(code="library-part", message=message, advice=advice, seconds=saving, **place)
    elif _is_slow_python(spot):
        yield Finding(
            code="hot-spot",
            message=f"{message} That is far longer than so few equations need: the time is Python's work on what the "
            "line is given.",
            advice="If that is a long list or a large object, turn it into arrays once, outside the traced function.",
            seconds=seconds,
            **place,
        )
    else:
        yield Finding(code="hot-spot", message=message, advice="jaxlat knows no fault here.", **place)


def _another_part(parts: list[library_parts.LibraryPart], least: float) -> tuple[str, float] | None:
    """Returns advice and its saving, if an argument of the user's call selects a costly part that brings a helper."""
    selected = [part for part in parts if part.argument and part.seconds >= COSTLY_SECONDS]
    brought = [
        (cost, part.argument, role, part.seconds)
        for part in selected
        for role, cost in part.helpers.items()
        if cost >= least
    ]
    if not brought:
        return None
    _, argument, role, seconds = max(brought)
    return f"If your problem allows, give {argument}= one that needs no {role}, and compare.", seconds


def _jax_function(case: Case, spot: Spot, whole: float) -> str:
    seconds: dict[str, float] = defaultdict(float)
    for site in spot.sites:
        seconds[site.entry()] += case.shares.price(site)
    name = max(seconds, key=seconds.__getitem__)
    return f" Most of it is in JAX's {name}." if name and seconds[name] > whole / 2 else ""


def _described(part: library_parts.LibraryPart, whole: float) -> str:
    helpers = [f"its {role} {cost / whole:.0%}" for role, cost in part.helpers.items() if cost >= _NOTABLE * whole]
    return f"{part.title} takes {part.seconds / whole:.0%}{', with ' if helpers else ''}{' and '.join(helpers)}"


def _is_slow_python(spot: Spot) -> bool:
    """Whether the user's own line traces far more slowly than its equations explain."""
    equations = sum(site.equations for site in spot.sites)
    in_library = sum(site.trace for site in spot.sites if site.library or not site.frames)
    return spot.stage == "trace" and spot.seconds - in_library > max(_USUAL_TRACING * equations, spot.seconds / 2)

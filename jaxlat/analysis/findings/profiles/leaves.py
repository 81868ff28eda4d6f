"""Work that is done once for each leaf of a large pytree. However many lines do it, the cause is one."""

from collections.abc import Iterator

from jaxlat.analysis.findings.profiles.case import Case, heaviest_line
from jaxlat.analysis.profile.attribution import PricedSite
from jaxlat.analysis.profile.library_parts import is_optimizer
from jaxlat.analysis.profile.multipliers import Multiplier
from jaxlat.schema.report import Finding

_MANY, _VERY_MANY = 32, 1000
_ALIKE = 8
"""Leaves of each shape, on average, for stacking to be worth it."""


def gather(case: Case, found: list[Multiplier]) -> tuple[list[Multiplier], list[Multiplier]]:
    """Merges the multipliers that go over a pytree's leaves into one. Returns that one, and the others."""
    merged, others = Multiplier("leaves", "", 0), []
    counts = set(case.point.evidence.leaves_by_argument.values())
    for multiplier in found:
        hidden = multiplier.kind in ("library", "inside") and not any(site.module for site in multiplier.sites)
        over_leaves = multiplier.kind == "leaves" or (
            hidden and (multiplier.rounds in counts or all(map(is_optimizer, multiplier.sites)))
        )
        if not over_leaves:
            others.append(multiplier)
        else:
            merged.sites |= {site: rounds for site, rounds in multiplier.sites.items() if rounds >= _MANY}
    return [merged] if merged.sites else [], others


def finding(case: Case, sites: list[PricedSite]) -> Finding:
    inputs = case.shares.profile.inputs
    seconds = case.shares.seconds(sites)
    argument, count = next(iter(case.point.evidence.leaves_by_argument.items()), ("", 0))
    message = "Operations are traced once for each leaf of a large pytree"
    if count >= _MANY:
        leaves = case.point.counts.argument_leaves
        message = f"The arguments have {leaves:,} leaves ({count:,} in argument {argument})"
        if sites:
            message += ", and operations are traced once for each"
    optimizer = case.shares.seconds(filter(is_optimizer, sites))
    whose = f" {optimizer / seconds:.0%} of that time is the optimizer's." if optimizer > seconds / 2 else ""
    if count >= _MANY and inputs.scalars > inputs.leaves / 2:
        advice = "Most are single numbers. Make them one array before the call."
    elif count < _MANY or inputs.leaves >= _ALIKE * inputs.shapes:
        advice = "Keep the leaves that have one shape stacked in one array, from the start."
    else:
        advice = "Their shapes differ. Keep them joined in one vector, with jax.flatten_util.ravel_pytree."
    file, line = heaviest_line(sites or case.shares.sites, lambda site: site.operations)
    return Finding(
        code="many-leaves",
        message=f"{message}: {case.count(sites)}.{whose}" if sites else f"{message}.",
        advice=advice,
        seconds=seconds if sites else None,
        file=file,
        line=line,
    )


def unplaced(case: Case) -> Iterator[Finding]:
    """Reports a very large number of argument leaves, which slows every stage whatever is done with them."""
    if (case.point.counts.argument_leaves or 0) >= _VERY_MANY:
        yield finding(case, [])

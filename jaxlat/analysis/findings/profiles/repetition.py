"""Repeated work. The multiplier that would save the most is named first, and takes its sites from the others."""

from collections.abc import Iterator

from jaxlat.analysis.findings.profiles import leaves, mechanisms
from jaxlat.analysis.findings.profiles.case import COSTLY_SECONDS, QUICK_SECONDS, Case
from jaxlat.analysis.profile import multipliers
from jaxlat.analysis.profile.multipliers import Multiplier
from jaxlat.schema.report import Finding

_FEW_ROUNDS, _MANY_ROUNDS = 4, 8


def _saving(case: Case, multiplier: Multiplier) -> float:
    return multiplier.saving((site for site in multiplier.sites if site not in case.explained), case.shares.price)


def _worth_it(case: Case, multiplier: Multiplier, saving: float) -> bool:
    if not case.matters(saving):
        return False
    if multiplier.kind in ("leaves", "inside"):  # Each has its own test for enough rounds.
        return True
    is_most_of_it = saving >= max(QUICK_SECONDS, case.point.ready_seconds() / 2) and multiplier.rounds >= _FEW_ROUNDS
    return multiplier.rounds >= _MANY_ROUNDS or saving >= COSTLY_SECONDS or is_most_of_it


def check(case: Case) -> Iterator[Finding]:
    by_leaf, others = leaves.gather(case, multipliers.find(case.shares))
    candidates = [*by_leaf, *(multiplier for multiplier in others if mechanisms.is_users_to_change(multiplier))]
    leaves_named = False
    while True:
        savings = [(_saving(case, multiplier), multiplier) for multiplier in candidates]
        savings = [(saving, multiplier) for saving, multiplier in savings if _worth_it(case, multiplier, saving)]
        if not savings:
            break
        chosen = max(savings, key=lambda entry: entry[0])[1]
        candidates = [multiplier for _, multiplier in savings if multiplier is not chosen]
        sites = [site for site in chosen.sites if site not in case.explained]
        case.explained.update(sites)
        if chosen.kind == "leaves":
            leaves_named = True
            yield leaves.finding(case, chosen, sites)
        else:
            yield mechanisms.finding(case, chosen, sites, candidates)
    if not leaves_named:
        yield from leaves.unplaced(case)

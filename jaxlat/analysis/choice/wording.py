"""Put the rule's choice into words."""

from collections.abc import Sequence
from dataclasses import dataclass

from jaxlat.analysis.choice import rule
from jaxlat.analysis.choice.effects import Effect, title
from jaxlat.notation.units import format_seconds, plural
from jaxlat.protocol.rewrites import REWRITES

UNFINISHED = "No recommendation: the measurements did not finish."
_VERBS = {"compile": "compiles it", "ready": "gets it ready"}
_ORIGINALS = {"compile": "the default", "ready": "the original"}


@dataclass(frozen=True)
class Choice:
    message: str
    best: Effect | None = None
    to_try: Effect | None = None
    """If nothing is recommended, this is a candidate that is sooner, but whose cost at run time is unknown."""

    @property
    def provisional(self) -> bool:
        return self.best is not None and self.best.verdict != "improved"


def choose(by: rule.Rule, effects: Sequence[Effect], places: dict[str, str] | None = None) -> Choice:
    """Applies the rule and words its choice. `places` has the source line of each candidate's rewrites, by point id."""

    def doing(effect: Effect) -> str:
        parts = [REWRITES[name].doing for name in effect.rewrites]
        if place := (places or {}).get(effect.point.id):
            parts[0] += f" ({place})"
        if effect.changes_options:
            parts.append(f"Setting {title(effect.point.settings, effect.original)}")
        return " and ".join([parts[0], *(part[0].lower() + part[1:] for part in parts[1:])])

    if best := by.choose(effects):
        return Choice(f"{doing(best)} {_VERBS[best.metric]} {_gain(best)}. {terms(best)}", best)
    if by.out_of_time:
        return Choice("No recommendation: nothing was plainly ahead when the time limit came.")
    if not effects:
        return Choice("Nothing to change: no candidate applies.")
    sooner = list(filter(rule.looks_sooner, effects))
    original = _ORIGINALS[effects[0].metric]
    if sooner and not any(map(rule.has_known_cost, sooner)):
        soonest = max(sooner, key=lambda effect: effect.saved or 0.0)
        gain = f"{doing(soonest)} {_VERBS[soonest.metric]} {_gain(soonest)}"
        return Choice(
            f"No recommendation. {gain}. But it was not run, so its cost at run time is unknown.", to_try=soonest
        )
    if proven := [effect for effect in sooner if effect.verdict == "improved" and rule.has_known_cost(effect)]:
        nearest = max(proven, key=lambda effect: effect.safe_calls or 0)
        reason = f"{doing(nearest)} saves {format_seconds(nearest.saved or 0.0)} once. {_each_call(nearest)}"
        if by.calls:
            return Choice(f"For {plural(by.calls, 'call')}, keep {original}. {reason}")
        return Choice(f"Keep {original}, unless the job is short. {reason} Give your number of calls with --calls.")
    if any(effect.bounds is None and by.looks_to_pay(effect) for effect in sooner):
        return Choice("No recommendation: there are too few samples to tell a gain from noise.")
    return Choice(f"Keep {original}: nothing that was tried is clearly sooner, beyond noise, with the same outputs.")


def terms(best: Effect) -> str:
    """Says what a recommended candidate costs in each call, and how sure that is."""
    sentences = [_each_call(best), "The outputs match." if best.outputs_match else "Its outputs could not be checked."]
    if best.verdict != "improved":
        sentences.append("This is the best so far: the time limit came before noise could be ruled out.")
    return " ".join(sentences)


def _gain(effect: Effect) -> str:
    before = format_seconds(effect.before)
    after = format_seconds(effect.after)
    times = 1 / (effect.ratio or 1)
    if not effect.is_only_a_bound:
        return f"{times:.1f}× sooner: in {after}, not {before}"
    least = f"at least {format_seconds(effect.saved or 0.0)} sooner (at least {times:.1f}×)"
    return f"{least}: in {after}, where {_ORIGINALS[effect.metric]} had not finished in {before}"


def _each_call(effect: Effect) -> str:
    run, original = effect.original.seconds.run, _ORIGINALS[effect.metric]
    if effect.run_ratio is None or run is None:
        return f"{original.capitalize()} did not finish, so their run times cannot be compared."
    if effect.run_bounds is None:
        return f"Each call took {effect.run_ratio:.2f}× as long, in too few samples to be sure."
    cost = f"Each call then takes {format_seconds(run * effect.run_ratio)}, against {format_seconds(run)}"
    if effect.break_even_calls is not None:
        return f"{cost}, so {original} wins from about {plural(effect.break_even_calls, 'call')}."
    if effect.safe_calls is not None:
        return f"{cost}, which is within noise; at worst {original} wins from {plural(effect.safe_calls, 'call')}."
    return f"{cost}, so {original} never wins." if effect.run_bounds[1] <= 1 else f"{cost}."

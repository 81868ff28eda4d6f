"""What `fix` says of its candidates: the figures of each, and the lines to paste."""

from collections.abc import Sequence
from typing import Any

from jaxlat.analysis.choice import wording
from jaxlat.analysis.choice.effects import Effect, as_options
from jaxlat.analysis.choice.rule import Rule
from jaxlat.host.cells import format_location
from jaxlat.protocol.rewrites import REWRITES
from jaxlat.schema.fix import COMBINED, SETTINGS, FixAdvice, Remedy
from jaxlat.schema.report import Finding


def not_applicable(name: str, reason: str) -> Remedy:
    return Remedy(rewrite=name, status="not-applicable", reason=reason)


def remedy_of(effect: Effect, findings: Sequence[Finding]) -> Remedy:
    point = effect.point
    names = [*effect.rewrites, SETTINGS] if effect.changes_options else effect.rewrites
    name = COMBINED if len(names) > 1 else names[0]
    if point.evidence.not_applicable:
        return not_applicable(name, point.evidence.not_applicable)
    edits = [point.evidence.changes[one] for one in effect.rewrites if one in point.evidence.changes]
    codes = {code for one in effect.rewrites for code in REWRITES[one].codes}
    places = [(f.file, f.line) for f in findings if f.code in codes] + [(edit.file, edit.line) for edit in edits]
    file, line = next((place for place in places if place[0]), (None, None))
    pastes = [edit.paste for edit in edits]
    if effect.changes_options:
        pastes += ["# Give your jit these options:", f"fn = jax.jit(fn, compiler_options={as_options(point.settings)})"]
    figures: dict[str, Any] = effect.report_fields() | {
        "ready_seconds": effect.after,
        "ready_ratio": None if effect.is_only_a_bound else effect.ratio,
        "ready_bounds": effect.bounds,
        "ready_verdict": effect.verdict,
    }
    return Remedy(
        rewrite=name,
        status=point.status,
        reason=point.error.message if point.error else None,
        file=file,
        line=line,
        point=point.id,
        settings=point.settings,
        paste="\n".join(pastes) or None,
        **figures if point.status == "ok" else {},
    )


def advise(rule: Rule, effects: Sequence[Effect], findings: Sequence[Finding]) -> tuple[list[Remedy], FixAdvice]:
    """Returns the candidates with the best first, and the recommendation."""
    remedies = {effect.point.id: remedy_of(effect, findings) for effect in effects}
    places = {name: format_location(remedy.file, remedy.line) for name, remedy in remedies.items()}
    choice = wording.choose(rule, [effect for effect in effects if not effect.point.evidence.not_applicable], places)

    def rank(effect: Effect) -> tuple[bool | float, ...]:
        remedy = remedies[effect.point.id]
        flaws = remedy.status == "not-applicable", remedy.outputs_match is False, remedy.status != "ok"
        return effect is not choice.best, *flaws, rule.job_seconds(effect)

    ranked = [remedies[effect.point.id] for effect in sorted(effects, key=rank)]
    if choice.to_try is not None:
        trial = f"To find out, make this change and time one more run:\n{remedies[choice.to_try.point.id].paste}"
        return ranked, FixAdvice(message=f"{choice.message} {trial}")
    best = ranked[0].model_dump(include={"paste", "rewrite", "file", "line"}) if choice.best else {}
    return ranked, FixAdvice(message=choice.message, provisional=choice.provisional, **best)

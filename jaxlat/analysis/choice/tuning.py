"""What `tune` says of a builder's settings: the figures of each, and the lines to paste."""

from collections.abc import Callable, Sequence
from typing import Any

from jaxlat.analysis.choice import wording
from jaxlat.analysis.choice.effects import Effect, as_flags, as_options
from jaxlat.analysis.choice.rule import Rule
from jaxlat.notation.units import format_seconds
from jaxlat.schema.report import Point, Settings
from jaxlat.schema.tune import Candidate, Recommendation

WorksAsFlags = Callable[[Settings], bool]
"""Tells whether some compiler options also work in XLA_FLAGS."""

_CACHE_LINES = """\
jax.config.update("jax_compilation_cache_dir", ".jax-cache")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)"""


def effects_of(points: Sequence[Point]) -> list[Effect]:
    """Compares each of the points with the first, which is the default."""
    return [Effect(points[0], point, "compile") for point in points[1:]]


def candidate_of(effect: Effect) -> Candidate:
    point = effect.point
    return Candidate(
        point=point.id,
        settings=point.settings,
        status=point.status,
        compile_verdict=effect.verdict,
        **effect.report_fields(),
    )


def choose_setting(rule: Rule, effects: Sequence[Effect]) -> wording.Choice:
    return wording.choose(rule, [effect for effect in effects if not effect.is_warm_cache])


def choose_cache(rule: Rule, effects: Sequence[Effect]) -> Effect | None:
    return rule.choose([effect for effect in effects if effect.is_warm_cache])


def without_paste(choice: wording.Choice) -> Recommendation:
    return Recommendation(message=choice.message, to_try=choice.to_try.point.settings if choice.to_try else None)


class Tuning:
    def __init__(self, points: Sequence[Point], rule: Rule) -> None:
        self._effects, self._rule = effects_of(points), rule
        self.candidates = list(map(candidate_of, self._effects))

    def settled(self) -> list[bool]:
        return self._rule.settled(self._effects)

    def recommend(self, works_as_flags: WorksAsFlags) -> Recommendation:
        choice = choose_setting(self._rule, self._effects)
        if choice.best is None:
            return without_paste(choice)
        settings = choice.best.point.settings
        paste = f"jax.jit(fn, compiler_options={as_options(settings)})"
        if works_as_flags(settings):
            paste += f'\n# or, in the shell, for every program:\nexport XLA_FLAGS="$XLA_FLAGS {as_flags(settings)}"'
        return Recommendation(message=choice.message, settings=settings, paste=paste, provisional=choice.provisional)

    def recommend_cache(self) -> Recommendation | None:
        if (warm := choose_cache(self._rule, self._effects)) is None:
            return None
        saved = format_seconds(warm.saved or 0.0)
        return Recommendation(
            message=f"The persistent cache saves {saved} in every later process, until the program changes.",
            settings=warm.point.settings,
            paste=_CACHE_LINES,
            provisional=warm.verdict != "improved",
        )

    def report_fields(self) -> dict[str, Any]:
        """Returns the report's extra fields. A builder has none, while a script has its start-up."""
        return {}

"""What each rewrite gains and costs against the original, and which to take."""

import math
from collections.abc import Sequence

from jaxlat import rewrites
from jaxlat.analysis import tuning
from jaxlat.analysis.comparison import THRESHOLD, ranks
from jaxlat.analysis.findings.profiles.case import ready_seconds
from jaxlat.host.cells import spell_place
from jaxlat.notation.units import format_seconds, plural
from jaxlat.schema.fix import COMBINED, SETTINGS, FixAdvice, Remedy
from jaxlat.schema.report import Finding, Point

WORTH_A_CHANGE = 0.8
"""The ratio that repays a change to the code."""
_LEAST_SECONDS = 0.1
_A_FURTHER_STEP = 0.05
"""Of the original's time: what a second change, or one by hand, must save beyond the simpler remedy."""
_USUAL_CALLS = 100
"""Without `--calls`, a rewrite must still be ahead after so many."""


def not_applicable(name: str, reason: str) -> Remedy:
    return Remedy(rewrite=name, status="not-applicable", reason=reason)


def assess(original: Point, point: Point, findings: Sequence[Finding] = ()) -> Remedy:
    names, tuned = point.settings.rewrites(), point.settings.xla != original.settings.xla
    name = COMBINED if len(names) + tuned > 1 else SETTINGS if tuned else names[0]
    if point.evidence.not_applicable:
        return not_applicable(name, point.evidence.not_applicable)
    changes = [point.evidence.changes[one] for one in names if one in point.evidence.changes]
    codes = {code for one in names for code in rewrites.every()[one].codes}
    places = [(f.file, f.line) for f in findings if f.code in codes] + [(edit.file, edit.line) for edit in changes]
    file, line = next((place for place in places if place[0]), (None, None))
    pastes = [change.paste for change in changes]
    jit = f"# Give your jit these options:\nfn = jax.jit(fn, compiler_options={tuning.as_options(point.settings)})"
    pastes += [jit] if tuned else []
    known = Remedy(
        rewrite=name,
        status=point.status,
        reason=point.error.message if point.error else None,
        file=file,
        line=line,
        point=point.id,
        settings=point.settings,
        paste="\n".join(pastes) or None,
    )
    return known if point.status != "ok" else known.model_copy(update=_figures(original, point))


def _figures(original: Point, point: Point) -> dict[str, object]:
    ready, compiling, running = (
        ranks.ratio_of(original.times(metric), point.times(metric)) for metric in ("ready", "compile", "run")
    )
    mine, theirs = ready_seconds(point), ready_seconds(original)
    bounds, verdict = tuning.bounds_of(ready), ranks.judge(ready, mine - theirs)
    if ready is None and original.status == "timeout" and theirs:
        bounds = 0.0, max(point.times("ready")) / theirs
        verdict = "improved" if bounds[1] < tuning.BEATS_A_TIMEOUT else verdict
    saved = theirs - mine if bounds or ready else None
    break_even, safe = tuning.calls_to_lose(saved if verdict == "improved" else None, running, original.seconds.run)
    return {
        "ready_seconds": mine,
        "ready_ratio": ready and ready.value,
        "ready_bounds": bounds,
        "ready_verdict": verdict,
        "compile_ratio": compiling and compiling.value,
        "compile_bounds": tuning.bounds_of(compiling),
        "run_ratio": running and running.value,
        "run_bounds": tuning.bounds_of(running),
        "saved_seconds": saved,
        "break_even_calls": break_even,
        "safe_calls": safe,
        "was_run": point.seconds.run is not None,
        "outputs_match": tuning.outputs_match(original, point),
    }


def is_sooner(base: Point, point: Point) -> bool:
    """Of the compile, on the samples so far."""
    return (point.seconds.compile or 0.0) < (1 - THRESHOLD) * (base.seconds.compile or math.inf)


class Choosing:
    def __init__(self, original: Point, calls: int | None) -> None:
        self._original, self._calls = original, calls

    def _total(self, remedy: Remedy) -> float:
        """Seconds for the job, beyond the original's own runs."""
        slower = max((remedy.run_ratio or 1.0) - 1, 0.0) * (self._original.seconds.run or 0.0)
        return (remedy.ready_seconds or math.inf) + (self._calls or _USUAL_CALLS) * slower

    def helps(self, base: Point, tuned: Point) -> bool:
        """Whether settings are worth adding. For a job of unknown length, they must not make it run slower."""
        run, before = tuned.seconds.run, base.seconds.run
        if run is None or before is None:
            return False
        if self._calls:
            return is_sooner(base, tuned) and self._calls * (run - before) < ready_seconds(base) - ready_seconds(tuned)
        return is_sooner(base, tuned) and run <= tuning.LOOKS_SLOWER * max(before, self._original.seconds.run or 0.0)

    def looks_sooner(self, remedy: Remedy) -> bool:
        """On the samples so far, however few."""
        ratio = remedy.ready_ratio or (remedy.ready_bounds or (1, 1))[1]
        return (
            ratio <= WORTH_A_CHANGE
            and (remedy.saved_seconds or 0) >= _LEAST_SECONDS
            and remedy.outputs_match is not False
        )

    def looks_to_pay(self, remedy: Remedy) -> bool:
        # A job of unknown length gets no setting that runs slower: as in `tune`, the cache is its better answer.
        slower = (remedy.run_ratio or 1.0) >= tuning.LOOKS_SLOWER and remedy.rewrite == SETTINGS and not self._calls
        if slower or not self._has_known_cost(remedy):
            return False
        return self.looks_sooner(remedy) and self._total(remedy) < ready_seconds(self._original)

    def _has_known_cost(self, remedy: Remedy) -> bool:
        """An original that never finishes has no run to lose against."""
        return remedy.run_ratio is not None or (self._original.status != "ok" and bool(remedy.was_run))

    def best(self, remedies: Sequence[Remedy]) -> Remedy | None:
        """More work for the user must bring clearly more."""

        def cost(remedy: Remedy) -> float:
            names = remedy.settings.rewrites() if remedy.settings else []
            by_hand = any(rewrites.every()[name].by_hand for name in names)
            further = (by_hand + (remedy.rewrite == COMBINED)) * _A_FURTHER_STEP * ready_seconds(self._original)
            return self._total(remedy) / WORTH_A_CHANGE**by_hand + further

        return min(filter(self.looks_to_pay, remedies), key=cost, default=None)

    def ranked(self, remedies: Sequence[Remedy], hurried: bool = False) -> tuple[list[Remedy], FixAdvice]:
        """If the race was `hurried` by a time limit, what is plainly ahead will do."""
        best = self.best([remedy for remedy in remedies if remedy.ready_verdict == "improved"])
        if best is None and hurried:
            best = self.best([remedy for remedy in remedies if (remedy.ready_ratio or 0) <= tuning.PLAINLY_SOONER])

        def rank(remedy: Remedy) -> tuple[bool, bool, bool, float]:
            untried = remedy.status == "not-applicable"
            return remedy is not best, untried, remedy.outputs_match is False, self._total(remedy)

        ranked = sorted(remedies, key=rank)
        if best is None:
            early = "No recommendation: nothing was plainly ahead when the time limit came."
            return ranked, FixAdvice(message=early if hurried else self._why_not(ranked))
        unproven = best.ready_verdict != "improved"
        message = f"{self._gain(best)} {tuning.SO_FAR}" if unproven else self._gain(best)
        return ranked, FixAdvice(
            message=message,
            paste=best.paste,
            rewrite=best.rewrite,
            file=best.file,
            line=best.line,
            provisional=unproven,
        )

    def _doing(self, remedy: Remedy) -> str:
        assert remedy.settings is not None
        parts = [rewrites.every()[name].doing for name in remedy.settings.rewrites()]
        if remedy.file:
            parts[0] += f" ({spell_place(remedy.file, remedy.line)})"
        if remedy.settings.xla != self._original.settings.xla:
            parts.append(f"Setting {tuning.title(remedy.settings, self._original)}")
        return " and ".join([parts[0], *(part[0].lower() + part[1:] for part in parts[1:])])

    def _gain(self, best: Remedy) -> str:
        before, after = format_seconds(ready_seconds(self._original)), format_seconds(best.ready_seconds or 0.0)
        if best.ready_ratio is None:
            times = 1 / (best.ready_bounds or (1, 1))[1]
            gain = f"at least {times:.1f}× sooner: in {after}, where the original had not finished in {before}"
        else:
            gain = f"{1 / best.ready_ratio:.1f}× sooner: in {after}, not {before}"
        outputs = "The outputs match." if best.outputs_match else "Its outputs could not be checked."
        return f"{self._doing(best)} gets it ready {gain}. {self._each_call(best)} {outputs}"

    def _each_call(self, remedy: Remedy) -> str:
        run = self._original.seconds.run
        if remedy.run_ratio is None or run is None:
            return "The original did not finish, so their run times cannot be compared."
        cost = f"Each call then takes {format_seconds(run * remedy.run_ratio)}, against {format_seconds(run)}"
        if remedy.break_even_calls is not None:
            return f"{cost}, so the original wins from about {plural(remedy.break_even_calls, 'call')}."
        if remedy.safe_calls is not None:
            return (
                f"{cost}, which is within noise; at worst the original wins from {plural(remedy.safe_calls, 'call')}."
            )
        return f"{cost}, so the original never wins." if remedy.run_bounds else f"{cost}."

    def _why_not(self, ranked: Sequence[Remedy]) -> str:
        tried = [remedy for remedy in ranked if remedy.status != "not-applicable"]
        if not tried:
            return "Nothing to change: none of the rewrites applies."
        sooner = [remedy for remedy in tried if self.looks_sooner(remedy)]
        if sooner and not any(map(self._has_known_cost, sooner)):
            best = max(sooner, key=lambda remedy: remedy.saved_seconds or 0.0)
            saves = f"{self._doing(best)} gets it ready {format_seconds(best.saved_seconds or 0.0)} sooner"
            trial = f"To find out, make this change and time one more run:\n{best.paste}"
            return f"No recommendation. {saves}, but {tuning.RUN_UNKNOWN} {trial}"
        sooner = list(filter(self._has_known_cost, sooner))
        if proven := [remedy for remedy in sooner if remedy.ready_verdict == "improved"]:
            nearest = max(proven, key=lambda remedy: remedy.safe_calls or 0)
            job = (
                f"For {plural(self._calls, 'call')}, keep it as it is."
                if self._calls
                else "Keep it as it is, unless the job is short."
            )
            saves = f"{self._doing(nearest)} saves {format_seconds(nearest.saved_seconds or 0.0)} once."
            return f"{job} {saves} {self._each_call(nearest)}{'' if self._calls else ' Give your number with --calls.'}"
        if any(remedy.ready_bounds is None and self.looks_to_pay(remedy) for remedy in sooner):
            return tuning.TOO_FEW_SAMPLES
        return (
            "Keep it as it is: nothing that was tried gets it ready a fifth sooner, beyond noise, without changing its "
            "outputs."
        )

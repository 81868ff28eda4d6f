"""What each setting gains and costs against the default, and which to take."""

import json
import math
from collections.abc import Callable, Sequence

from jaxlat.analysis.comparison import THRESHOLD, ranks
from jaxlat.notation.units import format_seconds, plural
from jaxlat.notation.values import spell
from jaxlat.schema.report import Point, Settings
from jaxlat.schema.tune import Bounds, Candidate, Recommendation

LOOKS_SLOWER = 1.25
TOO_FEW_SAMPLES = "No recommendation: there are too few samples to tell a gain from noise."
RUN_UNKNOWN = "it was not run, so its cost at run time is unknown."
UNFINISHED = "No recommendation: the measurements did not finish."
SO_FAR = "This is the best so far: the time limit came before noise could be ruled out."
PLAINLY_SOONER = 0.75
"""A ratio that even a single pair of samples seldom shows by chance."""
BEATS_A_TIMEOUT = 2 / 3
"""Of the time after which the default was given up."""
_CACHE_LINES = """\
jax.config.update("jax_compilation_cache_dir", ".jax-cache")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)"""


def bounds_of(ratio: ranks.Ratio | None) -> Bounds | None:
    return None if ratio is None or ratio.lower is None or ratio.upper is None else (ratio.lower, ratio.upper)


def outputs_match(default: Point, point: Point) -> bool | None:
    """Unknown too if the default does not match itself, as when `build` draws unseeded numbers."""
    own = {sample.outputs_match for sample in point.samples}
    if not own or any(sample.outputs_match is False for sample in default.samples):
        return None
    return False if False in own else None if None in own else True


def calls_to_lose(saved: float | None, running: ranks.Ratio | None, run: float | None) -> tuple[int | None, int | None]:
    """After how many calls a saving is used up: if it runs slower beyond noise, and at the ratio's upper bound."""

    def calls(ratio: float) -> int | None:
        return math.ceil(saved / ((ratio - 1) * run)) if saved and run and ratio > 1 else None

    if running is None or (bounds := bounds_of(running)) is None:
        return None, None
    return calls(running.value) if bounds[0] > 1 else None, calls(bounds[1])


def assess(default: Point, point: Point) -> Candidate:
    compiling, running = (ranks.ratio_of(default.times(metric), point.times(metric)) for metric in ("compile", "run"))
    saved, verdict = None, ranks.judge(None, 0)
    if point.seconds.compile is not None and default.seconds.compile is not None:
        saved = default.seconds.compile - point.seconds.compile
        verdict = ranks.judge(compiling, -saved)
    elif point.seconds.compile is not None and (error := default.error) and error.phase == "compile" and error.seconds:
        saved = error.seconds - point.seconds.compile
        verdict = "improved" if max(point.times("compile")) < BEATS_A_TIMEOUT * error.seconds else verdict

    # A cached program is the default's own, so any difference in its runs is noise.
    lasting = verdict == "improved" and point.settings.cache == "cold"
    break_even, safe = calls_to_lose(saved if lasting else None, running, default.seconds.run)
    return Candidate(
        point=point.id,
        settings=point.settings,
        status=point.status,
        compile_ratio=compiling and compiling.value,
        compile_bounds=bounds_of(compiling),
        compile_verdict=verdict,
        run_ratio=running and running.value,
        run_bounds=bounds_of(running),
        saved_seconds=saved,
        break_even_calls=break_even,
        safe_calls=safe,
        outputs_match=outputs_match(default, point),
        was_run=point.seconds.run is not None,
    )


def title(settings: Settings, default: Point) -> str:
    changed = {name: value for name, value in settings.xla.items() if default.settings.xla.get(name) != value}
    return " ".join(f"{name}={spell(value)}" for name, value in changed.items()) or "a warm cache"


def _usable(candidate: Candidate, hurried: bool) -> bool:
    so_far = hurried and (candidate.compile_ratio or 1) <= PLAINLY_SOONER
    so_far = so_far and (candidate.saved_seconds or 0) > ranks.LEAST_SECONDS
    sooner = candidate.compile_verdict == "improved" or so_far
    return candidate.status == "ok" and sooner and candidate.outputs_match is not False


def recommend(
    default: Point,
    candidates: Sequence[Candidate],
    calls: int | None,
    hurried: bool = False,
    run_as_flags: Callable[[Settings], bool] = lambda settings: False,
) -> Recommendation:
    """If the race was `hurried` by a time limit, what is plainly ahead will do."""
    cold = [c for c in candidates if c.settings.cache == "cold"]
    sooner = [c for c in cold if _usable(c, hurried)]
    if not sooner and hurried:
        return Recommendation(message="No recommendation: no setting was plainly ahead when the time limit came.")
    if not cold:
        return Recommendation(message="No compiler setting was tried.")
    unbounded = [c for c in cold if c.compile_bounds is None and not c.dropped]
    if not sooner and any((c.compile_ratio or 1) < 1 / (1 + THRESHOLD) for c in unbounded):
        return Recommendation(message=TOO_FEW_SAMPLES)
    if not sooner:
        differing = ", with the same outputs" if any(c.outputs_match is False for c in cold) else ""
        return Recommendation(message=f"Keep the default: no compiler setting is sooner beyond noise{differing}.")

    # A default that never finishes has no run to lose against.
    measured = [c for c in sooner if c.run_ratio is not None or (default.status != "ok" and c.was_run)]
    if not measured:
        best = max(sooner, key=lambda c: c.saved_seconds or 0.0)
        saves = f"{title(best.settings, default)} compiles {format_seconds(best.saved_seconds or 0.0)} sooner"
        return Recommendation(message=f"No recommendation: {saves}, but {RUN_UNKNOWN}", to_try=best.settings)
    sooner = measured

    def gain(candidate: Candidate) -> float:
        extra = max((candidate.run_ratio or 1.0) - 1, 0.0) * (default.seconds.run or 0.0)
        return (candidate.saved_seconds or 0.0) - (calls or 1) * extra

    safe = [c for c in sooner if (gain(c) > 0 if c.safe_calls is None else (calls or 1) < c.safe_calls)]
    # A job of unknown length may be long, so it gets nothing that is known to run slower, or looks it.
    winners = safe if calls else [c for c in safe if c.break_even_calls is None and (c.run_ratio or 1) < LOOKS_SLOWER]
    if not winners:
        asking = "" if calls else " Give yours with --calls."
        nearest = max(sooner, key=lambda c: c.safe_calls or 0)
        job = (
            f"For {plural(calls, 'call')}, keep the default." if calls else "Keep the default, unless the job is short."
        )
        saves = f"{title(nearest.settings, default)} saves {format_seconds(nearest.saved_seconds or 0.0)} once"
        cost = f"is sure to win only below {plural(nearest.safe_calls or 1, 'call')}"
        if nearest.run_bounds is None:
            cost = f"seems to run {nearest.run_ratio or 1:.1f}× slower"
        return Recommendation(message=f"{job} {saves}, but {cost}.{asking}")
    best = max(winners, key=gain)
    paste = f"jax.jit(fn, compiler_options={as_options(best.settings)})"
    if run_as_flags(best.settings):
        paste += f'\n# or, in the shell, for every program:\nexport XLA_FLAGS="$XLA_FLAGS {as_flags(best.settings)}"'
    message, unproven = f"Use {title(best.settings, default)}. {terms(best)}", best.compile_verdict != "improved"
    return Recommendation(message=message, settings=best.settings, paste=paste, provisional=unproven)


def as_flags(settings: Settings) -> str:
    return " ".join(f"--{name}={spell(value)}" for name, value in settings.xla.items())


def as_options(settings: Settings) -> str:
    pairs = (
        f'"{name}": {json.dumps(value) if isinstance(value, str) else value}' for name, value in settings.xla.items()
    )
    return f"{{{', '.join(pairs)}}}"


def terms(best: Candidate, compiling: bool = True) -> str:
    bound = "at least " if best.compile_ratio is None else ""
    sentences = [f"It compiles {bound}{format_seconds(best.saved_seconds or 0.0)} sooner."] if compiling else []
    if best.run_ratio is None:
        sentences.append("The default did not finish, so their run times cannot be compared.")
    elif best.run_bounds is None:
        sentences.append(f"Each call took {best.run_ratio:.2f}× as long, in too few samples to be sure.")
    elif best.break_even_calls is not None:
        sentences.append(f"It runs slower, and the default wins from about {plural(best.break_even_calls, 'call')}.")
    elif best.safe_calls is not None:
        sentences.append(
            f"It runs no slower beyond noise; at worst the default wins from {plural(best.safe_calls, 'call')}."
        )
    if best.outputs_match is None:
        sentences.append("Its outputs could not be checked.")
    if best.compile_verdict != "improved":
        sentences.append(SO_FAR)
    return " ".join(sentences)


def recommend_cache(candidates: Sequence[Candidate], hurried: bool = False) -> Recommendation | None:
    for candidate in candidates:
        if candidate.settings.cache == "warm" and _usable(candidate, hurried):
            saved = format_seconds(candidate.saved_seconds or 0.0)
            message = f"The persistent cache saves {saved} in every later process, until the program changes."
            unproven = candidate.compile_verdict != "improved"
            return Recommendation(
                message=message, settings=candidate.settings, paste=_CACHE_LINES, provisional=unproven
            )
    return None

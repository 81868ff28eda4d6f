"""What each setting would do to a whole script's start-up, from its programs' replays.

A replay gives only a ratio, which is applied to what that compile took in the script. So the estimate is for the
machine that ran the script, whichever one replays it.
"""

import shlex
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from jaxlat.analysis.choice import tuning, wording
from jaxlat.analysis.choice.effects import Effect, as_flags, as_options, title
from jaxlat.analysis.choice.rule import Rule
from jaxlat.analysis.comparison import THRESHOLD
from jaxlat.analysis.script.saved_programs import summarise_run
from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_seconds, plural
from jaxlat.schema.report import Point, Sample, Seconds, Settings
from jaxlat.schema.script_run import CapturedProgram
from jaxlat.schema.tune import Candidate, ProgramEffect, Recommendation
from jaxlat.schema.watch import CaptureIndex

_CACHE_LINES = """\
import os
os.environ["JAX_COMPILATION_CACHE_DIR"] = ".jax-cache"
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0\""""
_AT_THE_TOP = "before the script imports JAX"


def _times(point: Point, program: CapturedProgram, phase: str) -> list[float]:
    found = (sample.programs.get(str(program.stem)) for sample in point.samples)
    return [seconds for one in found if one and (seconds := getattr(one, phase)) is not None]


def _part(point: Point, programs: Sequence[CapturedProgram]) -> Point:
    """Returns the point as it would be if only these programs had been replayed."""
    jitted = [program for program in programs if not program.eager]
    # Any one of them may be where the script spends its time, so all must have run.
    ran = jitted if all(_times(point, program, "run") for program in jitted) else []
    walls: dict[str, list[float]] = {}
    for phase, which in (("compile", programs), ("run", ran)):
        if sums := [sum(times) for times in zip(*(_times(point, program, phase) for program in which), strict=False)]:
            walls[phase] = sums
    samples = [Sample(wall=dict(zip(walls, wall, strict=True))) for wall in zip(*walls.values(), strict=False)]
    seconds = Seconds(**{phase: statistics.median(times) for phase, times in walls.items()})
    # A setting under which XLA refuses a program must not look quick for leaving it out.
    status = "error" if point.status == "ok" and "compile" not in walls else point.status
    return point.model_copy(update={"samples": samples, "seconds": seconds, "status": status})


def _worst_slowdown(effects: Sequence[ProgramEffect]) -> float:
    """Returns the largest slowdown of any program. How often each is called is unknown, so that one stands for all."""
    return max([0.0, *(effect.run_ratio - 1 for effect in effects if effect.run_ratio is not None)])


def _for_one_jit(program: CapturedProgram, settings: Settings) -> tuple[str, str]:
    """Returns the start of a sentence about the paste, and the paste."""
    name = program.function if program.function and program.function.isidentifier() else "fn"
    where = f" ({format_location(program.file, program.line)})" if program.file else ""
    subject = f"Given to the jit of {program.name}{where}, this makes"
    return subject, f"jax.jit({name}, compiler_options={as_options(settings)})"


def _for_the_script(settings: Settings) -> tuple[str, str]:
    paste = f'import os\nos.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " {as_flags(settings)}"'
    return f"These lines, {_AT_THE_TOP}, make", paste


class ScriptTuning:
    """Answers the same questions as `tuning.Tuning`, in terms of the script's start-up."""

    def __init__(self, index: CaptureIndex, points: Sequence[Point], rule: Rule, whole: bool) -> None:
        """The default is the first point. `whole` is false if `--program` has picked some of the programs."""
        self._index, self._points, self._rule, self._whole = index, points, rule, whole
        self._default = points[0]
        self._replayed = [program for program in index.programs if _times(self._default, program, "compile")]
        self.startup_seconds = max((index.run.startup_seconds or 0.0) - index.overhead_seconds, 0.0)
        self.candidates = [self._estimate(effect, self._replayed) for effect in self._effects(self._replayed)]

    def _effects(self, programs: Sequence[CapturedProgram]) -> list[Effect]:
        return tuning.effects_of([_part(point, programs) for point in self._points])

    def _estimate(self, effect: Effect, programs: Sequence[CapturedProgram]) -> Candidate:
        candidate = tuning.candidate_of(effect)
        point = next(point for point in self._points if point.settings == candidate.settings)
        if candidate.status != "ok" or not programs:
            return candidate
        run, warm = self._index.run, point.settings.cache == "warm"
        effects = [self._on_program(point, program, unchanged=warm and not program.storable) for program in programs]
        saved = sum(p.compile_seconds * (1 - e.compile_ratio) for p, e in zip(programs, effects, strict=True))
        # Compiles in several threads or processes overlap, and take less of the wall time than they add up to.
        saved *= min((run.totals.share or 0.0) * run.totals.wall_seconds / (run.totals.seconds or 1.0), 1.0)
        slower = 0.0 if warm else _worst_slowdown(effects)
        wall = run.totals.wall_seconds - self._index.overhead_seconds - saved
        return candidate.model_copy(
            update={
                "programs": effects,
                "startup_seconds": max(self.startup_seconds - saved, 0.0)
                + slower * self._index.startup_waiting_seconds,
                "wall_seconds": max(wall, 0.0) if warm and run.exit_code == 0 else None,
            }
        )

    def _on_program(self, point: Point, program: CapturedProgram, unchanged: bool) -> ProgramEffect:
        def median(of: Point, phase: str) -> float | None:
            return statistics.median(times) if (times := _times(of, program, phase)) else None

        before = median(self._default, "compile") or 0.0
        after = before if unchanged else median(point, "compile") or 0.0
        runs = median(point, "run"), median(self._default, "run")
        return ProgramEffect(
            id=program.id,
            name=program.name,
            compile_seconds=after,
            compile_ratio=after / before if before else 1.0,
            run_ratio=runs[0] / runs[1] if runs[0] and runs[1] else None,
        )

    def _functions(self) -> list[list[CapturedProgram]]:
        """Returns the programs of each jit of the user's that takes a fair part of the start-up."""
        groups = defaultdict(list)
        for program in self._replayed:
            groups[program.name, program.file, program.line].append(program)
        least = THRESHOLD * self.startup_seconds if self._whole else 0.0
        return [g for g in groups.values() if all(p.own_jit for p in g) and sum(p.compile_seconds for p in g) >= least]

    def settled(self) -> list[bool]:
        """Says of each setting whether it is decided, for the whole script and for each function by itself."""
        verdicts = [self._rule.settled(self._effects(programs)) for programs in (self._replayed, *self._functions())]
        return list(map(all, zip(*verdicts, strict=True)))

    def _shortens(self, candidate: Candidate) -> bool:
        return (candidate.startup_seconds or 0.0) <= self.startup_seconds * (1 - THRESHOLD / 2)

    def _gain(self, candidate: Candidate) -> str:
        run, now = self._index.run, candidate.startup_seconds or 0.0
        text = f"about {format_seconds(now)}"
        if candidate.wall_seconds is not None:
            before = format_seconds(run.totals.wall_seconds - self._index.overhead_seconds)
            text += f" (the whole run, {format_seconds(candidate.wall_seconds)} in place of {before})"
        return text

    def recommend(self, works_as_flags: tuning.WorksAsFlags) -> Recommendation:
        """Recommends a setting for all programs, unless one function gains clearly more by itself."""
        for_all = [self._recommend_flags(works_as_flags)] if self._whole else []
        options = [*for_all, *(self._recommend(group, for_one_jit=True) for group in self._functions())]
        if not options:
            return Recommendation(
                message="No recommendation: only a jax.jit of your own can take options by itself. Without --program, "
                "tune tries them for the whole script."
            )

        def saved(option: Recommendation) -> float:
            gain = 0.0 if option.startup_seconds is None else self.startup_seconds - option.startup_seconds
            return gain * (1 + THRESHOLD) if option in for_all else gain

        return max(options, key=saved)

    def _recommend_flags(self, works_as_flags: tuning.WorksAsFlags) -> Recommendation:
        advice = self._recommend(self._replayed, for_one_jit=False)
        if advice.settings is not None and not works_as_flags(advice.settings):
            return Recommendation(
                message=f"No recommendation: {title(advice.settings, self._default)} compiles sooner, but this JAX "
                "does not take it in XLA_FLAGS."
            )
        if advice.to_try is None or not works_as_flags(advice.to_try):
            return advice
        flags = shlex.quote(as_flags(advice.to_try))
        script = shlex.quote(self._index.run.script)
        trial = f"To find out, time one more run, with its usual arguments: XLA_FLAGS={flags} jaxlat watch {script}"
        return advice.model_copy(update={"message": f"{advice.message} {trial}"})

    def _recommend(self, programs: Sequence[CapturedProgram], for_one_jit: bool) -> Recommendation:
        choice = tuning.choose_setting(self._rule, self._effects(programs))
        if choice.best is None:
            return tuning.without_paste(choice)
        best, run = self._estimate(choice.best, programs), self._index.run
        if not self._shortens(best):
            return Recommendation(message="Keep the default: no compiler setting shortens the start-up by 5%.")
        lost = _worst_slowdown(best.programs) * run.part("waiting", "dispatch")
        if lost >= self.startup_seconds - (best.startup_seconds or 0.0):
            name = title(best.settings, self._default)
            seconds = format_seconds(lost)
            return Recommendation(message=f"Keep the default: {name} starts sooner, but may cost this run {seconds}.")
        subject, paste = _for_one_jit(programs[0], best.settings) if for_one_jit else _for_the_script(best.settings)
        gain = f"Start-up is {format_seconds(self.startup_seconds)}. {subject} it {self._gain(best)}."
        return Recommendation(
            message=f"{gain} {wording.terms(choice.best)}",
            settings=best.settings,
            paste=paste,
            program=programs[0].name if for_one_jit else None,
            startup_seconds=best.startup_seconds,
            provisional=choice.provisional,
        )

    def recommend_cache(self) -> Recommendation | None:
        warm = tuning.choose_cache(self._rule, self._effects(self._replayed))
        best = next((one for one in self.candidates if warm and one.settings == warm.point.settings), None)
        if best is None or not self._whole or not self._shortens(best):
            return None
        several_processes = any((environment.processes or 1) > 1 for environment in self._index.run.environments)
        shared = (
            " Only process 0 writes to the cache, so give a folder that all hosts share." if several_processes else ""
        )
        return Recommendation(
            message=f"Start-up is {format_seconds(self.startup_seconds)}. These lines, {_AT_THE_TOP}, make it "
            f"{self._gain(best)} from the second run on, until its programs change.{shared}",
            settings=best.settings,
            paste=_CACHE_LINES,
            startup_seconds=best.startup_seconds,
            provisional=best.compile_verdict != "improved",
        )

    def report_fields(self) -> dict[str, Any]:
        refusals = {stem: one.refusal for sample in self._default.samples for stem, one in sample.programs.items()}
        return {
            "startup_seconds": self.startup_seconds,
            "script": summarise_run(self._index, refusals),
            # What the cache saves has been measured here, so the estimate is left out.
            "findings": [finding for finding in self._index.run.findings if finding.code != "cache-off"],
            "notes": self.notes(),
        }

    def notes(self) -> list[str]:
        compiled = [program for program in self._index.programs if not program.cached]
        share = sum(p.compile_seconds for p in self._replayed) / (sum(p.compile_seconds for p in compiled) or 1.0)
        notes = [
            f"Start-up lasts until the last compile has ended. Its estimates come from replaying "
            f"{len(self._replayed):,} of {plural(len(compiled), 'program')}, with {share:.0%} of the compile time; the "
            "rest count as unchanged."
        ]
        ran = _part(self._default, self._replayed).seconds.run is not None
        notes.append(
            "Outputs cannot be checked without the script's own arguments. "
            + ("Run times are on made-up inputs, and a call is one of each program." if ran else "Nor can run times.")
        )
        if unstorable := [program for program in self._replayed if not program.storable]:
            seconds = format_seconds(sum(program.compile_seconds for program in unstorable))
            notes.append(f"This JAX keeps no program with a host callback in its cache, which leaves {seconds}.")
        if cached := len(self._index.programs) - len(compiled):
            notes.append(
                f"{plural(cached, 'program')} came from the persistent cache, and no setting is tried on those."
            )
        return notes

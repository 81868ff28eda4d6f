"""`fix`: race a program's rewrites, and then the winners together with the best compiler setting."""

from collections.abc import Sequence

from jaxlat.analysis.choice import remedies
from jaxlat.analysis.choice.effects import Effect
from jaxlat.analysis.choice.rule import Rule, looks_sooner
from jaxlat.analysis.choice.wording import UNFINISHED
from jaxlat.analysis.findings.profiles.case import QUICK_SECONDS, execution_dominates
from jaxlat.analysis.reports.explain import explain as explanation
from jaxlat.analysis.reports.sweep import analysed
from jaxlat.measure.programs import Program, resolve
from jaxlat.measure.progress import Control
from jaxlat.measure.race import Race
from jaxlat.measure.runner import Runner, open_runner
from jaxlat.measure.selection import Selection, parse_selection
from jaxlat.protocol import rewrites
from jaxlat.protocol.jobs import CompilerOptions, TakeProfile
from jaxlat.protocol.profile import Profile
from jaxlat.schema.config import SweepRequest
from jaxlat.schema.fix import SETTINGS, FixAdvice, FixReport, Remedy
from jaxlat.schema.redacting import redacts
from jaxlat.schema.report import CUT_SHORT, Finding, Point

_WORTH_TUNING = 0.25
"""No setting is tried on a compile that takes fewer seconds than this."""


@redacts
def run(
    request: SweepRequest,
    *,
    calls: int | None = None,
    only: Sequence[str] = (),
    time_limit: str | float | None = None,
    control: Control | None = None,
) -> FixReport:
    selection = parse_selection(only, rewrites.REWRITES)
    combinations = rewrites.every_combination(list(filter(selection.has, rewrites.REWRITES)))
    with open_runner(control, time_limit) as runner:
        programs = resolve(runner, request, "fix", rewrites=combinations, program=request.program)
        reports: list[FixReport] = []
        for program in programs.rewritable():
            if not reports or (not runner.stop and runner.seconds_left):
                reports.append(_Fixing(runner, program, calls, selection).run())
        best, *others = sorted(reports, key=lambda report: report.recommendation.paste is None)
        ending = {"complete": not runner.stop, "out_of_time": not runner.seconds_left}
        return best.model_copy(update={"script": programs.script_run(), "others": others, **ending})


class _Fixing:
    def __init__(self, runner: Runner, program: Program, calls: int | None, selection: Selection) -> None:
        self._runner = runner
        self._program = program
        self._rule = Rule(calls)
        self._selection = selection
        self._race = Race(runner, program, "ready")
        self._findings: list[Finding] = []
        self._untried: list[Remedy] = []
        self._candidates: list[int] = []
        """The candidates' places in the race. Its other points only serve to choose a setting."""

    def run(self) -> FixReport:
        race = self._race
        if not self._runner.stop and self._original.status in ("ok", *CUT_SHORT):
            self._findings = self._explain()
            self._candidates = [self._enter([name]) for name in self._applicable()]
            race.sample_new_points()
            self._combine(self._winners())
            race.finish(self._candidates, lambda: self._rule.settled(self._effects()))
        return self._report()

    def _explain(self) -> list[Finding]:
        """Profiles the original in a worker of its own, since the race's samples must all be taken alike."""
        point, profile = self._original, self._program.saved_profile()
        if point.seconds.trace is not None:
            self._runner.progress.begin(f"profiling {self._program.point.label}")
            # Stop before the stage in which the sample died.
            task = TakeProfile(
                str(self._runner.scratch), compile=point.seconds.compile is not None, count=False, runs=1
            )
            outcome = self._runner.run(self._program.point, task, execute=execution_dominates(point), muted=True)
            profile = outcome.fact(Profile) or profile
        return explanation(analysed(self._race.report()), profile, [], None, self._program.in_script).findings

    @property
    def _original(self) -> Point:
        return self._race.point(0)

    @property
    def _is_slow(self) -> bool:
        return self._original.ready_seconds() >= QUICK_SECONDS

    def _effects(self) -> list[Effect]:
        return [Effect(self._original, self._race.point(place), "ready") for place in self._candidates]

    def _enter(self, names: Sequence[str], xla: CompilerOptions | None = None) -> int:
        return self._race.enter(rewrite="+".join(names) or None, xla=xla or self._original.settings.xla)

    def _skip(self, name: str, reason: str) -> None:
        self._untried.append(remedies.not_applicable(name, reason))

    def _applicable(self) -> list[str]:
        """Returns the rewrites to try: those that a finding calls for, or all of them if the program is slow."""
        chosen = []
        codes = {finding.code for finding in self._findings}
        for name in filter(self._selection.has, sorted(rewrites.REWRITES)):
            rewrite = rewrites.REWRITES[name]
            if rewrite.by_hand and self._program.is_made_by_a_library:
                self._skip(name, "a library makes this function, not you")
            elif self._is_slow or self._selection.names or codes.intersection(rewrite.codes):
                chosen.append(name)
            else:
                self._skip(name, "explain finds no such cost")
        return chosen

    def _winners(self) -> list[str]:
        left = self._effects()
        chosen: list[str] = []
        while best := self._rule.most_promising(left):
            left.remove(best)
            chosen = rewrites.combined([*chosen, *best.rewrites]) or chosen
        return chosen

    def _combine(self, winners: list[str]) -> None:
        """Enters the winning rewrites together, and then tries the compiler settings on that rewritten program."""
        rewritten = self._enter(winners)
        self._race.sample_new_points()
        setting = self._best_setting(winners, self._race.point(rewritten))
        if setting is not None and self._original.status == "ok":
            self._candidates.append(self._enter([], setting.point.settings.xla))
        elif setting is not None:
            self._skip(SETTINGS, "the original does not finish")
        if winners and setting is not None and self._rule.looks_to_pay(setting):
            self._candidates.append(self._enter(winners, setting.point.settings.xla))
        elif len(winners) > 1:
            self._candidates.append(rewritten)
        self._race.sample_new_points()

    def _best_setting(self, winners: list[str], base: Point) -> Effect | None:
        """Tries each setting once, and then the two soonest together."""
        if self._runner.stop or not self._runner.seconds_left or not any(self._selection.options().values()):
            return None
        compiles_quickly = base.seconds.compile is not None and base.seconds.compile < _WORTH_TUNING
        if self._selection.names is None and (compiles_quickly or not (winners or self._is_slow)):
            self._skip(SETTINGS, "too little compiling is left to save on")
            return None
        tried = self._try(winners, base, self._race.available_options(self._selection).accepted)
        sooner = sorted(filter(looks_sooner, tried), key=lambda effect: effect.after)
        if winners and len(sooner) > 1:
            tried += self._try(winners, base, [sooner[1].point.settings.xla | sooner[0].point.settings.xla])
        if not tried and self._runner.seconds_left:
            self._skip(SETTINGS, "under none does it finish with the same outputs")
        return self._rule.most_promising(tried) or min(tried, key=lambda effect: effect.after, default=None)

    def _try(self, winners: list[str], base: Point, settings: Sequence[CompilerOptions]) -> list[Effect]:
        places = [self._enter(winners, xla) for xla in settings]
        self._race.sample_new_points()
        effects = (Effect(base, self._race.point(place), "compile") for place in places)
        return [effect for effect in effects if effect.point.status == "ok" and effect.outputs_match is not False]

    def _report(self) -> FixReport:
        measured = self._race.report()
        rule = Rule(self._rule.calls, out_of_time=not self._runner.seconds_left)
        candidates, advice = remedies.advise(rule, self._effects(), self._findings)
        if self._runner.stop or (self._original.status != "ok" and advice.paste is None):
            advice = FixAdvice(message=UNFINISHED)
        points = [point for point in measured.points if not point.evidence.not_applicable]
        chosen = candidates[0].settings if advice.paste else None
        needs_jaxlat = chosen and "roll-loops" in chosen.rewrites() and (chosen.python or chosen.jax)
        return FixReport(
            **measured.model_copy(update={"points": points}).measurements(),
            findings=[*measured.findings, *(one for one in self._findings if one not in measured.findings)],
            calls=rule.calls,
            out_of_time=rule.out_of_time,
            candidates=[*candidates, *self._untried],
            recommendation=advice,
            notes=["That needs jaxlat installed beside your own JAX."] if needs_jaxlat else [],
            program=self._program.in_script,
        )

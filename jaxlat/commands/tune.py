"""`tune`: race the compiler settings that may start a target sooner."""

import functools
from collections.abc import Sequence

from jaxlat.analysis.choice.effects import as_flags
from jaxlat.analysis.choice.rule import Rule
from jaxlat.analysis.choice.script_tuning import ScriptTuning
from jaxlat.analysis.choice.tuning import Tuning
from jaxlat.analysis.choice.wording import UNFINISHED
from jaxlat.measure.processes import probes
from jaxlat.measure.programs import resolve
from jaxlat.measure.progress import Control
from jaxlat.measure.race import Race
from jaxlat.measure.runner import Runner, open_runner
from jaxlat.measure.selection import CACHE, parse_selection
from jaxlat.schema.config import SweepRequest
from jaxlat.schema.redacting import redacts
from jaxlat.schema.report import Settings
from jaxlat.schema.tune import Recommendation, TuneReport
from jaxlat.targets.grid import PlannedPoint


@redacts
def run(
    request: SweepRequest,
    *,
    calls: int | None = None,
    only: Sequence[str] = (),
    time_limit: str | float | None = None,
    control: Control | None = None,
) -> TuneReport:
    selection = parse_selection(only, [CACHE])
    with open_runner(control, time_limit) as runner:
        programs = resolve(runner, request, "tune")
        default = programs.together()
        race = Race(runner, default, "compile")
        options = race.available_options(selection)
        places = list(dict.fromkeys(race.enter(xla=xla) for xla in options.accepted))
        if selection.has(CACHE) and not default.point.settings.compile_for:
            places.append(race.enter(cache="warm"))

        def assess() -> Tuning | ScriptTuning:
            points = list(map(race.point, (0, *places)))
            return programs.tuning(points, Rule(calls, out_of_time=not runner.seconds_left))

        race.finish(places, lambda: assess().settled())
        measured, tuning = race.report(), assess()
        recommendation = tuning.recommend(functools.partial(_works_as_flags, runner, default.point))
        if runner.stop or (measured.points[0].status != "ok" and recommendation.settings is None):
            recommendation = Recommendation(message=UNFINISHED)
        candidates = [
            candidate.model_copy(update={"dropped": settled and 0 < len(point.samples) < request.samples})
            for candidate, point, settled in zip(tuning.candidates, measured.points[1:], tuning.settled(), strict=True)
        ]
        report = TuneReport(
            **measured.measurements(),
            findings=measured.findings,
            calls=calls,
            candidates=candidates,
            unavailable=list(options.refused),
            recommendation=recommendation,
            cache_recommendation=tuning.recommend_cache(),
            out_of_time=not runner.seconds_left,
        )
        return report.model_copy(update=tuning.report_fields())


def _works_as_flags(runner: Runner, default: PlannedPoint, settings: Settings) -> bool:
    """Whether XLA takes these settings in XLA_FLAGS. It ends the process for a compiler option that is not a flag."""
    python = runner.launcher.python(default)
    keep_waiting = probes.shown(runner.progress, runner.stop)
    probed = probes.probe("flags", python, flags=as_flags(settings), keep_waiting=keep_waiting)
    return probed is not None and not probed.failed

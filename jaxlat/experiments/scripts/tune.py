"""Replay nearly all of a script's compile time under each setting."""

from jaxlat.analysis.script_tuning import ScriptTuning
from jaxlat.analysis.tuning import UNFINISHED
from jaxlat.errors import InputError
from jaxlat.experiments.planning import captured
from jaxlat.experiments.planning.entrants import Entrants
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.sampling.sampler import Sampler
from jaxlat.experiments.scripts import opening
from jaxlat.experiments.tune import flag_tester, offered_options, under_each_setting
from jaxlat.files.captures import OpenCapture
from jaxlat.schema.config import SweepRequest
from jaxlat.schema.report import SweepReport
from jaxlat.schema.script_run import CapturedProgram
from jaxlat.schema.tune import Recommendation, TuneReport

_COVERED, _MOST_PROGRAMS = 0.99, 1000


def tune(lab: Lab, request: SweepRequest, capture: OpenCapture, calls: int | None, entrants: Entrants) -> TuneReport:
    default = opening.point_of(request, capture, _chosen(capture, request.program), "tune")
    offered = offered_options(lab, default, entrants)
    sampler = Sampler(lab, under_each_setting(default, offered, entrants), always_run=True)

    def snapshot() -> SweepReport:
        return sampler.ledger.report(complete=False)

    def judged(measured: SweepReport) -> ScriptTuning:
        return ScriptTuning(capture.index, measured.points, request.program is None, hurried=not lab.seconds_left)

    # Every sample compiles the whole script, so a setting gets more than one only if it looks sooner.
    sampler.run(snapshot, None if request.exact_samples else [1] * len(sampler.points))
    promising = judged(snapshot()).promising()
    sampler.run(snapshot, [request.samples if more else 1 for more in (any(promising), *promising)])
    measured = sampler.report()
    tuning = judged(measured)
    finished = not lab.stop and measured.points[0].status == "ok"
    unfinished = Recommendation(message=UNFINISHED)
    return TuneReport(
        **measured.measurements(),
        findings=capture.index.run.findings,
        calls=calls,
        candidates=tuning.candidates,
        unavailable=list(offered.refused),
        recommendation=tuning.recommend(calls, flag_tester(lab, default)) if finished else unfinished,
        cache_recommendation=tuning.recommend_cache(),
        startup_seconds=tuning.startup_seconds,
        script=opening.summary(capture, tuning.programs()),
        notes=tuning.notes(),
        out_of_time=not lab.seconds_left,
    )


def _chosen(capture: OpenCapture, name: str | None) -> list[CapturedProgram]:
    compiled = [program for program in captured.named(capture, name) if not program.cached]
    if not compiled:
        raise InputError(
            f"{capture.name} loaded {name or 'every program'} from the persistent cache, so no setting can start it "
            "sooner. To tune its cold start, run it with JAX_ENABLE_COMPILATION_CACHE=false."
        )
    ranked = sorted(compiled, key=lambda program: -program.compile_seconds)[:_MOST_PROGRAMS]
    left, chosen = _COVERED * sum(program.compile_seconds for program in compiled), []
    for program in ranked:
        chosen.append(program)
        if (left := left - program.compile_seconds) <= 0:
            break
    # A jitted function that compiles quickly may still be where a setting costs most at run time.
    return [*chosen, *(program for program in ranked[len(chosen) :] if not program.eager)]

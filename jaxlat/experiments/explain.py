"""Measure one point, then profile it in a process of its own."""

from collections.abc import Sequence
from pathlib import Path

from jaxlat.analysis.explanation import explain as explanation
from jaxlat.analysis.findings.profiles.case import execution_dominates
from jaxlat.analysis.summary import analysed
from jaxlat.errors import InputError
from jaxlat.experiments.dump import Dump
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.sampling.sampler import Sampler
from jaxlat.protocol.entry import LOG_KERNELS
from jaxlat.protocol.jobs import TakeProfile, TakeSample
from jaxlat.protocol.profile import Profile
from jaxlat.schema.explain import ExplainReport
from jaxlat.schema.report import STAGES, Point, Seconds, SweepReport
from jaxlat.schema.script_run import CapturedProgram

_LONGEST_SAMPLING = 20.0


def explain(
    lab: Lab,
    planned: Planned,
    dump: Path | None = None,
    into: Sequence[str] = (),
    captured: CapturedProgram | None = None,
) -> ExplainReport:
    """A `captured` program was traced and lowered in its script."""
    texts = None if dump is None else Dump(dump, lab.scratch, lab.progress)
    if texts:
        lab.at_each_phase = texts.collect
    sampler = Sampler(lab, [planned], task=TakeSample(dump=str(texts.source) if texts else None))
    sampler.run(lambda: sampler.ledger.report(complete=False))
    if texts:
        texts.finish()
    measured = sampler.report()
    if captured is not None:
        measured = measured.model_copy(update={"points": [_with_python_stages(measured.points[0], captured)]})
    return profiled(lab, planned, measured, into, replayable=not (captured and captured.refusal))


def profiled(
    lab: Lab, planned: Planned, measured: SweepReport, into: Sequence[str] = (), replayable: bool = True
) -> ExplainReport:
    (point,) = measured.points
    profile, notes, seconds = Profile(), [], None
    if point.settings.cache == "warm":
        notes.append("A warm cache compiles nothing, so only tracing is explained.")
    if not lab.stop and _worth_profiling(point) and replayable:
        lab.progress.begin(f"profiling {planned.label}")
        # Where the sample died, this one stops short: a trace that hangs is sampled for a while.
        limit = min(_LONGEST_SAMPLING, point.error.seconds / 2) if point.error and point.error.seconds else None
        task = TakeProfile(
            str(lab.scratch),
            compile=point.seconds.compile is not None and point.settings.cache == "cold",
            trace_limit=limit if point.seconds.trace is None else None,
            into=tuple(into),
        )
        # It would only repeat what the user's code printed, amid XLA's log.
        outcome = lab.run(planned, task, execute=execution_dominates(point), variables=LOG_KERNELS, muted=True)
        profile, seconds = outcome.fact(Profile) or profile, outcome.wall.get("analyse")
        if outcome.error is not None and outcome.error.usage:
            raise InputError(outcome.error.message)
        if outcome.error is not None:
            notes.append(f"The profiling process stopped in {outcome.error.phase}: {outcome.error.message}")
    return explanation(analysed(measured.model_copy(update={"complete": not lab.stop})), profile, notes, seconds)


def refuse_jax(into: Sequence[str]) -> None:
    if {"jax", "jaxlib"} & set(into):
        raise InputError("--into takes a package that is built on JAX, not JAX itself.")


def _with_python_stages(point: Point, captured: CapturedProgram) -> Point:
    seconds = dict(point.seconds) | {"trace": captured.trace_seconds, "lower": captured.lower_seconds}
    if seconds["first_run"] is not None:
        seconds["first_call"] = sum(seconds[stage] for stage in STAGES)
    return point.model_copy(update={"seconds": Seconds(**seconds)})


def _worth_profiling(point: Point) -> bool:
    if point.error is None or point.seconds.trace is not None:
        return True
    return point.error.phase == "trace" and point.status in ("timeout", "out-of-memory")

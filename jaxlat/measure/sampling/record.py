"""One sample with all that its worker reported, and a point made of such records."""

import dataclasses
import functools
import statistics
from collections.abc import Sequence
from typing import TypeVar

from pydantic import Field

from jaxlat.measure.processes.outcome import Outcome
from jaxlat.measure.sampling.identity import program_of
from jaxlat.measure.sampling.journal import JournalLine
from jaxlat.protocol.events import ModeChosen
from jaxlat.protocol.outline import Outline, pack
from jaxlat.protocol.records import Counts, Environment, Evidence, Failure, Figures, Memory, Result, Startup
from jaxlat.schema.report import STAGES, Point, Sample, Seconds
from jaxlat.targets.grid import PlannedPoint

F = TypeVar("F", bound=Figures)
_NO_RESULT = Result()


class Record(JournalLine):
    point: int
    sample: Sample
    environment: Environment | None = None
    mode: str | None = None
    program: str | None = None
    """The lowered program's hash."""
    counts: Counts = Field(default_factory=Counts)
    memory: Memory = Field(default_factory=Memory)
    result: Result = Field(default_factory=Result)
    evidence: Evidence = Field(default_factory=Evidence)
    outline: str | None = None


def record_of(point: int, outcome: Outcome) -> Record:
    mode, outline = outcome.fact(ModeChosen), outcome.fact(Outline)
    return Record(
        point=point,
        sample=outcome.sample(),
        error=outcome.error,
        environment=_environment(outcome),
        sources=outcome.sources,
        mode=mode.mode if mode else None,
        program=program_of(outcome),
        counts=outcome.figures(Counts),
        memory=outcome.figures(Memory),
        result=outcome.figures(Result),
        evidence=outcome.figures(Evidence),
        outline=None if outline is None else pack(outline),
    )


def _environment(outcome: Outcome) -> Environment | None:
    environment, wall = outcome.fact(Environment), outcome.wall
    # A target that starts JAX inside `build` pays for the start there, where its parts cannot be told apart.
    if environment is None or "warmup" not in wall or outcome.figures(Evidence).build_first:
        return environment
    startup = Startup(wall["import"] + outcome.preload_seconds, wall["backend"], wall["warmup"])
    return dataclasses.replace(environment, startup=startup)


def _first_known(sections: Sequence[F]) -> F:
    """Takes each figure from the first sample that has it."""
    return functools.reduce(lambda later, earlier: later.updated(earlier), reversed(sections))


def unmeasured(planned: PlannedPoint, mode: str) -> Point:
    return Point(
        id=planned.id(mode),
        target=planned.sweep.target.given,
        mode=mode,
        params=planned.params,
        given=[*planned.given, "--mode"] if planned.sweep.request.mode else list(planned.given),
        settings=planned.settings,
        sweep=planned.sweep.index,
        status="interrupted",
        error=Failure(message="The run ended before this point's turn."),
    )


def summarise(point: Point, records: Sequence[Record]) -> Point:
    """Returns the point with what its samples found."""
    # A script may skip work that its first run has done, and a limit must hold for the run that does it all.
    if (most := max(record.counts.compiles or 0 for record in records)) and records[-1].error is None:
        records = [record for record in records if record.counts.compiles == most]
    samples = [record.sample for record in records]
    medians = {
        phase: statistics.median(times)
        for phase in Seconds.model_fields
        if (times := [sample.wall[phase] for sample in samples if phase in sample.wall])
    }
    if all(stage in medians for stage in STAGES):
        medians["first_call"] = sum(medians[stage] for stage in STAGES)

    status = records[-1].sample.status
    # The phase that a worker died in has no reading, and was probably its largest.
    peaks = [size for sample in samples for size in sample.peak_rss.values()] if status == "ok" else []
    memory = _first_known([record.memory for record in records])
    return point.model_copy(
        update={
            "status": status,
            "error": records[-1].error,
            "seconds": Seconds(**medians),
            "samples": samples,
            "counts": _first_known([record.counts for record in records]),
            "memory": dataclasses.replace(memory, peak_rss=max(peaks, default=None)),
            "result": next((record.result for record in records if record.result != _NO_RESULT), _NO_RESULT),
            "evidence": _first_known([record.evidence for record in records]),
            "outline": next((record.outline for record in records if record.outline), None),
        }
    )

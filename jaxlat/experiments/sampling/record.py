"""One sample with all that its worker reported, and a point made of such records."""

import statistics
from collections.abc import Sequence
from typing import TypeVar

from pydantic import Field

from jaxlat.analysis.locations import place_of
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling.identity import program_of
from jaxlat.experiments.sampling.journal import JournalLine
from jaxlat.protocol import facts
from jaxlat.protocol.common import Surroundings
from jaxlat.runner.executors.outcome import Outcome
from jaxlat.schema.base import Model
from jaxlat.schema.report import (
    STAGES,
    Constant,
    Counts,
    Edit,
    Environment,
    Evidence,
    Failure,
    Import,
    Memory,
    Point,
    Result,
    Sample,
    Seconds,
    Startup,
)

M = TypeVar("M", bound=Model)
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


def record_of(point: int, outcome: Outcome) -> Record:
    mode = outcome.fact(facts.ModeChosen)
    return Record(
        point=point,
        sample=outcome.sample(),
        error=outcome.error,
        environment=_environment(outcome),
        sources=outcome.sources,
        mode=mode.mode if mode else None,
        program=program_of(outcome),
        counts=_counts(outcome),
        memory=_memory(outcome),
        result=_result(outcome),
        evidence=_evidence(outcome),
    )


def _environment(outcome: Outcome) -> Environment | None:
    surroundings, wall, startup = outcome.fact(Surroundings), outcome.wall, None
    # A target that starts JAX inside `build` pays these there, where they cannot be told apart.
    if "warmup" in wall and not outcome.fact(facts.BuiltFirst):
        imports = wall["import"] + outcome.preload_seconds
        startup = Startup(imports=imports, backend=wall["backend"], first_gradient=wall["warmup"])
    return Environment(**vars(surroundings), startup=startup) if surroundings else None


def _counts(outcome: Outcome) -> Counts:
    prepared, jaxpr = outcome.fact(facts.Prepared), outcome.fact(facts.JaxprCounts)
    executable, script = outcome.fact(facts.ExecutableCounts), outcome.fact(facts.ScriptCompiles)
    return Counts(
        compiles=sum(script.by_program.values()) if script else None,
        parameters=prepared.parameters if prepared else None,
        argument_leaves=prepared.argument_leaves if prepared else None,
        equations=jaxpr.equations if jaxpr else None,
        constant_bytes=jaxpr.constant_bytes if jaxpr else None,
        flops_is_lower_bound=jaxpr.has_loop if jaxpr else None,
        flops=executable.flops if executable else None,
        hlo_instructions=executable.hlo_instructions if executable else None,
        kernels=executable.kernels if executable else None,
        collectives=sum(executable.collectives.values()) if executable and executable.collectives is not None else None,
    )


def _memory(outcome: Outcome) -> Memory:
    sizes, sent = outcome.fact(facts.ExecutableBytes), outcome.fact(facts.Transferred)
    runs = outcome.fact(facts.SteadyRuns)
    return Memory(
        arguments=sizes.arguments if sizes else None,
        outputs=sizes.outputs if sizes else None,
        temporaries=sizes.temporaries if sizes else None,
        needed=sizes.needed if sizes else None,
        transfer=sent.bytes if sent else None,
        peak_device=runs.peak_device if runs else None,
    )


def _result(outcome: Outcome) -> Result:
    loss, gradient = outcome.fact(facts.LossValue), outcome.fact(facts.GradientValue)
    return Result(
        loss=loss.value if loss else None,
        loss_is_finite=loss.value is not None if loss else None,
        gradient=gradient.state if gradient else None,
        gradient_norm=gradient.norm if gradient else None,
    )


def _evidence(outcome: Outcome) -> Evidence:
    prepared, jaxpr = outcome.fact(facts.Prepared), outcome.fact(facts.JaxprCounts)
    largest, imports = jaxpr.largest_constant if jaxpr else None, outcome.fact(facts.TraceImports)
    script, rewritten = outcome.fact(facts.ScriptCompiles), outcome.fact(facts.Rewritten) or facts.Rewritten({})
    executable, memory = outcome.fact(facts.ExecutableCounts), outcome.fact(facts.DeviceMemory)
    mesh, filled = outcome.fact(facts.MeshUsed), outcome.fact(facts.BatchFilled)
    return Evidence(
        mesh=mesh.axes if mesh else {},
        devices_used=executable.devices if executable else None,
        collectives=(executable and executable.collectives) or {},
        filled_batch=filled.rows if filled else None,
        usable_memory=memory.usable if memory else None,
        device_memory=memory.whole if memory else None,
        changes={name: Edit(paste=one.paste, **place_of(one.at)) for name, one in rewritten.changes.items()},
        not_applicable=rewritten.refusal,
        compiles_by_program=script.by_program if script else {},
        ended_quiet=(script and script.ended_quiet) or None,
        abstract=prepared is not None and prepared.abstract,
        build_first=outcome.fact(facts.BuiltFirst) is not None,
        largest_constant=Constant(type=largest.type, bytes=largest.bytes, **place_of(largest.at)) if largest else None,
        trace_imports=[
            Import(module=entry.module, seconds=entry.seconds, **place_of(entry.at))
            for entry in (imports.slowest if imports else ())
        ],
        leaves_by_argument=prepared.leaves_by_argument if prepared else {},
    )


def _first_known(sections: Sequence[M]) -> M:
    """Each figure, from the first sample that has it."""
    known = {name: value for section in reversed(sections) for name, value in section if value not in (None, [], {})}
    return sections[-1].model_copy(update=known)


def unmeasured(planned: Planned, mode: str) -> Point:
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
    """The point, with what its samples found."""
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
            "memory": memory.model_copy(update={"peak_rss": max(peaks, default=None)}),
            "result": next((record.result for record in records if record.result != _NO_RESULT), _NO_RESULT),
            "evidence": _first_known([record.evidence for record in records]),
        }
    )

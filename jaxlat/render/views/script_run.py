"""A script's one run, at the head of what is made of its capture."""

from collections.abc import Sequence

from jaxlat.analysis.unfinished import wording
from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_seconds, plural
from jaxlat.render import columns
from jaxlat.render.document import Block, Column, Paragraph, Row, Table
from jaxlat.render.views import wall_time
from jaxlat.schema.report import Finding
from jaxlat.schema.script_run import CapturedProgram, ScriptRun, Unfinished
from jaxlat.schema.wall_time import PartName

_STAGES: tuple[PartName, ...] = ("trace", "lower", "compile")
_DONE = {"trace": "traced", "lower": "lowered", "compile": "compiled"}


def say_unfinished(stage: Unfinished) -> str:
    place = f" at {format_location(stage.file, stage.line)}" if stage.file else ""
    sentence = f"{stage.name}{place} was being {_DONE[stage.stage]}, for {format_seconds(stage.seconds)} so far."
    return sentence if stage.xla is None else f"{sentence} {wording.at_the_end(stage.xla)}"


def introduction(run: ScriptRun, details: bool) -> list[Block]:
    return [*total(run), *wall_time.table(run, details)]


def total(run: ScriptRun, findings: Sequence[Finding] = ()) -> list[Block]:
    took = f"{run.script} ran for {format_seconds(run.wall_seconds)}, and made {plural(run.compiles, 'program')}"
    conclusion = [] if run.exit_code else wall_time.conclusion(run, findings)
    if run.startup_seconds is not None and not run.unfinished:
        took += f": the last after {format_seconds(run.startup_seconds)}"
    staged = run.part(*_STAGES)
    stages = f" Tracing, lowering and compiling took {format_seconds(staged)}." if staged else ""
    ending = [*run.problems, *map(say_unfinished, run.unfinished)]
    return [
        *([Paragraph([*ending, "All that follows is of the part that ran."], "bad")] if ending else []),
        Paragraph([*conclusion, f"{took}.{stages}"], "strong"),
        *([Paragraph(run.notes, "warn")] if run.notes else []),
    ]


def programs(listed: Sequence[CapturedProgram]) -> list[Block]:
    texts = {stage: columns.rough_seconds([getattr(p, f"{stage}_seconds") for p in listed]) for stage in _STAGES}
    rows = [
        Row([program.id, format_location(program.file, program.line), *(texts[stage][i] for stage in _STAGES)])
        for i, program in enumerate(listed)
    ]
    titles = [
        Column("program", left=True, narrows="name"),
        Column("where", left=True, narrows="path"),
        *map(Column, _STAGES),
    ]
    return [Table(titles, rows, labels=0)] if rows else []


def refused(listed: Sequence[CapturedProgram], most: int | None) -> list[Block]:
    found = [program for program in listed if program.refusal]
    rows = [
        Row([program.id, format_seconds(program.compile_seconds)], f"cannot be replayed: {program.refusal}", "warn")
        for program in found[:most]
    ]
    if len(rows) < len(found):
        rows.append(Row([f"{len(found) - len(rows):,} more"], tone="quiet"))
    return (
        [
            Table(
                [Column("program", left=True, narrows="name"), Column("compile"), Column("", left=True)], rows, labels=0
            )
        ]
        if rows
        else []
    )

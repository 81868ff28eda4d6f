"""A script's one run, at the head of what is made of its capture."""

from collections.abc import Sequence

from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_seconds, plural
from jaxlat.render import columns
from jaxlat.render.document import Block, Column, Paragraph, Row, Table
from jaxlat.render.views import wall_time
from jaxlat.schema.script_run import CapturedProgram, ScriptRun

_STAGES = ("trace", "lower", "compile")


def introduction(run: ScriptRun, details: bool) -> list[Block]:
    took = f"{run.script} ran for {format_seconds(run.wall_seconds)}, and made {plural(run.compiles, 'program')}"
    conclusion = [] if run.exit_code else wall_time.conclusion(run)
    return [
        *([Paragraph([*run.problems, "All that follows is of the part that ran."], "bad")] if run.problems else []),
        Paragraph([*conclusion, f"{took}: the last after {format_seconds(run.startup_seconds or 0)}."], "strong"),
        *([Paragraph(run.notes, "warn")] if run.notes else []),
        *wall_time.table(run, details),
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

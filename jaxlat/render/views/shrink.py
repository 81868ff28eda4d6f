"""A `shrink` report: how far the program was cut, which lines are left, and what to post."""

import os
import shlex
from collections.abc import Iterator

from jaxlat.analysis.shrinking.wording import seconds_of
from jaxlat.files.reproducers import ISSUE, SCRIPT
from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_seconds, plural
from jaxlat.render import columns
from jaxlat.render.document import Block, Code, Column, Document, Paragraph, Row, Table
from jaxlat.render.views import parts, sweep
from jaxlat.schema.shrink import Measured, ShrinkReport

_MOST_ROWS = 8
_ENDINGS = {
    "smallest": "No further cut that was tried keeps it slow.",
    "time-limit": "The time limit ended the search, so a smaller program may be untried.",
    "usual-limit": "A smaller program may be untried: a longer --time-limit lets the search go on.",
    "stopped": "The search was stopped, so a smaller program may be untried.",
}


def _programs(report: ShrinkReport) -> dict[str, Measured]:
    return {"original": report.original} | ({"shrunk": report.shrunk} if report.shrunk else {})


def _figures(report: ShrinkReport) -> list[Block]:
    if report.shrunk is None:
        return []
    titles, rows = [Column("", left=True), Column("operations"), Column("compile"), Column("slow part (estimated)")], []
    for name, one in _programs(report).items():
        seconds = [one.slow_part_seconds, *([one.good_compile_seconds] if report.good else [])]
        texts = [columns.UNKNOWN if figure is None else format_seconds(figure) for figure in seconds]
        rows.append(Row([name, f"{one.operations:,}", seconds_of(one), *texts]))
    return [Table([*titles, *([Column(f"on {report.good}")] if report.good else [])], rows)]


def _listed(titles: list[Column], rows: list[Row], details: bool) -> list[Block]:
    shown = rows if details else rows[:_MOST_ROWS]
    rest = [Paragraph([f"--details shows {len(rows) - len(shown):,} more."], "quiet")] if shown != rows else []
    return [Table(titles, shown, labels=0), *rest] if rows else []


def _lines_and_constants(report: ShrinkReport, details: bool) -> list[Block]:
    lines = [Row([format_location(one.file, one.line), f"{one.operations:,}"]) for one in report.lines]
    constants = [Row([one.type, format_location(one.file, one.line)]) for one in report.constants]
    return [
        *_listed([Column("line that is left", left=True, narrows="path"), Column("operations")], lines, details),
        *_listed([Column("constant", left=True), Column("used at", left=True, narrows="path")], constants, details),
    ]


def _what_to_post(report: ShrinkReport) -> list[Block]:
    if report.folder is None:
        return [Paragraph(["Nothing was written."])]
    issue = os.path.join(report.folder, ISSUE)
    state = (
        f"{issue} is ready to post."
        if report.checked
        else f"{SCRIPT} has not been timed. Run it before you post {issue}."
    )
    private = "It shows operations, shapes and compiler settings, and no name, path or value of yours."
    if report.constants:
        private = (
            f"It has the values of {plural(len(report.constants), 'constant')}, as you asked, but no name or path."
        )
    if report.checked and report.shrunk and not report.shrunk.finished:
        private += " Its time is only a lower bound. To give the whole time, run this to its end:"
    command = shlex.join(["python", os.path.join(report.folder, SCRIPT)])
    return [Paragraph([f"{state} {private}"], "good" if report.checked else "warn"), Code(command)]


def document(report: ShrinkReport, details: bool) -> Document:
    search = f"{plural(report.trials, 'trial')}, and {format_seconds(report.seconds)} in all."
    blocks: list[Block] = [
        *sweep.introduction(report.points[:1]),
        Paragraph([report.message], "strong"),
        *(parts.failures(report.points) if report.outcome == "not-measured" else []),
        *(parts.actions(report, details) if report.outcome == "nothing-to-report" or details else []),
        *_figures(report),
        *_lines_and_constants(report, details),
        *([Paragraph([f"{search} {_ENDINGS[report.ending]}"], "quiet")] if report.shrunk and report.ending else []),
        *([Paragraph(report.notes, "warn")] if report.notes else []),
        *(parts.environment_notes(report, details) if details else []),
        *_what_to_post(report),
    ]
    targets = [point.target for point in report.points[:1]]
    return Document(" · ".join([*targets, *parts.where(report.environments[:1]), "shrink"]), blocks)


def records(report: ShrinkReport) -> Iterator[dict[str, object]]:
    return ({"program": name, **dict(one)} for name, one in _programs(report).items())

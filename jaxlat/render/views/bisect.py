"""A `bisect` report: the answer, every release tried, and text for a bug report."""

import re
from collections.abc import Iterator

from jaxlat.render import columns, markdown
from jaxlat.render.document import Block, Code, Column, Document, Heading, Paragraph, Row, Table
from jaxlat.render.views import changes, parts, sweep
from jaxlat.schema.budget import format_figure
from jaxlat.schema.tune import BisectReport, Trial


def _table(report: BisectReport, trials: list[Trial]) -> Table:
    points, rows = {point.id: point for point in report.points}, []
    for trial in sorted(trials, key=lambda trial: list(map(int, re.findall(r"\d+", trial.version)))):
        point = points[trial.point]
        value = columns.UNKNOWN if trial.value is None else format_figure(report.metric, trial.value)
        remark = "" if point.status == "ok" else parts.status_text(point)
        remark = remark or ("first bad" if trial.version == report.first_bad else "")
        rows.append(Row([trial.version, value, report.environment_of(point).python or "", trial.verdict], remark))
    return Table(
        [Column("jax", left=True), Column(report.metric), Column("Python", left=True), Column("verdict", left=True)],
        rows,
    )


def _for_an_issue(report: BisectReport) -> str:
    first = next(point for point in report.points if point.settings.jax == report.first_bad)
    measured = [f"Measured again: {changes.sentence(report.comparison)}."] if report.comparison else []
    blocks: list[Block] = [
        Paragraph([report.message, *measured, *filter(None, [report.changed])]),
        _table(report, report.trials),
        Paragraph(["Medians of cold processes. To reproduce:"]),
        Code(report.command),
        Paragraph([parts.describe_environment(report.environment_of(first))]),
    ]
    return markdown.render(Document(f"Regression in JAX {report.first_bad}: {report.metric}", blocks))


def _to_shrink(report: BisectReport) -> list[Block]:
    if report.shrink_command is None:
        return []
    return [Paragraph(["For a small reproducer of XLA's part in it, which you can post:"]), Code(report.shrink_command)]


def document(report: BisectReport, details: bool) -> Document:
    again = "Measured again" if report.first_bad else "The ends"
    blocks: list[Block] = [
        *sweep.introduction(report.points[:1]),
        Paragraph([report.message], "strong"),
        _table(report, report.trials),
        *([Paragraph([f"{again}: {changes.sentence(report.comparison)}."])] if report.comparison else []),
        *([Paragraph([report.changed], "strong")] if report.changed else []),
        *changes.differences(report.differences, details),
        *_to_shrink(report),
        *parts.failures(report.points),
        *([Heading("Markdown for a bug report")] if report.first_bad else []),
        *([Code(_for_an_issue(report))] if report.first_bad else []),
        *(parts.environment_notes(report, details) if details else []),
        *parts.incomplete(report),
    ]
    target = [point.target for point in report.points[:1]]
    return Document(" · ".join([*target, f"{report.metric} from JAX {report.good} to {report.bad}"]), blocks)


def records(report: BisectReport) -> Iterator[dict[str, object]]:
    for trial in report.trials:
        yield dict(trial) | {"metric": report.metric, "first_bad": trial.version == report.first_bad}

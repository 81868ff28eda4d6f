"""A `fix` report: each remedy against the original, and then what to paste."""

from collections.abc import Iterator

from jaxlat.analysis.choice.effects import title
from jaxlat.notation.units import format_seconds
from jaxlat.render import columns
from jaxlat.render.document import Block, Code, Column, Document, Heading, Paragraph, Row, Table, Tone
from jaxlat.render.views import latency, parts, script_run, sweep
from jaxlat.render.views.tune import OUTPUTS, flat_row, with_bounds
from jaxlat.schema.fix import COMBINED, SETTINGS, FixReport, Remedy

_MOST_FINDINGS = 2


def _ready(remedy: Remedy) -> str:
    if remedy.ready_ratio is None and remedy.ready_bounds:
        return f"≤{columns.ratio(remedy.ready_bounds[1])}"
    return with_bounds(remedy.ready_ratio, remedy.ready_bounds)


def _original_wins(remedy: Remedy) -> str:
    if remedy.ready_verdict != "improved":
        return {"regressed": "at once", "unchanged": "no gain"}.get(remedy.ready_verdict, columns.UNKNOWN)
    if remedy.break_even_calls is not None:
        return f"{remedy.break_even_calls:,} calls"
    if remedy.safe_calls is not None:
        return f"≥{remedy.safe_calls:,} calls"
    return columns.UNKNOWN if remedy.run_bounds is None else "never"


def _table(report: FixReport) -> list[Block]:
    points, rows = {point.id: point for point in report.points}, []
    for remedy in (remedy for remedy in report.candidates if remedy.point is not None):
        if remedy.status != "ok":
            rows.append(Row([remedy.rewrite], parts.status_text(points[str(remedy.point)]), "quiet"))
            continue
        tone: Tone = "good" if remedy.rewrite == report.recommendation.rewrite else "plain"
        figures = _ready(remedy), columns.ratio(remedy.run_ratio), _original_wins(remedy)
        rows.append(Row([remedy.rewrite, *figures, OUTPUTS[remedy.outputs_match]], tone=tone))
    titles = [
        Column("", left=True),
        Column("ready"),
        Column("each call"),
        Column("original wins"),
        Column("outputs", left=True),
    ]
    return [Table(titles, rows, labels=0)] if rows else []


def _key(report: FixReport) -> list[Block]:
    lines = []
    for remedy in report.candidates:
        if remedy.settings and remedy.rewrite in (SETTINGS, COMBINED):
            tuned = remedy.settings.xla != report.points[0].settings.xla
            names = remedy.settings.rewrites()
            if tuned:
                names.append(title(remedy.settings, report.points[0]))
            lines.append(
                f"{remedy.rewrite}: {' and '.join(names)}{'' if remedy.rewrite == COMBINED else ', on the original'}."
            )
    lines += [f"{r.rewrite} does not apply: {r.reason}." for r in report.candidates if r.status == "not-applicable"]
    return [Paragraph(lines, "quiet")] if lines else []


def _original(report: FixReport) -> str:
    original = report.points[0]
    if original.status != "ok":
        return f"The original was not measured: {parts.status_text(original)}."
    run = "" if original.seconds.run is None else f", and each call takes {format_seconds(original.seconds.run)}"
    return f"The original is ready (traced, lowered and compiled) in {format_seconds(original.ready_seconds())}{run}."


def _body(report: FixReport, details: bool) -> list[Block]:
    shown = {report.points[0].id, *(remedy.point for remedy in report.candidates)}
    advice = report.recommendation
    unexplained = details or advice.paste is None
    return [
        Paragraph([_original(report)]),
        *_table(report),
        *_key(report),
        *([latency.latency_table(report.points)] if details else []),
        *parts.failures([point for point in report.points if details or point.id in shown]),
        *(
            parts.findings(report.model_copy(update={"points": report.points[:1]}), None if details else _MOST_FINDINGS)
            if unexplained
            else []
        ),
        *parts.out_of_time(report.out_of_time),
        Paragraph([advice.message], "strong"),
        *([Code(advice.paste)] if advice.paste else []),
        *([Paragraph(report.notes, "warn")] if report.notes else []),
    ]


def document(report: FixReport, details: bool) -> Document:
    closing = [*(parts.environment_notes(report, details) if details else []), *parts.incomplete(report)]
    if report.script is None:
        introduction = sweep.introduction(report.points[:1])
        return Document(sweep.headline(report, report.points[:1]), [*introduction, *_body(report, details), *closing])
    blocks = script_run.introduction(report.script, details)
    for one in (*report.others[::-1], report):
        blocks += [Heading(sweep.headline(one, one.points[:1])), *_body(one, details)]
    return Document(" · ".join([report.script.script, *parts.where(report.environments)]), [*blocks, *closing])


def records(report: FixReport) -> Iterator[dict[str, object]]:
    return (flat_row(remedy, without=("settings",)) for one in (report, *report.others) for remedy in one.candidates)

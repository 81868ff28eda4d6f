"""A `tune` report: each setting against the default, and then what to paste."""

from collections.abc import Iterator

from jaxlat.analysis.tuning import title
from jaxlat.notation.units import format_seconds
from jaxlat.render import columns
from jaxlat.render.document import Block, Code, Column, Document, Heading, Paragraph, Row, Table
from jaxlat.render.views import latency, parts, script_run, sweep
from jaxlat.schema.base import Model
from jaxlat.schema.script_run import ScriptRun
from jaxlat.schema.tune import Bounds, Candidate, TuneReport

_ROWS = 24
OUTPUTS = {True: "match", False: "DIFFER", None: "unknown"}


def with_bounds(value: float | None, bounds: Bounds | None) -> str:
    ends = "–".join(columns.ratio(end).removesuffix("×") for end in bounds or ())
    return columns.ratio(value) + (f" ({ends})" if ends else "")


def _break_even(candidate: Candidate) -> str:
    if candidate.compile_verdict != "improved":
        return "no gain" if candidate.compile_verdict != "inconclusive" else "unclear"
    if candidate.break_even_calls is not None:
        return f"{candidate.break_even_calls:,} calls"
    if candidate.safe_calls is not None:
        return f"≥{candidate.safe_calls:,} calls"
    return columns.UNKNOWN if candidate.run_bounds is None else "never"


def _table(report: TuneReport) -> Table:
    default, rows = report.points[0], []
    for candidate, point in zip(report.candidates, report.points[1:], strict=False):
        name = title(candidate.settings, default)
        if point.status != "ok":
            rows.append(Row([name], parts.status_text(point), "quiet"))
            continue
        ratios = [
            with_bounds(candidate.compile_ratio, candidate.compile_bounds),
            with_bounds(candidate.run_ratio, candidate.run_bounds),
        ]
        tone = "good" if candidate.settings == report.recommendation.settings else "plain"
        rows.append(Row([name, *ratios, _break_even(candidate), OUTPUTS[candidate.outputs_match]], tone=tone))  # type: ignore[arg-type]
    titles = [Column("", True), Column("compile"), Column("run"), Column("default wins at"), Column("outputs", True)]
    return Table(titles, rows)


def _script_table(report: TuneReport) -> Table:
    default, rows = report.points[0], []
    startups = columns.rough_seconds([report.startup_seconds, *(c.startup_seconds for c in report.candidates)])
    rows.append(Row(["default", startups[0], "", ""]))
    for candidate, point, startup in zip(report.candidates, report.points[1:], startups[1:], strict=False):
        name = title(candidate.settings, default)
        if candidate.status != "ok":
            rows.append(Row([name], parts.status_text(point) if point.error else "XLA refuses a program", "quiet"))
            continue
        ratios = with_bounds(candidate.compile_ratio, candidate.compile_bounds), columns.ratio(candidate.run_ratio)
        chosen = candidate.settings == report.recommendation.settings
        rows.append(Row([name, f"≈{startup.strip()}", *ratios], tone="good" if chosen else "plain"))
    return Table([Column("", True), Column("start-up"), Column("compile"), Column("run")], rows, 0)


def _by_program(report: TuneReport, most: int) -> list[Block]:
    """A setting can help one program and hurt another."""
    tried = [candidate for candidate in report.candidates if candidate.programs]
    effects = [{effect.id: effect.compile_ratio for effect in candidate.programs} for candidate in tried]
    listed = [p for p in (report.script.programs if report.script else ()) if effects and p.id in effects[0]][:most]
    rows = [
        Row([p.id, format_seconds(p.compile_seconds), *(columns.ratio(ratios.get(p.id)) for ratios in effects)])
        for p in listed
    ]
    titles = [Column("program", True, True), Column("compile"), *(Column(f"({n + 1})") for n in range(len(tried)))]
    key = ", ".join(f"({n + 1}) {title(candidate.settings, report.points[0])}" for n, candidate in enumerate(tried))
    return [Heading("Compile time by program"), Table(titles, rows, 0), Paragraph([key], "quiet")] if rows else []


def _advice(report: TuneReport) -> list[Block]:
    blocks: list[Block] = []
    for advice in filter(None, (report.cache_recommendation, report.recommendation)):
        blocks += [Paragraph([advice.message], "strong"), *([Code(advice.paste)] if advice.paste else [])]
    return [*blocks, *parts.incomplete(report)]


def _of_script(report: TuneReport, run: ScriptRun, details: bool) -> Document:
    blocks = [
        *script_run.opening(run, details),
        _script_table(report),
        *(_by_program(report, _ROWS) if details else []),
        *script_run.refused(run.programs, None if details else _ROWS // 4),
        Paragraph(report.notes, "quiet"),
        *parts.failures(report.points),
        *parts.environment_notes(report, details),
        *parts.findings(report, None if details else 2),
        *_advice(report),
    ]
    return Document(" · ".join([run.script, *parts.where(report.environments)]), blocks)


def document(report: TuneReport, details: bool) -> Document:
    if report.script is not None:
        return _of_script(report, report.script, details)
    default = report.points[0]
    figures = [
        f"{name}s in {format_seconds(x)}" for name in ("compile", "run") if (x := default.figure(name)) is not None
    ]
    state = " and ".join(figures) if default.status == "ok" else parts.status_text(default)
    notes = [
        f"Ratios to the default, with 5% rank bounds a side. Outputs match within {report.tolerance:.1%} of their "
        "norm, or ten times their rounding noise; unknown means that they are mostly noise, or were not compared."
    ]
    if report.unavailable:
        notes.append(f"Not in this XLA: {', '.join(name for options in report.unavailable for name in options)}.")
    blocks: list[Block] = [*sweep.opening(report.points[:1]), Paragraph([f"The default {state}."]), _table(report)]
    blocks += [latency.latency_table(report.points)] if details else []
    blocks += [Paragraph(notes, "quiet"), *parts.failures(report.points), *parts.environment_notes(report, details)]
    return Document(sweep.headline(report, report.points[:1]), [*blocks, *_advice(report)])


def flat_row(candidate: Model, without: tuple[str, ...]) -> dict[str, object]:
    row: dict[str, object] = {}
    for name, value in candidate:
        if name.endswith("_bounds"):
            row |= dict(zip((name[:-6] + "lower", name[:-6] + "upper"), value or (None, None), strict=True))
        elif name not in without:
            row[name] = value
    return row


def records(report: TuneReport) -> Iterator[dict[str, object]]:
    for candidate in report.candidates:
        yield {"setting": title(candidate.settings, report.points[0])} | flat_row(candidate, ("settings", "programs"))

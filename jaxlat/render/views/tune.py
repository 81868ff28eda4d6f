"""A `tune` report: each setting against the default, and then what to paste."""

from collections.abc import Iterator

from jaxlat.analysis.choice.effects import title
from jaxlat.analysis.choice.rule import PLAINLY_SOONER
from jaxlat.notation.units import format_seconds
from jaxlat.render import columns
from jaxlat.render.document import Block, Code, Column, Document, Heading, Paragraph, Row, Table
from jaxlat.render.views import latency, parts, script_run, sweep
from jaxlat.schema.base import Model
from jaxlat.schema.script_run import ScriptRun
from jaxlat.schema.tune import Bounds, Candidate, TuneReport

_ROWS, _PLAINLY_SLOWER = 24, 1 / PLAINLY_SOONER
OUTPUTS = {True: "match", False: "DIFFER", None: "unknown"}


def with_bounds(value: float | None, bounds: Bounds | None) -> str:
    ends = "–".join(columns.ratio(end).removesuffix("×") for end in bounds or ())
    return columns.ratio(value) + (f" ({ends})" if ends else "")


def _verdict(candidate: Candidate) -> str:
    ratio = candidate.compile_ratio or 1.0
    if candidate.outputs_match is False:
        return "other outputs"
    if candidate.compile_verdict == "regressed" or (candidate.compile_bounds is None and ratio >= _PLAINLY_SLOWER):
        return "slower"
    if candidate.compile_verdict == "unchanged":
        return "no gain"
    if candidate.compile_verdict != "improved":
        return "dropped" if candidate.dropped else "unclear"
    if (calls := candidate.break_even_calls) is None:
        return "sooner"
    return f"to {calls:,} calls" if calls < 10_000 else f"to {calls // 1000:,}k calls"


def _table(report: TuneReport) -> Table:
    rows = []
    for candidate, point in zip(report.candidates, report.points[1:], strict=False):
        name = title(candidate.settings, report.points[0])
        if point.status != "ok":
            rows.append(Row([name], parts.status_text(point), "quiet"))
            continue
        cells = [columns.ratio(candidate.compile_ratio), columns.ratio(candidate.run_ratio), _verdict(candidate)]
        rows.append(
            Row([name, *cells], tone="good" if candidate.settings == report.recommendation.settings else "plain")
        )
    return Table(
        [Column("setting", left=True, narrows="name"), Column("compile"), Column("run"), Column("verdict", left=True)],
        rows,
        labels=0,
    )


def _bounds(report: TuneReport) -> list[Block]:
    rows = [
        Row(
            [
                title(one.settings, report.points[0]),
                with_bounds(one.compile_ratio, one.compile_bounds),
                with_bounds(one.run_ratio, one.run_bounds),
                OUTPUTS[one.outputs_match],
            ]
        )
        for one in report.candidates
        if one.status == "ok"
    ]
    titles = [
        Column("setting", left=True, narrows="name"),
        Column("compile"),
        Column("run"),
        Column("outputs", left=True),
    ]
    return [Heading("With rank bounds, at 5% on each side"), Table(titles, rows, labels=0)] if rows else []


def _key(report: TuneReport) -> list[str]:
    verdicts = [_verdict(candidate) for candidate in report.candidates if candidate.status == "ok"]
    lines = ["Ratios are to the default; --details has their bounds."] if verdicts else []
    if any(one.break_even_calls is not None and one.outputs_match is not False for one in report.candidates):
        lines.append('"To N calls": it compiles sooner but runs slower, so it pays only for a shorter job.')
    if "dropped" in verdicts:
        lines.append('"Dropped": its first samples showed that it cannot win.')
    return [*lines, *_missing_options(report)]


def _missing_options(report: TuneReport) -> list[str]:
    names = [name for options in report.unavailable for name in options]
    return [f"Not in this XLA: {', '.join(names)}."] if names else []


def _script_table(report: TuneReport) -> Table:
    default, rows = report.points[0], []
    startups = columns.rough_seconds([report.startup_seconds, *(c.startup_seconds for c in report.candidates)])
    rows.append(Row(["default", startups[0], "1.00×", "1.00×"]))
    for candidate, point, startup in zip(report.candidates, report.points[1:], startups[1:], strict=False):
        name = title(candidate.settings, default)
        if candidate.status != "ok":
            rows.append(Row([name], parts.status_text(point) if point.error else "XLA refuses a program", "quiet"))
            continue
        ratios = columns.ratio(candidate.compile_ratio), columns.ratio(candidate.run_ratio)
        chosen = candidate.settings == report.recommendation.settings
        rows.append(Row([name, f"≈{startup.strip()}", *ratios], tone="good" if chosen else "plain"))
    return Table(
        [Column("setting", left=True, narrows="name"), Column("start-up"), Column("compile"), Column("run")],
        rows,
        labels=0,
    )


def _by_program(report: TuneReport, most: int) -> list[Block]:
    """Returns the table of each setting's ratio for each program. A setting can help one program and hurt another."""
    tried = [candidate for candidate in report.candidates if candidate.programs]
    effects = [{effect.id: effect.compile_ratio for effect in candidate.programs} for candidate in tried]
    listed = [p for p in (report.script.programs if report.script else ()) if effects and p.id in effects[0]][:most]
    rows = [
        Row([p.id, format_seconds(p.compile_seconds), *(columns.ratio(ratios.get(p.id)) for ratios in effects)])
        for p in listed
    ]
    titles = [
        Column("program", left=True, narrows="name"),
        Column("compile"),
        *(Column(f"({n + 1})") for n in range(len(tried))),
    ]
    key = ", ".join(f"({n + 1}) {title(candidate.settings, report.points[0])}" for n, candidate in enumerate(tried))
    return (
        [Heading("Compile time by program"), Table(titles, rows, labels=0), Paragraph([key], "quiet")] if rows else []
    )


def _advice(report: TuneReport) -> list[Block]:
    blocks = parts.out_of_time(report.out_of_time)
    given = filter(None, (report.cache_recommendation, report.recommendation))
    for advice in sorted(given, key=lambda advice: advice.paste is not None):  # It ends on something to do.
        blocks += [Paragraph([advice.message], "strong"), *([Code(advice.paste)] if advice.paste else [])]
    return [*blocks, *parts.incomplete(report)]


def _of_script(report: TuneReport, run: ScriptRun, details: bool) -> Document:
    blocks = [
        *script_run.introduction(run, details),
        _script_table(report),
        *([*_bounds(report), *_by_program(report, _ROWS)] if details else []),
        *script_run.refused(run.programs, None if details else _ROWS // 4),
        Paragraph([*report.notes, *_missing_options(report)], "quiet"),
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
    state = " and ".join(figures) if default.status == "ok" else f"was not measured: {parts.status_text(default)}"
    blocks: list[Block] = [*sweep.introduction(report.points[:1]), Paragraph([f"The default {state}."])]
    if report.candidates:
        blocks.append(_table(report))
    if key := _key(report):
        blocks.append(Paragraph(key, "quiet"))
    if details:
        blocks += [*_bounds(report), latency.latency_table(report.points)]
    blocks += [*parts.failures(report.points), *parts.environment_notes(report, details)]
    return Document(sweep.headline(report, report.points[:1]), [*blocks, *_advice(report)])


def flat_row(candidate: Model, without: tuple[str, ...]) -> dict[str, object]:
    row: dict[str, object] = {}
    for name, value in candidate:
        if name.endswith("_bounds"):
            row |= dict(
                zip(
                    (name.replace("bounds", "lower"), name.replace("bounds", "upper")),
                    value or (None, None),
                    strict=True,
                )
            )
        elif name not in without:
            row[name] = value
    return row


def records(report: TuneReport) -> Iterator[dict[str, object]]:
    for candidate in report.candidates:
        yield {"setting": title(candidate.settings, report.points[0])} | flat_row(candidate, ("settings", "programs"))

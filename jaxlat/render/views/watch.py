"""A `watch` report: the share of the run first, then the programs, then why they were compiled again."""

from collections.abc import Iterator, Sequence

from jaxlat.analysis.findings.scripts.cache import NOT_STORED
from jaxlat.analysis.findings.scripts.repeats import cause_text
from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_seconds, plural
from jaxlat.render import columns
from jaxlat.render.document import Block, Column, Document, Heading, Paragraph, Row, Table, Widget
from jaxlat.render.views import explain, parts, script_run, sweep, wall_time
from jaxlat.schema.wall_time import PARTS
from jaxlat.schema.watch import WatchedProgram, WatchedTest, WatchReport

_ROWS, _MOST_DRAWN = 8, 3000
_STAGES = ("trace", "lower", "compile", "cache")
_NOT_IN_CSV = {
    *("recompiles", "reloads", "operations", "cache_misses"),
    *("callbacks", "unstorable_seconds", "entry", "while_tracing"),
}
_COLOURS: dict[str, int | str] = {name: name for name in PARTS} | {name: n for n, name in enumerate(_STAGES)}


def _summary(report: WatchReport) -> list[Block]:
    totals, share, whole = report.totals.work, report.totals.share, report.totals.wall_seconds
    if share is None:
        return []
    wall = format_seconds(whole)
    processes = report.totals.processes or 0
    if not report.programs:
        return [Paragraph([f"Nothing was compiled in this run of {wall}."], "strong")]
    staged = report.part("trace", "lower", "compile")
    overlap = totals.seconds > 1.02 * share * whole
    spent = format_seconds(totals.seconds) + (" over all threads and processes" if overlap else "")
    repeated = f"{format_seconds(totals.repeated_seconds)} of that was" if totals.repeated_seconds else "None of it was"
    introduction = f"Tracing, lowering and compiling took {columns.share(share)} of this run of {wall}: {spent}."
    counts = [plural(totals.traces, "trace"), plural(totals.compiles, "compile")]
    if totals.cache_hits:
        counts.append(plural(totals.cache_hits, "cache hit"))
    where = f" in {processes:,} processes" if processes > 1 else ""
    closing = f"{repeated} repeated work. In all: {', '.join(counts)}{where}."
    # Stages in other threads and processes are no part of the main thread's time.
    conclusion = wall_time.conclusion(report, report.findings) if share < 1.1 * staged / whole else []
    return [Paragraph([*conclusion, introduction, closing], "strong")]


def _ending(report: WatchReport) -> list[Block]:
    lines = [f"The script ended with status {report.exit_code}."] if report.exit_code else []
    lines += map(script_run.say_unfinished, report.unfinished)
    return [Paragraph(lines, "bad")] if lines else []


def programs_table(programs: Sequence[WatchedProgram], most: int | None) -> list[Block]:
    shown, rest = list(programs[:most]), programs[most:] if most else []
    if rest:
        sums = {name: sum(getattr(p, name) for p in rest) for name in ("traces", "compiles", "cache_hits", "seconds")}
        shown.append(WatchedProgram.model_validate({"name": f"{len(rest):,} more", **sums}))
    texts = {
        "traces": columns.counts([program.traces for program in shown]),
        "compiles": columns.counts([program.compiles for program in shown]),
        "hits": columns.counts([program.cache_hits for program in shown]),
        "time": columns.rough_seconds([program.seconds for program in shown]),
    }
    cached = any(program.cache_hits or program.cache_misses for program in programs)
    texts = {title: cells for title, cells in texts.items() if cached or title != "hits"}
    rows = [
        Row(
            [program.title, format_location(program.file, program.line), *(cells[i] for cells in texts.values())],
            split=[getattr(program, f"{stage}_seconds") for stage in _STAGES],
        )
        for i, program in enumerate(shown)
    ]
    titles = [
        Column("program", left=True, narrows="name"),
        Column("where", left=True, narrows="path"),
        *map(Column, texts),
    ]
    return [Table(titles, rows, 0, list(_STAGES if cached else _STAGES[:3]))] if rows else []


def tests(watched: Sequence[WatchedTest], most: int | None) -> list[Block]:
    busy = [test for test in watched if test.seconds or test.fixtures.seconds]
    shown = busy[:most]
    texts = {
        "compiles": columns.counts([test.compiles for test in shown]),
        "hits": columns.counts([test.cache_hits for test in shown]),
        "time": columns.rough_seconds([test.seconds for test in shown]),
        "fixtures": columns.rough_seconds([test.fixtures.seconds for test in shown]),
    }
    used = {"hits": any(test.cache_hits for test in shown), "fixtures": any(test.fixtures.seconds for test in shown)}
    texts = {title: cells for title, cells in texts.items() if used.get(title, True)}
    rows = [
        Row(
            [test.name, *(cells[i] for cells in texts.values())], split=[getattr(test, f"{s}_seconds") for s in _STAGES]
        )
        for i, test in enumerate(shown)
    ]
    if len(shown) < len(busy):
        rows.append(Row([f"{len(busy) - len(shown):,} more"], tone="quiet"))
    legend = list(_STAGES if used["hits"] else _STAGES[:3])
    return [Table([Column("test", left=True, narrows="name"), *map(Column, texts)], rows, 0, legend)] if rows else []


def _cache(programs: Sequence[WatchedProgram], most: int | None) -> list[Block]:
    misses = [(program, miss) for program in programs for miss in program.cache_misses]
    rows = [
        Row(
            [program.title, format_location(program.file, program.line), f"{miss.count:,}"],
            f"not stored: {NOT_STORED[miss.not_stored][0]}" if miss.not_stored else "stored",
        )
        for program, miss in misses[: most and most // 2]
    ]
    if len(rows) < len(misses):
        rows.append(Row([f"{len(misses) - len(rows):,} more"], tone="quiet"))
    titles = [
        Column("program", left=True, narrows="name"),
        Column("where", left=True, narrows="path"),
        Column("misses"),
    ]
    return [Heading("Missed the persistent cache"), Table(titles, rows, labels=0)] if rows else []


def _operations(programs: Sequence[WatchedProgram]) -> list[Block]:
    operations = sorted((op for program in programs for op in program.operations), key=lambda op: -op.seconds)[:40]
    texts = columns.rough_seconds([operation.seconds for operation in operations])
    rows = [
        Row([op.name, format_location(op.file, op.line), f"{op.compiles:,}", text])
        for op, text in zip(operations, texts, strict=True)
    ]
    titles = [
        Column("operation", left=True, narrows="name"),
        Column("where", left=True, narrows="path"),
        Column("compiles"),
        Column("time"),
    ]
    return [Heading("Costliest operations outside any jit"), Table(titles, rows, labels=0)] if rows else []


def _timeline(report: WatchReport) -> list[Block]:
    whole = report.totals.wall_seconds
    spans = [*report.timeline, *report.gaps]
    kinds = [*_STAGES, *(name for name in PARTS if any(span.stage == name for span in report.gaps))]
    longest = sorted(spans, key=lambda span: -span.seconds)[:_MOST_DRAWN]  # Inner ones are drawn on top.
    tracks: dict[str, list[dict[str, object]]] = {span.track: [] for span in spans}
    for span in longest if whole > 0 else ():
        tracks[span.track].append(
            {
                "left": round(100 * span.start / whole, 3),
                "width": round(100 * span.seconds / whole, 3),
                "part": _COLOURS.get(span.stage or "", "unknown"),
                "name": span.name,
                "title": f"{span.name}: {span.stage}, {format_seconds(span.seconds)}, at {span.start:.2f} s",
            }
        )
    legend = {name: _COLOURS[name] for name in kinds}
    ticks = [format_seconds(whole * quarter / 4) if quarter else "0" for quarter in range(5)]
    return [Widget("timeline", {"tracks": tracks, "ticks": ticks, "legend": legend})] if longest else []


def _capture(report: WatchReport, most: int | None) -> list[Block]:
    if (saved := report.capture) is None:
        return []
    if saved.error:
        return [Paragraph([saved.error], "bad")]
    text = f"{saved.path} holds {plural(saved.programs, 'program')}, with their constants and excerpts of your source."
    if saved.earlier:
        text += f" This run did not end well, so the earlier capture is kept as {saved.earlier}."
    return [Paragraph([text], "good"), *script_run.refused(saved.refused, most)]


def _focus(report: WatchReport, details: bool) -> list[Block]:
    if report.focus is None:
        return []
    return [Heading(sweep.headline(report.focus, report.focus.points)), *explain.body(report.focus, details)]


def document(report: WatchReport, details: bool) -> Document:
    most = None if details else _ROWS
    blocks = [
        *_summary(report),
        *_ending(report),
        *parts.actions(report, details),
        *wall_time.cache(report, report.findings, details),
        *_timeline(report),
        *wall_time.table(report, details),
        *tests(report.tests, most),
        *programs_table(report.programs, most),
        *_cache(report.programs, most),
        *(_operations(report.programs) if details else []),
        *_capture(report, most),
        *_focus(report, details),
        *(Paragraph([budget.message], "good" if budget.passed else "bad") for budget in report.budgets),
        *([Paragraph(report.notes, "warn")] if report.notes else []),
        *parts.environment_notes(report, details),
        *parts.incomplete(report),
    ]
    return Document(" · ".join([f"jaxlat watch {report.script}", *parts.where(report.environments)]), blocks)


def records(report: WatchReport) -> Iterator[dict[str, object]]:
    for program in report.programs:
        figures = program.model_dump(exclude=_NOT_IN_CSV)
        causes = "; ".join(f"{again.cause}: {cause_text(again)}" for again in program.recompiles)
        added = {name: figures.pop(name) for name in ("library", "dispatch_seconds")}  # Last, for readers by position.
        repeats = {"recompiles": sum(r.count for r in program.recompiles), "causes": causes}
        yield {"name": program.name} | figures | repeats | added

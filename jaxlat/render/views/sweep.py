"""A sweep's report."""

from collections.abc import Iterator, Sequence

from jaxlat.analysis.growth import axes
from jaxlat.render.document import Block, Document, Heading, Paragraph
from jaxlat.render.views import charts, devices, growth, latency, parts
from jaxlat.schema.report import LATER_METRICS, METRICS, Point, Report


def headline(report: Report, points: Sequence[Point]) -> str:
    # A builder may choose its mode, so it is unknown until one has been called.
    modes = {point.mode for point in points} if any(point.samples for point in points) else set()
    environments = [report.environments[i] for i in {p.environment for p in points} if i is not None]
    counts = sorted({len(point.samples) for point in points if point.status == "ok"})
    kind = "cold" if all(point.settings.cache == "cold" for point in points) else "fresh"
    taken = "–".join(map(str, counts[:1] + counts[1:][-1:]))
    samples = [] if not counts else [f"1 {kind} process" if counts == [1] else f"median of {taken} {kind} processes"]
    return " · ".join([points[0].target, *(modes if len(modes) == 1 else ()), *parts.where(environments), *samples])


def introduction(points: Sequence[Point]) -> list[Block]:
    fixed = parts.fixed_values(points)
    return [Paragraph([fixed], "quiet")] if fixed else []


def _remarks(points: Sequence[Point]) -> list[Block]:
    lines = []
    timed = [point for point in points if point.status == "ok" and not point.same_work]
    if any(0 < len(point.times("run")) < len(point.samples) for point in timed):
        lines.append("A program that runs for seconds is executed in one sample only.")
    if any(point.mode == "replay" and point.seconds.run is not None for point in points):
        lines.append("A captured program is run on made-up inputs.")
    if any(point.evidence.abstract for point in points):
        lines.append("Some arguments are only shapes, so the program was compiled and not run.")
    return [Paragraph(lines, "quiet")] if lines else []


def tables(report: Report, details: bool) -> tuple[str, list[Block]]:
    """Returns the title, and each sweep's tables and growth."""
    sweeps = axes.by_sweep(report.points)
    blocks: list[Block] = []
    for points in sweeps:
        if points is not sweeps[0]:
            blocks.append(Heading(headline(report, points)))
        blocks += [*introduction(points), latency.latency_table(points), *latency.mode_ratios(points)]
        if details:
            blocks += charts.charts(points)
        blocks += [*devices.table(points), *latency.memory_table(points, details)]
        if details:
            blocks += latency.counts_table(points)
        blocks += growth.blocks(points, report.growth)
    return (headline(report, sweeps[0]) if sweeps else "No points"), blocks


def closing(report: Report, details: bool) -> list[Block]:
    small_print = [*_remarks(report.points), *parts.environment_notes(report, details)]
    lines = [line for block in small_print if isinstance(block, Paragraph) for line in block.lines]
    return [
        *parts.failures(report.points),
        *parts.findings(report),
        *([Paragraph(lines, "quiet")] if lines else []),
        *parts.incomplete(report),
    ]


def document(report: Report, details: bool) -> Document:
    title, blocks = tables(report, details)
    if shard := getattr(report, "shard", None):
        title += f" · part {shard.part} of {shard.parts}"
    return Document(title, [*blocks, *closing(report, details)])


def in_progress(report: Report) -> Document:
    """Returns the latency tables alone, while they fill in."""
    sweeps = axes.by_sweep(report.points)
    blocks: list[Block] = []
    for points in sweeps:
        if points is not sweeps[0]:
            blocks.append(Heading(headline(report, points)))
        blocks += [*introduction(points), latency.latency_table(points, waiting=True)]
    return Document(headline(report, sweeps[0]) if sweeps else "", blocks)


def records(report: Report) -> Iterator[dict[str, object]]:
    """Yields the rows for CSV. Scripts may read columns by position, so new ones come last."""
    names = list(dict.fromkeys(name for point in report.points for name in point.params))
    settings = list(dict.fromkeys(name for point in report.points for name in point.settings.chosen()))
    for point in report.points:
        chosen = {"cache": point.settings.cache, **point.settings.chosen()}
        yield {
            "id": point.id,
            "target": point.target,
            "mode": point.mode,
            **{f"params.{name}": point.params.get(name) for name in names},
            **{f"settings.{name}": chosen.get(name) for name in settings},
            "status": point.status,
            "samples": len(point.samples),
            **{".".join(METRICS[metric]): point.figure(metric) for metric in METRICS if metric not in LATER_METRICS},
            "counts.flops_is_lower_bound": point.counts.flops_is_lower_bound,
            "result.loss": point.result.loss,
            "result.gradient_norm": point.result.gradient_norm,
            "error.phase": point.error and point.error.phase,
            "error.message": point.error and point.error.message,
            **{".".join(METRICS[metric]): point.figure(metric) for metric in LATER_METRICS},
            **({"compile_only": report.environment_of(point).compile_only} if "compile_for" in settings else {}),
        }

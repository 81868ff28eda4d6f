"""The tables of one sweep's points: latency, ratios between modes, and memory."""

from collections.abc import Sequence

from jaxlat.analysis.growth import axes
from jaxlat.analysis.growth.stats import spread
from jaxlat.render import columns
from jaxlat.render.document import Block, Column, Heading, Row, Table
from jaxlat.render.views.parts import Labels, status_text
from jaxlat.schema.report import FAILED, STAGES, Point

TITLES = {
    "trace": "trace",
    "lower": "lower",
    "compile": "compile",
    "first_run": "1st run",
    "first_call": "1st call",
    "run": "2nd call",
}
_SCRIPT_TITLES = {"startup": "start-up"}
_RATIOS = (("pullback", "forward"), ("vjp", "forward"), ("backward", "vjp"), ("step", "pullback"))
_NOTABLE_TRANSFER_BYTES, _NOTABLE_TRANSFER_SECONDS, _NOTABLE_MEMORY = 1e6, 1e-3, 1e9


def latency_table(points: Sequence[Point], waiting: bool = False) -> Table:
    """Returns the table of stage times. If `waiting`, a point without samples is shown as yet to be measured."""
    labels = Labels(points)
    ran = waiting or any(point.seconds.first_run is not None for point in points)
    metrics = list(TITLES) if ran else list(STAGES[:3])
    whole = any(point.mode == "script" for point in points)
    if whole:
        metrics = [*STAGES[:3], "startup"]
    elif all(point.mode == "replay" and point.seconds.trace is None for point in points):
        metrics = [metric for metric in metrics if metric not in ("trace", "lower", "first_call")]
    texts = {metric: columns.seconds([point.figure(metric) for point in points]) for metric in metrics}
    spreads = ["" if (s := spread(point.times("compile"))) is None else f" ±{s:.0%}" for point in points]
    texts["compile"] = [a + b.ljust(max(map(len, spreads))) for a, b in zip(texts["compile"], spreads, strict=True)]
    equations = columns.counts([point.figure("compiles" if whole else "equations") for point in points])
    rows = []
    for i, point in enumerate(points):
        cells = [texts[metric][i] for metric in metrics]
        if point.status == "ok":
            split = [point.figure(stage) or 0.0 for stage in STAGES]
            rows.append(Row([*labels.cells(point), *cells, equations[i]], split=split))
        else:
            finished = next((k for k, metric in enumerate(metrics) if point.figure(metric) is None), len(metrics))
            remark = "" if waiting and not point.samples and point.status == "interrupted" else status_text(point)
            tone = "bad" if point.status in FAILED else "quiet"
            rows.append(Row([*labels.cells(point), *cells[:finished]], remark, tone))  # type: ignore[arg-type]
    return Table(
        [
            *labels.columns(),
            *(Column((TITLES | _SCRIPT_TITLES)[m]) for m in metrics),
            Column("compiles" if whole else "eqns"),
        ],
        rows,
        len(labels.axes),
        [TITLES[stage] if stage in metrics else "" for stage in STAGES],
    )


def mode_ratios(points: Sequence[Point]) -> list[Block]:
    labels, rows = Labels(points, without="--mode"), []
    for group in axes.along(points, "--mode"):
        by_mode = {point.mode: point for point in group}
        pairs = [pair for pair in _RATIOS if set(pair) <= set(by_mode)] or [
            (m, group[0].mode) for m in list(by_mode)[1:]
        ]
        for above, below in pairs:
            ratios = [columns.quotient(by_mode[above].figure(m), by_mode[below].figure(m)) for m in ("compile", "run")]
            rows.append(Row([*labels.cells(group[0]), f"{above} / {below}", *map(columns.ratio, ratios)]))
    titles = [*labels.columns(), Column("ratio", left=True), Column("compile"), Column("2nd call")]
    return [Table(titles, rows, len(labels.axes))] if rows else []


def _notable(point: Point) -> bool:
    memory = point.memory
    total = (memory.arguments or 0) + (memory.outputs or 0) + (memory.temporaries or 0)
    sent = (memory.transfer or 0) >= _NOTABLE_TRANSFER_BYTES or (
        point.seconds.transfer or 0
    ) >= _NOTABLE_TRANSFER_SECONDS
    return sent or total >= _NOTABLE_MEMORY


def memory_table(points: Sequence[Point], details: bool) -> list[Block]:
    labels = Labels(points)
    points = [point for point in points if point.status == "ok"]
    if not points or not (details or any(map(_notable, points))):
        return []
    texts = {
        "batch": columns.sizes([point.memory.transfer for point in points]),
        "transfer": columns.seconds([point.seconds.transfer for point in points]),
        "of step": [columns.share(_transfer_share(point)) for point in points],
        "args": columns.sizes([point.memory.arguments for point in points]),
        "outputs": columns.sizes([point.memory.outputs for point in points]),
        "temps": columns.sizes([point.memory.temporaries for point in points]),
        "device peak": columns.sizes([point.memory.peak_device for point in points]),
    }
    return [Heading("Transfer and memory"), table_of(points, labels, texts)]


def counts_table(points: Sequence[Point]) -> list[Block]:
    def flops(point: Point) -> str:
        bound = "≥" if point.counts.flops_is_lower_bound else ""
        return columns.UNKNOWN if point.counts.flops is None else f"{bound}{point.counts.flops:.2g}"

    texts = {
        "build": columns.seconds([point.seconds.build for point in points]),
        "HLO": columns.counts([point.counts.hlo_instructions for point in points]),
        "kernels": columns.counts([point.counts.kernels for point in points]),
        "flops": list(map(flops, points)),
        "params": columns.counts([point.counts.parameters for point in points]),
        "peak RSS": columns.sizes([point.memory.peak_rss for point in points]),
        "loss": [columns.UNKNOWN if p.result.loss is None else f"{p.result.loss:.4g}" for p in points],
        "|grad|": [columns.UNKNOWN if (n := p.result.gradient_norm) is None else f"{n:.4g}" for p in points],
    }
    return [Heading("Counts and results"), table_of(points, Labels(points), texts)]


def table_of(points: Sequence[Point], labels: Labels, texts: dict[str, list[str]]) -> Table:
    known = {title: cells for title, cells in texts.items() if set(cells) != {columns.UNKNOWN}}
    rows = [Row([*labels.cells(point), *(cells[i] for cells in known.values())]) for i, point in enumerate(points)]
    return Table([*labels.columns(), *map(Column, known)], rows, len(labels.axes))


def _transfer_share(point: Point) -> float | None:
    transfer, run = point.seconds.transfer, point.seconds.run
    return None if transfer is None or run is None else transfer / (transfer + run)

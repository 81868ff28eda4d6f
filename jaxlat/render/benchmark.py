"""The list that github-action-benchmark reads with `tool: customSmallerIsBetter`."""

import json
from collections.abc import Iterator

from jaxlat.render.document import one_line
from jaxlat.schema.compare import CompareReport
from jaxlat.schema.report import METRICS, STAGES, Report
from jaxlat.schema.watch import WatchReport

_METRICS = (*STAGES, "first_call", "run", "equations", "hlo_instructions")


def _entries(report: Report) -> Iterator[tuple[str, str, float | None, list[float]]]:
    for point in report.points:
        yield from ((point.id, metric, point.figure(metric), point.times(metric)) for metric in _METRICS)
    if isinstance(report, WatchReport) and report.totals.share is not None:
        yield from ((report.script, metric, getattr(report.totals, metric), []) for metric in ("seconds", "compiles"))
    if isinstance(report, CompareReport):
        yield from ((c.point, c.metric, c.after, []) for c in report.comparisons if c.metric in (*_METRICS, "compiles"))


def render(report: Report) -> str:
    entries = []
    for name, metric, value, times in _entries(report):
        if value is not None:
            unit = "s" if METRICS.get(metric, (metric,))[0] == "seconds" else metric
            spread = {"range": f"± {(max(times) - min(times)) / 2:.3g}"} if len(times) > 1 else {}
            entries.append({"name": f"{one_line(name)}: {metric}", "unit": unit, "value": value, **spread})
    return json.dumps(entries, indent=2) + "\n"

"""What `compare` and `check` say about comparisons."""

from collections import Counter
from collections.abc import Iterator, Sequence

from jaxlat.analysis.comparison import THRESHOLD
from jaxlat.analysis.comparison.ranks import LEAST_SECONDS
from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_seconds, plural
from jaxlat.render import columns
from jaxlat.render.document import Block, Column, Heading, Item, Items, Paragraph, Row, Table, Tone
from jaxlat.schema.budget import format_figure
from jaxlat.schema.compare import Changes, Comparison, ProgramDifference
from jaxlat.schema.report import TIMES

_TONES: dict[str, Tone] = {"regressed": "bad", "improved": "good", "inconclusive": "warn", "unchanged": "plain"}
_MOST_ROWS, _MOST_NAMES, _MOST_LINES, _MOST_DIFFERENCES = 60, 5, 8, 3


def short_names(ids: Sequence[str]) -> dict[str, str]:
    """Shortens each id to its target, and the words that set it apart from that target's other ids."""
    words = {name: name.split(" ") for name in ids}
    sizes = Counter(parts[0] for parts in words.values())
    uses = Counter((parts[0], word) for parts in words.values() for word in set(parts[1:]))
    return {
        name: " ".join([head, *(word for word in rest if uses[head, word] < sizes[head])]) if "=" in name else name
        for name, (head, *rest) in words.items()
    }


def _cells(found: Comparison) -> list[str]:
    figures = [columns.UNKNOWN if x is None else format_figure(found.metric, x) for x in (found.before, found.after)]
    if found.metric == "status":
        figures = ["ok", "failed"] if found.verdict == "regressed" else ["failed", "ok"]
    bounds = "" if found.lower is None else f"{found.lower:.2f}–{found.upper:.2f}"
    small = found.verdict == "unchanged" and found.metric in TIMES and (found.lower or 0) > 1 + THRESHOLD
    verdict = "under 50 ms" if small and (found.after or 0) - (found.before or 0) < LEAST_SECONDS else found.verdict
    if found.by_construction:
        figures[0], bounds = "the same", ""
    return [found.metric.replace("_", " "), *figures, columns.ratio(found.ratio), bounds, verdict]


def sentence(found: Comparison) -> str:
    if found.reason:
        return f"not compared: {found.reason}"
    metric, before, after, ratio, bounds, verdict = _cells(found)
    return f"{metric} {verdict}: {before} → {after}, {ratio}" + (f" ({bounds})" if bounds else "")


def summary(report: Changes) -> str:
    verdicts: Counter[str] = Counter("not compared" if found.reason else found.verdict for found in report.comparisons)
    counts = ", ".join(f"{verdicts[name]:,} {name}" for name in ("not compared", *_TONES) if verdicts[name])
    return f"{plural(len(report.comparisons), 'comparison')} with {report.base}: {counts or 'none could be made'}."


def _table(report: Changes, names: dict[str, str], details: bool) -> list[Block]:
    """Counts that are equal say nothing; with many rows, nor does whatever else is unchanged."""
    made = [c for c in report.comparisons if not c.reason]
    shown = [c for c in made if details or c.metric in TIMES or c.before != c.after or c.ratio is None]
    if len(shown) > _MOST_ROWS and not details:
        order = {name: place for place, name in enumerate(_TONES)}
        notable = [c for c in shown if c.verdict != "unchanged" or c.metric not in TIMES]
        chosen = set(map(id, sorted(notable, key=lambda c: (order[c.verdict], -(c.ratio or 1e9)))[:_MOST_ROWS]))
        shown = [c for c in notable if id(c) in chosen]
    rows = [Row([names[found.point], *_cells(found)], tone=_TONES[found.verdict]) for found in shown]
    titles = [Column("", left=True), Column("", left=True), *map(Column, ("before", "after", "ratio", "bounds"))]
    blocks: list[Block] = [Table([*titles, Column("verdict", left=True)], rows, groups=True)] if rows else []
    if hidden := len(made) - len(shown):
        blocks.append(Paragraph([f"--details shows the other {plural(hidden, 'comparison')}."], "quiet"))
    return blocks


def _not_compared(report: Changes, names: dict[str, str]) -> list[Block]:
    by_reason: dict[str, list[str]] = {}
    for found in report.comparisons:
        if found.reason:
            by_reason.setdefault(found.reason, []).append(found.point)
    items = [
        Item("not compared", "", f"{_listed(ids, names)}.", [reason], tone="bad") for reason, ids in by_reason.items()
    ]
    return [Items(items)] if items else []


def _listed(ids: Sequence[str], names: dict[str, str]) -> str:
    more = f" and {len(ids) - _MOST_NAMES:,} more" if len(ids) > _MOST_NAMES else ""
    return "; ".join(names.get(name, name) for name in ids[:_MOST_NAMES]) + more


def _lines(report: Changes, details: bool) -> list[Block]:
    lines = report.lines if details else report.lines[:_MOST_LINES]
    times = columns.rough_seconds([seconds for x in lines for seconds in (x.seconds_before, x.seconds_after)])
    rows = [
        Row(
            [
                format_location(x.file, x.line),
                x.function,
                f"{x.equations_before:,} → {x.equations_after:,}",
                " → ".join(pair),
            ]
        )
        for x, pair in zip(lines, zip(times[::2], times[1::2], strict=True), strict=True)
    ]
    titles = [
        Column("line", left=True, narrows="path"),
        Column("in", left=True, narrows="name"),
        Column("eqns"),
        Column("trace and compile"),
    ]
    return [Heading("Lines that changed most (estimated)"), Table(titles, rows, labels=0)] if rows else []


def say_difference(found: ProgramDifference) -> str:
    """Returns a difference as one line, for a format that has no layout."""
    place = f"{format_location(found.file, found.line)}: " if found.file else ""
    cost = "" if found.seconds is None else f" That costs about {format_seconds(found.seconds)}."
    return f"{place}In {found.program}, {found.message}.{cost}"


def differences(found: Sequence[ProgramDifference], details: bool) -> list[Block]:
    """A change that many points share is shown once, for the point at which it costs the most."""
    distinct: dict[object, ProgramDifference] = {}
    for one in found:
        distinct.setdefault((one.program, one.file, one.line, one.message if one.seconds is None else ""), one)
    shown = list(distinct.values())[: None if details else _MOST_DIFFERENCES]
    items = [
        Item(
            "" if one.seconds is None else f"+{format_seconds(one.seconds)}",
            format_location(one.file, one.line),
            f"In {one.program}, {one.message}.",
        )
        for one in shown
    ]
    blocks: list[Block] = [Heading("What differs (seconds estimated)"), Items(items)] if items else []
    if rest := len(distinct) - len(shown):
        blocks.append(Paragraph([f"--details shows {plural(rest, 'more difference')}."], "quiet"))
    return blocks


def blocks(report: Changes, details: bool) -> list[Block]:
    names = short_names([*dict.fromkeys(c.point for c in report.comparisons), *report.added, *report.missing])
    lines = []
    for label, ids in (("Newly failing", report.newly_failing), ("Missing", report.missing), ("Added", report.added)):
        if ids:
            lines.append(f"{label}: {_listed(ids, names)}.")
    if report.environment_changes:
        listed = "; ".join(f"{d.name} {d.before or 'unset'} → {d.after or 'unset'}" for d in report.environment_changes)
        lines.append(f"The environments differ: {listed}.")
    if any(c.verdict == "unchanged" and (c.lower or 0) > 1 + (report.time_threshold or 0) for c in report.comparisons):
        lines.append("A time that rises by under 50 ms counts as unchanged.")
    if any(c.verdict == "inconclusive" and c.lower is None for c in report.comparisons):
        lines.append("With under three samples on a side, a time is inconclusive unless it is far higher.")
    notes: list[Block] = [Paragraph([*lines, *report.notes], "warn")] if lines or report.notes else []
    tables = [*_table(report, names, details), *_lines(report, details)]
    return [*_not_compared(report, names), *differences(report.differences, details), *tables, *notes]


def records(report: Changes) -> Iterator[dict[str, object]]:
    yield from map(dict, report.comparisons)

"""A `check` report: the verdict, what failed, and then the sweeps."""

from collections.abc import Iterator

from jaxlat.notation.units import plural
from jaxlat.render.document import Block, Document, Heading, Item, Items, Paragraph
from jaxlat.render.views import changes, parts, sweep
from jaxlat.schema.compare import CheckReport

_MOST_BUDGETS = 30


def _verdict(report: CheckReport) -> Block:
    failed = len(report.failed_points)
    passed = report.within_limits and not failed and not report.problems()
    held = sum(budget.passed for budget in report.budgets)
    lines = [f"{plural(failed, 'point')} could not be measured."] if failed else []
    lines += report.problems()
    if report.budgets:
        lines.append(f"{held:,} of {plural(len(report.budgets), 'budget')} held.")
    if report.base:
        lines.append(changes.summary(report))
    return Paragraph([" ".join(["Passed." if passed else "Failed.", *lines])], "good" if passed else "bad")


def _budgets(report: CheckReport, details: bool) -> list[Block]:
    names = changes.short_names([point.id for point in report.points])
    items = [
        Item(
            "ok" if b.passed else "failed", names.get(b.point or "", ""), b.message, tone="good" if b.passed else "bad"
        )
        for b in sorted(report.budgets, key=lambda budget: budget.passed)
        if details or not b.passed
    ]
    shown = items if details else items[:_MOST_BUDGETS]
    rest = [Paragraph([f"--details shows {len(items) - len(shown):,} more."], "quiet")] if shown != items else []
    return [Items(shown), *rest] if items else []


def document(report: CheckReport, details: bool) -> Document:
    title, tables = sweep.tables(report, details)
    blocks = [_verdict(report), *_budgets(report, details), *changes.blocks(report, details), Heading(title), *tables]
    heading = " · ".join([f"jaxlat check {report.config}", *parts.where(report.environments)])
    return Document(heading, [*blocks, *sweep.closing(report, details)])


def records(report: CheckReport) -> Iterator[dict[str, object]]:
    yield from ({"type": "budget", **budget.model_dump(exclude={"program"})} for budget in report.budgets)
    yield from ({"type": "comparison", **record} for record in changes.records(report))

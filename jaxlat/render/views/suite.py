"""What the pytest plugin prints."""

from collections.abc import Sequence

from jaxlat.notation.units import format_seconds, plural
from jaxlat.render.document import Block, Document, Paragraph
from jaxlat.render.views import parts, watch
from jaxlat.schema.report import Budget
from jaxlat.schema.watch import WatchReport

_ROWS, _FINDINGS = 15, 5


def summary(report: WatchReport) -> Document:
    if report.totals.share is None:
        return Document("The tests' compiles could not be counted.", parts.unavailable(report))
    totals = report.totals.work
    cached = f" and loaded {totals.cache_hits:,} from the persistent cache" if totals.cache_hits else ""
    title = f"{plural(len(report.tests), 'test')} compiled {plural(totals.compiles, 'program')}{cached}"
    key = "A program counts for the first test that needs it. With --jaxlat-fresh, each test pays for its own."
    blocks: list[Block] = [
        *parts.unavailable(report),
        *watch.tests(report.tests, _ROWS),
        *parts.findings(report.model_copy(update={"findings": report.findings[:_FINDINGS]})),
        Paragraph([*report.notes, key], "quiet"),
    ]
    return Document(f"{title}: {format_seconds(totals.seconds)}, with tracing and lowering.", blocks)


def breach(report: WatchReport, broken: Sequence[Budget]) -> Document:
    names = {budget.program for budget in broken}
    programs = [p for p in report.programs if p.compiles + p.cache_hits and names & {None, p.name, p.function}]
    blocks = [*parts.findings(report), *watch.programs_table(programs, _ROWS)]
    if any(program.eager for program in programs):
        note = "Each operation outside a jit, such as jnp.ones, counts too. max_compiles(NAME=N) is for one function."
        blocks.append(Paragraph([note]))
    return Document(" ".join(budget.message for budget in broken), blocks)

"""Budgets and comparisons as JUnit XML, which CI systems show as tests."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from jaxlat.render.document import one_line
from jaxlat.render.views.changes import say_difference, sentence
from jaxlat.schema.compare import Changes
from jaxlat.schema.report import FAILED, Report

_OUTCOMES = {"regressed": "failure", "inconclusive": "skipped"}


def _cases(report: Report) -> Iterator[tuple[str, str, str | None, str]]:
    """Yields each case's group, name, outcome and message. The outcome is `None` if it passed."""
    for problem in report.problems():
        yield report.kind, "the run", "error", problem
    for point in report.points:
        outcome = {"ok": None, **dict.fromkeys(FAILED, "error")}.get(point.status, "skipped")
        yield point.id, "measurement", outcome, f"{point.status}: {point.error.message}" if point.error else "ok"
    for budget in getattr(report, "budgets", ()):
        group = budget.point or budget.program or report.kind
        yield group, f"budget: {budget.metric}", None if budget.passed else "failure", budget.message
    if isinstance(report, Changes):
        causes = {found.point: found for found in reversed(report.differences)}
        for found in report.comparisons:
            cause = causes.get(found.point) or causes.get(None) if found.verdict == "regressed" else None
            message = sentence(found) if cause is None else f"{sentence(found)}. {say_difference(cause)}"
            yield found.point, f"change: {found.metric}", _OUTCOMES.get(found.verdict), message


def render(report: Report) -> str:
    cases = list(_cases(report))
    outcomes = Counter(outcome for _, _, outcome, _ in cases)
    counts = {"tests": len(cases), "failures": outcomes["failure"], "errors": outcomes["error"]}
    attributes = {"name": f"jaxlat {report.kind}", **{name: str(count) for name, count in counts.items()}}
    root = Element("testsuites", attributes)
    suite = SubElement(root, "testsuite", attributes, skipped=str(outcomes["skipped"]))
    for group, name, outcome, message in cases:
        case = SubElement(suite, "testcase", classname=one_line(group), name=one_line(name))
        SubElement(case, outcome or "system-out", {"message": one_line(message)} if outcome else {}).text = one_line(
            message
        )
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode") + "\n"

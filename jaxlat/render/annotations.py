"""The failures of a gate as GitHub's workflow commands, which it shows beside the lines of a pull request."""

import os
from collections.abc import Iterator

from jaxlat.render.document import one_line
from jaxlat.render.views.changes import say_difference
from jaxlat.schema.compare import Changes, ProgramDifference
from jaxlat.schema.report import Report

_MOST = 10
"""GitHub shows no more errors than this for one step."""


def render(report: Report, workspace: str) -> str:
    """`workspace` is the root of the repository, from which GitHub counts paths."""
    commands = dict.fromkeys(_command(*failure, workspace) for failure in _failures(report))
    return "".join(list(commands)[:_MOST])


def _failures(report: Report) -> Iterator[tuple[str, str | None, int | None]]:
    if isinstance(report, Changes) and report.regressed:
        regressed = {found.point for found in report.comparisons if found.verdict == "regressed"}
        causes: dict[str | None, ProgramDifference] = {}
        for found in report.differences:
            if found.point is None or found.point in regressed:
                causes.setdefault(found.point, found)
        for cause in causes.values():
            yield say_difference(cause.model_copy(update={"file": None})), cause.file, cause.line
        for finding in report.findings:
            if finding.code in ("regression", "newly-failing") and not causes.keys() & finding.points:
                yield f"{', '.join(finding.points)}: {finding.message}", finding.file, finding.line
    for budget in getattr(report, "budgets", ()):
        if not budget.passed:
            yield budget.message, budget.file, budget.line


def _command(message: str, file: str | None, line: int | None, workspace: str) -> str:
    properties = {"title": "jaxlat"}
    if file is not None:
        properties |= {"file": os.path.relpath(file, workspace), "line": str(line or 1)}
    listed = ",".join(
        f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for name, value in properties.items()
    )
    return f"::error {listed}::{_escaped(message)}\n"


def _escaped(text: str) -> str:
    """GitHub also reads `##[` anywhere in a line as an older form of command."""
    return one_line(text).replace("%", "%25").replace("##[", "## [")

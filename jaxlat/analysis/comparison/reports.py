"""Compare two saved reports of any kind."""

from collections import defaultdict

from jaxlat.analysis.comparison.points import (
    Thresholds,
    Times,
    changes,
    compare_count,
    compare_time,
    compared_nothing,
    cut_short,
    environment_changes,
    not_compared,
    nothing_in_common,
)
from jaxlat.analysis.differences import runs
from jaxlat.errors import JaxlatError
from jaxlat.schema.compare import Changes, CompareReport, Comparison, LineChange
from jaxlat.schema.explain import ExplainReport, Line
from jaxlat.schema.report import Report
from jaxlat.schema.watch import WatchReport

_MOST_LINES = 50


def compare_reports(base_name: str, base: Report, new_name: str, new: Report, threshold: float) -> CompareReport:
    for name, report in ((base_name, base), (new_name, new)):
        require_comparable(name, report)
    if isinstance(base, WatchReport) and isinstance(new, WatchReport):
        found = _programs(base, new, threshold)
    else:
        found = changes(base.points, new.points, Thresholds(threshold, threshold))
    if isinstance(base, ExplainReport) and isinstance(new, ExplainReport) and base.script and new.script:
        found = found.model_copy(update={"differences": runs.of_runs(base.script.outline, new.script.outline)})
    named = ((base_name, base), (new_name, new))
    # A sweep that stopped early still has its finished points, but a script's counts are of its whole run.
    untrusted = named if isinstance(base, WatchReport) else named[1:]
    refusals = [not_compared(name, problem) for name, report in untrusted for problem in report.problems()]
    for name, report in named:
        if isinstance(report, WatchReport) and not report.problems() and (loose := report.loose_end()):
            refusals.append(not_compared(name, loose))
    if compared_nothing(found) and not (refusals and base.kind == new.kind == "watch"):
        raise nothing_in_common(base_name, _names(base), new_name, _names(new))
    notes = [f"{name} is of a run that did not finish." for name, report in named if not report.complete]
    found = found.model_copy(
        update={
            "comparisons": [*refusals, *found.comparisons],
            "base": base_name,
            "environment_changes": environment_changes(base.environments, new.environments),
            "lines": _lines(base, new) if isinstance(base, ExplainReport) and isinstance(new, ExplainReport) else [],
            "notes": [*notes, *found.notes],
        }
    )
    environments = [*base.environments, *new.environments]
    return CompareReport(**found.found(), new=new_name, environments=environments, findings=found.findings)


def require_comparable(name: str, report: Report) -> None:
    if lacking := report.lacks_to_compare():
        raise JaxlatError(" ".join([f"{name} lacks figures that a comparison needs.", *lacking]))


def _names(report: Report) -> list[str]:
    return list(report.compiles_by_name()) if isinstance(report, WatchReport) else [point.id for point in report.points]


def _programs(base: WatchReport, new: WatchReport, threshold: float) -> Changes:
    before, after = base.compiles_by_name(), new.compiles_by_name()
    found = [compare_count(name, "compiles", before[name], after[name], threshold) for name in after if name in before]
    if found:
        found.append(compare_count("all programs", "compiles", before.total(), after.total(), threshold))
        seconds = Times([base.totals.work.seconds], [new.totals.work.seconds])
        timed = compare_time("all programs", "seconds", seconds, threshold)
        was_warmer = base.totals.work.cache_hits > new.totals.work.cache_hits
        found.append(timed.model_copy(update={"verdict": "inconclusive"}) if was_warmer else timed)
        found += _tests(base, new, threshold)
        if new.ended_quiet:
            found += cut_short("all programs", before, after)
    if base.problems() or new.problems():
        found = [comparison for comparison in found if comparison.verdict == "regressed" and not base.problems()]
    return Changes(
        threshold=threshold,
        time_threshold=threshold,
        comparisons=found,
        differences=runs.of_runs(base.outline, new.outline),
        added=[name for name in after if name not in before],
        missing=[name for name in before if name not in after],
    )


def _tests(base: WatchReport, new: WatchReport, threshold: float) -> list[Comparison]:
    """Compares the tests one by one if any has stopped compiling, because the totals could then hide a rise."""
    before, after = ({test.name: test.compiles + test.cache_hits for test in report.tests} for report in (base, new))
    if all(after.get(name) for name, count in before.items() if count):
        return []
    both = (name for name in before if after.get(name))
    return [compare_count(name, "compiles", before[name], after[name], threshold) for name in both]


def _by_text(report: ExplainReport) -> dict[tuple[str, str, str | int], list[Line]]:
    """Groups a report's lines by their text where it has that, because an edit changes the line numbers below it."""
    groups = defaultdict(list)
    for line in report.lines:
        text = report.sources.get(line.file, {}).get(line.line, "").strip()
        groups[line.file.rpartition("/")[2], line.function, text or line.line].append(line)
    return groups


def _lines(base: ExplainReport, new: ExplainReport) -> list[LineChange]:
    before, after = _by_text(base), _by_text(new)
    found = []
    for key in after | before:
        old, now = before.get(key, []), after.get(key, [])
        shown = (now or old)[0]
        found.append(
            LineChange(
                file=shown.file,
                line=shown.line,
                function=shown.function,
                equations_before=sum(line.equations or 0 for line in old),
                equations_after=sum(line.equations or 0 for line in now),
                seconds_before=sum(line.seconds for line in old),
                seconds_after=sum(line.seconds for line in now),
            )
        )
    return sorted(found, key=lambda line: -abs(line.seconds_after - line.seconds_before))[:_MOST_LINES]

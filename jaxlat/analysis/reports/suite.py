"""The watch reports of a test suite's tests, as one."""

from collections.abc import Sequence
from typing import TypeVar

from jaxlat.analysis.findings import scripts
from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.schema.watch import Totals, WatchedProgram, WatchedTest, WatchReport, Work

W = TypeVar("W", bound=Work)
_LISTS = ("recompiles", "reloads", "operations", "cache_misses")
_INTERRUPTED = 2


class Suite:
    def __init__(self) -> None:
        self._tests: dict[str, WatchedTest] = {}
        self._programs: dict[tuple[str, str | None, int | None], list[WatchedProgram]] = {}
        self._work = Work()
        self._notes: dict[str, None] = {}
        self._known = WatchReport(script="pytest")
        self._lost = self._unobserved = False

    def add(self, name: str, report: WatchReport, in_fixtures: bool) -> None:
        test = self._tests.get(name, WatchedTest(name=name))
        if in_fixtures:
            test = test.model_copy(update={"fixtures": _summed([test.fixtures, report.totals.work])})
        else:
            test = _summed([test, report.totals.work])
        self._tests[name] = test
        self._work = _summed([self._work, report.totals.work])
        for program in report.programs:
            self._programs.setdefault((program.name, program.file, program.line), []).append(program)
        self._notes |= dict.fromkeys(report.notes)
        self._lost |= report.events_lost
        self._unobserved |= report.totals.share is None
        if report.totals.share is None or not any(environment.platform for environment in self._known.environments):
            self._known = report

    def report(self, wall_seconds: float, exit_code: int) -> WatchReport:
        programs = sorted(map(_joined, self._programs.values()), key=lambda program: -program.seconds)
        totals = Totals(
            **dict(self._work), wall_seconds=wall_seconds, share=min(self._work.seconds / wall_seconds, 1.0)
        )
        tests = sorted(self._tests.values(), key=lambda test: -test.seconds - test.fixtures.seconds)
        if self._unobserved:
            totals, programs, tests = Totals.unknown(wall_seconds), [], []
        return WatchReport(
            created=self._known.created,
            complete=exit_code != _INTERRUPTED,
            environments=self._known.environments,
            script="pytest",
            exit_code=exit_code,
            events_lost=self._lost,
            totals=totals,
            programs=programs,
            findings=scripts.find(ScriptCase(programs)),
            notes=list(self._notes),
            tests=tests,
        )


def _summed(parts: Sequence[W | Work]) -> W:
    """Returns a copy of the first part whose counts and seconds are the sums over all parts."""
    sums = {name: sum(getattr(part, name) for part in parts) for name in Work.model_fields}
    return parts[0].model_copy(update=sums)  # type: ignore[return-value]


def _joined(parts: list[WatchedProgram]) -> WatchedProgram:
    whole: WatchedProgram = _summed(parts)
    return whole.model_copy(update={name: [x for part in parts for x in getattr(part, name)] for name in _LISTS})

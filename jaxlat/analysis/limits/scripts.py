"""`--max-programs`, `--max-compiles` and `--max-compile-time`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from jaxlat.errors import did_you_mean
from jaxlat.notation.units import format_seconds, plural
from jaxlat.protocol.features import NAMING, Feature
from jaxlat.schema.report import Budget
from jaxlat.schema.watch import WatchedProgram, WatchReport, Work


@dataclass(frozen=True)
class ScriptLimits:
    compiles: dict[str | None, int]
    """The most compiles for each program's name. The key `None` limits all of them together."""
    programs: dict[str | None, int]
    """The same, but loads from the persistent cache count too."""
    seconds: float | None = None
    subject: str = "The script"
    defined: Collection[str] = ()
    """The names of functions that are known to exist. If one was never compiled, its count is 0."""

    def apply(self, report: WatchReport, observed: bool = True) -> Iterator[Budget]:
        """Yields the result of each limit. `observed` is false if jaxlat never saw the script import JAX."""
        for budget in self._budgets(report.programs, report.totals.work, observed and report.totals.share is not None):
            unknown = {"passed": False, "value": None}
            if lacking := _lacking(budget, report):
                message = f"It is unknown whether the limit on {budget.program or budget.metric} held. {lacking[0]}"
                yield budget.model_copy(update={**unknown, "message": message, "unavailable": True})
            elif report.events_lost and budget.passed:
                message = "Events were lost, so it is unknown whether this limit held."
                yield budget.model_copy(update={**unknown, "message": message})
            elif budget.passed and (loose := report.loose_end()):
                message = f"It is unknown whether the limit on {budget.program or budget.metric} held. {loose}"
                yield budget.model_copy(update={**unknown, "message": message, "unavailable": True})
            else:
                yield budget

    def _budgets(self, programs: list[WatchedProgram], totals: Work, observed: bool) -> Iterator[Budget]:
        for metric, limits in (("compiles", self.compiles), ("programs", self.programs)):
            for name, limit in limits.items():
                yield _count(self.subject, metric, name, limit, programs, observed, name in self.defined)
        if self.seconds is not None:
            took = format_seconds(totals.seconds) if observed else "an unknown time"
            message = f"Tracing, lowering and compiling took {took}; the limit is {format_seconds(self.seconds)}."
            passed = observed and totals.seconds <= self.seconds
            if passed and totals.cache_hits:
                message += f" That is with {plural(totals.cache_hits, 'load')} from the persistent cache."
            value = totals.seconds if observed else None
            yield Budget(metric="seconds", limit=self.seconds, value=value, passed=passed, message=message)


def _lacking(budget: Budget, report: WatchReport) -> list[str]:
    """Returns the features that this limit needs, and that are unavailable."""
    if report.totals.share is None:
        return report.lacks(Feature.STAGES, Feature.CACHE_HITS)
    if budget.metric == "seconds":
        return report.lacks(Feature.LOOP_TRACING)
    if budget.program is None:
        return []
    seen = any(budget.program in (program.name, program.function) for program in report.programs)
    return report.lacks(Feature.FUNCTIONS) if seen else report.lacks(*NAMING)


def _count(
    subject: str,
    metric: str,
    name: str | None,
    limit: int,
    programs: list[WatchedProgram],
    observed: bool,
    defined: bool,
) -> Budget:
    """Applies a limit on a count.

    It fails for a name that was never seen, and for a script that could not be watched.
    """
    named = [program for program in programs if name in (None, program.name, program.function)]
    if not observed or (name is not None and not named and not defined):
        hint = did_you_mean(name or "", {program.name for program in programs})
        message = f"No program called {name} was seen.{hint}" if observed else "No compile could be seen."
        return Budget(metric=metric, program=name, limit=limit, passed=False, message=message)
    compiles = sum(program.compiles for program in named)
    loads = sum(program.cache_hits for program in named)
    if metric == "programs":
        count = compiles + loads
        made = f"{name or subject} made {plural(count, 'program')}, compiled or loaded from the cache"
    else:
        count = compiles
        made = f"{name} was compiled {plural(count, 'time')}" if name else f"{subject} made {plural(count, 'compile')}"
    message = f"{made}; the limit is {limit:,}."
    if count <= limit < compiles + loads:
        message += f" Only {plural(loads, 'hit')} in the persistent cache kept it within: --max-programs counts those."
    return Budget(metric=metric, program=name, limit=limit, value=count, passed=count <= limit, message=message)

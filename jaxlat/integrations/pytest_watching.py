"""Watch one test, and hold it to its marker."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from jaxlat.analysis.script_limits import ScriptLimits
from jaxlat.live.watcher import Watcher
from jaxlat.protocol.features import NAMING
from jaxlat.render import terminal
from jaxlat.render.views import suite
from jaxlat.schema.watch import WatchReport

_WATCHERS = pytest.StashKey[dict[str, Watcher]]()


@contextmanager
def watching(item: pytest.Item, phase: str, fresh: bool = False) -> Iterator[Watcher]:
    if fresh and "jax" in sys.modules:
        sys.modules["jax"].clear_caches()
    with Watcher("test", sampling=False) as watcher:
        item.stash.setdefault(_WATCHERS, {})[phase] = watcher
        yield watcher


def take_json(item: pytest.Item, phase: str) -> str | None:
    watcher = item.stash.get(_WATCHERS, {}).pop(phase, None)
    return watcher.report.model_dump_json(exclude={"timeline", "gaps", "findings"}) if watcher else None


def breach(marker: pytest.Mark, report: WatchReport, fresh: bool) -> str | None:
    """What to fail the test with."""
    limits: dict[str | None, int] = {**dict(zip([None], marker.args, strict=False)), **marker.kwargs}  # type: ignore[dict-item]
    if not limits or len(marker.args) > 1 or not all(type(n) is int and n >= 0 for n in limits.values()):
        return "max_compiles takes a number, or names with numbers: max_compiles(3), or max_compiles(step=1)."
    # A function that is not seen may have been compiled by an earlier test, if every function can be seen.
    if not fresh and report.totals.share is not None and not report.lacks(*NAMING):
        seen = {None, *(name for program in report.programs for name in (program.name, program.function))}
        limits = {name: limit for name, limit in limits.items() if name in seen}
    budgets = ScriptLimits({}, limits, subject="The test").apply(report)
    broken = [budget for budget in budgets if not budget.passed]
    return terminal.render(suite.breach(report, broken)) if broken else None

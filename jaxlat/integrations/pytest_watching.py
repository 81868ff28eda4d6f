"""Watch one test, and hold it to its markers."""

import gc
import sys
import types
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pytest

from jaxlat.analysis.limits.scripts import ScriptLimits
from jaxlat.live.watcher import Watcher
from jaxlat.render import terminal
from jaxlat.render.views import suite
from jaxlat.schema.watch import WatchReport

_WATCHERS = pytest.StashKey[dict[str, Watcher]]()


@contextmanager
def watching(item: pytest.Item, phase: str, fresh: bool = False) -> Iterator[Watcher]:
    if fresh and "jax" in sys.modules:
        sys.modules["jax"].clear_caches()
    is_limited = phase == "call" and item.get_closest_marker("max_compiles") is not None
    with Watcher("test", sampling=False, with_children=is_limited) as watcher:
        yield watcher
    # Only now, because each subtest makes a report of this phase while it is still going on.
    item.stash.setdefault(_WATCHERS, {})[phase] = watcher


def take_json(item: pytest.Item, phase: str) -> str | None:
    watcher = item.stash.get(_WATCHERS, {}).pop(phase, None)
    if watcher is None:
        return None
    report = watcher.report.model_copy(update={"script": _public_name(item)})
    return report.model_dump_json(exclude={"timeline", "gaps", "findings"})


def _public_name(item: pytest.Item) -> str:
    """Returns a test's id for a saved report. Any parameter may hold a secret string, unless it is a number."""
    callspec = getattr(item, "callspec", None)
    if callspec is None or all(type(value) in (int, float, bool, type(None)) for value in callspec.params.values()):
        return item.nodeid
    return f"{item.nodeid.partition('[')[0]}[{'-'.join(f'{name}{place}' for name, place in callspec.indices.items())}]"


def breach(markers: Sequence[pytest.Mark], report: WatchReport, fresh: bool) -> str | None:
    """Returns the text to fail the test with. Every marker holds, on the test, its class and its module."""
    limits: dict[str | None, int] = {}
    for marker in markers:
        given = [*((None, limit) for limit in marker.args), *marker.kwargs.items()]
        if not given or len(marker.args) > 1 or not all(type(limit) is int and limit >= 0 for _, limit in given):
            return "max_compiles takes a number, or names with numbers: max_compiles(3), or max_compiles(step=1)."
        for name, limit in given:
            limits[name] = min(limit, limits.get(name, limit))
    seen = {name for program in report.programs for name in (program.name, program.function)}
    unseen = {name for name, limit in limits.items() if name and name not in seen and not (fresh and limit)}
    defined = {name for name in unseen if _needed_no_compile(name, limits[name], report)}
    budgets = ScriptLimits({}, limits, subject="The test", defined=defined).apply(report)
    broken = [budget for budget in budgets if not budget.passed]
    return terminal.render(suite.breach(report, broken)) if broken else None


def _needed_no_compile(name: str, limit: int, report: WatchReport) -> bool:
    """Whether a function that the test did not compile exists and, if others were compiled, was compiled earlier."""
    if limit and not all(program.eager for program in report.programs):
        from jaxlat.jax_compat import internals

        return any(internals.has_programs(found, name) for found in gc.get_objects())
    return any(type(found) is types.FunctionType and found.__name__ == name for found in gc.get_objects())

"""The pytest plugin. Every run of pytest loads this, so it imports nothing until a test is to be watched."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from jaxlat.live.watcher import Watcher

_FRESH = "jaxlat_fresh"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("jaxlat")
    group.addoption("--jaxlat", action="store_true", help="Show JAX's compiles and their seconds, by test.")
    group.addoption("--jaxlat-report", metavar="FILE", help="Save that, in the format of the extension.")
    group.addoption("--jaxlat-fresh", action="store_true", help="Clear JAX's caches before each watched test.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "max_compiles(N, name=N): fail if the test compiles more programs, in all or of that function. "
        "A load from the persistent cache counts.",
    )
    config.addinivalue_line("markers", f"{_FRESH}: clear JAX's caches before this test, so that its count is its own.")
    if _watches_all(config) and not hasattr(config, "workerinput"):
        from jaxlat.integrations.pytest_summary import Summary

        config.pluginmanager.register(Summary(config), "jaxlat-summary")


def _watches_all(config: pytest.Config) -> bool:
    return bool(config.getoption("jaxlat") or config.getoption("jaxlat_report"))


@pytest.fixture
def jaxlat_watch() -> Iterator[Watcher]:
    """Gives a running `jaxlat.watch()`.

    Its `report` is of the test's body so far, or of a `with jaxlat_watch:` block.
    """
    from jaxlat.live.watcher import Watcher

    with Watcher("test", sampling=False) as watcher:
        yield watcher


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, Any, None]:
    if not _watches_all(item.config):
        yield
        return
    from jaxlat.integrations import pytest_watching

    with pytest_watching.watching(item, "setup"):
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    markers = list(item.iter_markers("max_compiles"))
    fresh = item.get_closest_marker(_FRESH) is not None
    if not (markers or fresh or _watches_all(item.config) or "jaxlat_watch" in getattr(item, "fixturenames", ())):
        outcome = yield
        if item.get_closest_marker("max_compiles") and outcome.excinfo is None:
            late = "max_compiles was applied while the test ran, so nothing was counted. Apply it before that."
            outcome.force_exception(pytest.fail.Exception(late, pytrace=False))
        return
    from jaxlat.integrations import pytest_watching

    fresh = fresh or item.config.getoption(_FRESH)
    # Entering the fixture again leaves out what later fixtures have compiled.
    fixture = getattr(item, "funcargs", {}).get("jaxlat_watch", nullcontext())
    with pytest_watching.watching(item, "call", fresh) as watcher, fixture:
        outcome = yield
    markers = list(item.iter_markers("max_compiles"))
    if markers and outcome.excinfo is None and (failure := pytest_watching.breach(markers, watcher.report, fresh)):
        outcome.force_exception(pytest.fail.Exception(failure, pytrace=False))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    outcome = yield
    if _watches_all(item.config):
        from jaxlat.integrations import pytest_watching

        # xdist carries a report's extra attributes to the controller.
        outcome.get_result().jaxlat = pytest_watching.take_json(item, call.when)

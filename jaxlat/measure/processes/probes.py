"""Have an interpreter's JAX probed before anything is timed in it."""

import functools
import os
from collections.abc import Callable, Iterable

from jaxlat.files.folders import cache_folder, cache_part
from jaxlat.measure.control import Observer, Stop
from jaxlat.protocol import probing
from jaxlat.protocol.features import Probed, ProbeResults


def probe(
    suite: probing.Suite,
    python: str,
    variables: Iterable[tuple[str, str]] = (),
    flags: str = "",
    keep_waiting: Callable[[], bool] = lambda: True,
) -> Probed | None:
    """Runs a suite of probes, with `variables` added to the environment. The result is cached after the first time."""
    return probing.probe(suite, python, os.environ | dict(variables), _folder(), flags, keep_waiting)


def results_for(
    python: str, variables: Iterable[tuple[str, str]] = (), keep_waiting: Callable[[], bool] = lambda: True
) -> ProbeResults:
    return ProbeResults(_folder(), probe("features", python, variables, keep_waiting=keep_waiting))


def shown(observer: Observer, stop: Stop) -> Callable[[], bool]:
    """Returns a `keep_waiting` that keeps the progress display going, and gives up when the run is stopped."""

    announce = functools.cache(lambda: observer.phase("probing JAX"))

    def keep_waiting() -> bool:
        announce()
        observer.tick()
        return not stop

    return keep_waiting


def _folder() -> str:
    try:
        return str(cache_part("probes"))
    except OSError:  # Nothing can be cached, so each run probes.
        return str(cache_folder() / "probes")

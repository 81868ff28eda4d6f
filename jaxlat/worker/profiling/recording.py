"""Record XLA's own spans with JAX's profiler."""

from __future__ import annotations

import time
from typing import Any

import jax

from jaxlat.compiles.spans import DEVICE, MARK, Interval
from jaxlat.jax_compat import internals, xla_output


class Recording:
    """What the profiler has recorded while a block ran."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def __enter__(self) -> Recording:
        self._stop, self._started = internals.start_profiler(self._folder), time.time()
        self._mark = jax.profiler.TraceAnnotation(MARK)
        self._mark.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._mark.__exit__(None, None, None)
        self._data = self._stop()
        del self._stop  # The session logs as it is destroyed, which must be while the log is diverted.

    def threads(self) -> list[list[Interval]]:
        """Returns each thread's spans."""
        return _threads(self._data, self._started)


def _threads(data: Any, started: float) -> list[list[Interval]]:
    # The code generator's threads hold most of the events, and the log says the same by kernel.
    lines = [
        (plane.name, line)
        for plane in data.planes
        for line in plane.lines
        if xla_output.CODEGEN_THREAD not in line.name
    ]
    threads = [
        (DEVICE if plane.startswith(xla_output.DEVICE_PLANE) else "XLA", list(line.events)) for plane, line in lines
    ]
    origin = next((event.start_ns for _, events in threads for event in events if event.name == MARK), 0)

    def span(event: Any, track: str) -> Interval:
        start = started + (event.start_ns - origin) / 1e9
        return Interval(event.name, start, start + event.duration_ns / 1e9, track, event)

    return [[span(event, track) for event in events] for track, events in threads]

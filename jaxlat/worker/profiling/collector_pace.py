"""Keep the profiler's own objects from making Python collect garbage more often.

Python collects after every few hundred new objects, and now and then walks all of them, which takes a tenth of a second
or more. The call tree adds half as many objects as tracing does, so a trace would pay for walks that it never causes.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


class CollectorPace:
    def __init__(self) -> None:
        self._threshold = self._own = 0
        """The program's threshold, and how many of the objects since the last collection are the profiler's."""

    @contextmanager
    def kept(self) -> Iterator[None]:
        self._threshold, self._own = gc.get_threshold()[0], 0
        gc.callbacks.append(self._collecting)
        try:
            yield
        finally:
            gc.callbacks.remove(self._collecting)
            self._set_own(0)
            self._threshold = 0

    def discount(self, objects: int) -> None:
        """Puts the next collection off by this many objects."""
        self._set_own(self._own + objects)

    def _collecting(self, phase: str, _: object) -> None:
        if phase == "stop":
            self._set_own(0)

    def _set_own(self, objects: int) -> None:
        """It does nothing if collection is off, or the program has chosen another threshold meanwhile."""
        if self._threshold and gc.get_threshold()[0] == self._threshold + self._own:
            self._own = objects
            gc.set_threshold(self._threshold + objects)

"""Time the main thread's imports, from Python's start.

It loads before the script, so it imports only what is built in: any other module could hide one of the user's.
"""

import _thread
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LEAST_SECONDS = 0.0005
"""A loop may try an import on every round."""


class ImportClock:
    def __init__(self) -> None:
        self._hook: object = None
        self.began = time.monotonic()
        self.thread = _thread.get_ident()
        self.native_thread = _thread.get_native_id()
        self.current: tuple[str, list[tuple[str, int]], float] | None = None
        """The module, the files and lines that import it from the innermost on, and the start."""
        self.finished: list[tuple[str, list[tuple[str, int]], float, float]] = []

    def remove(self) -> None:
        """Removes the hook. If something has wrapped it since, it stays in that chain, and does nothing."""
        machinery: Any = sys.modules["_frozen_importlib"]
        self.thread = 0
        if machinery._find_and_load is self._hook:
            machinery._find_and_load = self._original

    def install(self) -> None:
        machinery: Any = sys.modules["_frozen_importlib"]
        original = machinery._find_and_load

        def find_and_load(name: str, *rest: object) -> object:
            if name in sys.modules or self.current or _thread.get_ident() != self.thread:
                return original(name, *rest)
            current = self.current = name, _callers(), time.monotonic()
            installed, machinery._find_and_load = machinery._find_and_load, original
            try:
                return original(name, *rest)
            finally:
                machinery._find_and_load = installed
                self.current = None
                now = time.monotonic()
                if now - current[2] >= _LEAST_SECONDS:
                    self.finished.append((*current, now))

        # Python leaves the frames of that file out of tracebacks, and out of a warning's `stacklevel`.
        find_and_load.__code__ = find_and_load.__code__.replace(co_filename=original.__code__.co_filename)
        machinery._find_and_load = self._hook = find_and_load
        self._original: object = original


def _callers() -> "list[tuple[str, int]]":
    frame: Any = sys._getframe(1).f_back
    found = []
    while frame is not None:
        found.append((frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return found

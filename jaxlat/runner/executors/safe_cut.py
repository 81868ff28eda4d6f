"""Choose a moment to end a script at which it leaves no file half written."""

import contextlib
import functools
import math
import os
from collections.abc import Callable

from jaxlat.runner.executors import process_tree

_SHORT_PATIENCE, _LONG_PATIENCE, _CALM = 3.0, 60.0, 0.5
"""In seconds. A file that has been open since before the last compile is most likely a log, and gets the first."""
_LONGEST_POLL = 2.0


def _is_empty(file: str) -> bool:
    with contextlib.suppress(OSError):
        return os.path.getsize(file) == 0
    return False


class SafeCut:
    def __init__(self, pid: int, say: Callable[[str], None]) -> None:
        self._pid, self._say = pid, functools.cache(say)
        self._open_since: dict[str, float] = {}
        self._last_write = self._last_try = self._wanted_since = float("-inf")
        self.cut_files: list[str] = []
        """The files that were still open for writing when the script was ended."""

    def look(self, now: float) -> None:
        """Call it often while a cut may come."""
        files = process_tree.files_being_written(process_tree.tree_of(self._pid))
        self._open_since = {file: self._open_since.get(file, now) for file in files}
        self._last_write = now if files else self._last_write

    def try_to(self, end: Callable[[], None], now: float, new_after: float = math.inf) -> bool:
        """Calls `end` unless a file is being written.

        With `new_after`, it waits long for a file that was opened after that time, or that is still empty.
        """
        if now - self._last_try > _LONGEST_POLL:  # The script had become busy again.
            self._wanted_since = now
        self._last_try = now
        waited = now - self._wanted_since
        with process_tree.paused(process_tree.tree_of(self._pid)):
            self.look(now)
            if now - self._last_write < _CALM and waited < _SHORT_PATIENCE:  # A checkpoint may be several files.
                return False
            new = [file for file, since in self._open_since.items() if since > new_after or _is_empty(file)]
            if new and new_after < math.inf and waited < _LONG_PATIENCE:
                self._say(f"jaxlat: the script is writing {new[0]}, and gets up to {_LONG_PATIENCE:.0f} s to close it.")
                return False
            self.cut_files = sorted(self._open_since)
            end()
        return True

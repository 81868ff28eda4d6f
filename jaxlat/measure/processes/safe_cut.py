"""Choose a moment to end a script at which it leaves no file half written."""

import contextlib
import functools
import math
import os
from collections.abc import Callable

from jaxlat.measure.processes import process_tree

_SHORT_PATIENCE, _LONG_PATIENCE = 3.0, 60.0
"""How long to wait for an open file. One that was opened before the last compile is likely a log, and gets less."""
_CALM, _PATIENCE_FOR_CALM = 2.0, 20.0
"""A checkpoint may be several files, so a pause in writing is waited for."""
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
        self.was_writing = False
        self.cut_files: list[str] = []
        """The files that were still open for writing when the script was ended."""

    def look(self, now: float) -> None:
        """Call it often while a cut may come."""
        files = process_tree.files_being_written(process_tree.tree_of(self._pid))
        self._open_since = {file: self._open_since.get(file, now) for file in files}

    def wrote(self, at: float) -> None:
        self._last_write = max(self._last_write, at)

    def try_to(self, end: Callable[[], None], now: float, new_after: float = math.inf, waited: float = 0.0) -> bool:
        """Calls `end` unless a file is being written.

        With `new_after`, it waits long for a file that was opened after that time, or that is still empty. `waited` is
        how long the caller had been waiting before it first asked.
        """
        if now - self._last_try > _LONGEST_POLL:  # The script had become busy again.
            self._wanted_since = now - waited
        self._last_try = now
        waited = now - self._wanted_since
        with process_tree.paused(process_tree.tree_of(self._pid)):
            self.look(now)
            is_writing = now - self._last_write < _CALM
            if (self._open_since or is_writing) and waited < _SHORT_PATIENCE:
                return False
            if is_writing and new_after < math.inf and waited < _PATIENCE_FOR_CALM:
                return False
            new = [file for file, since in self._open_since.items() if since > new_after or _is_empty(file)]
            if new and new_after < math.inf and waited < _LONG_PATIENCE:
                self._say(f"jaxlat: the script is writing {new[0]}, and gets up to {_LONG_PATIENCE:.0f} s to close it.")
                return False
            self.cut_files = sorted(self._open_since)
            self.was_writing = is_writing
            end()
        return True

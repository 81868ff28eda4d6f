"""Look at another thread's stack."""

from __future__ import annotations

import _thread
import gc
import os
import sys
from types import FrameType


class _Pause:
    """Keeps Python's garbage collector off for as long as any thread is inside it."""

    def __init__(self) -> None:
        self._lock, self._inside, self._was_on = _thread.RLock(), 0, False

    def __enter__(self) -> None:
        with self._lock:
            self._was_on = gc.isenabled() or (self._was_on and self._inside > 0)
            self._inside += 1
            gc.disable()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside = max(self._inside - 1, 0)
            if not self._inside and self._was_on:
                gc.enable()

    def reset(self) -> None:
        """Starts afresh in a forked child, which lacks the other threads."""
        self._lock, inside, self._inside = _thread.RLock(), self._inside, 0
        if inside and self._was_on:
            gc.enable()


uncollected = _Pause()
os.register_at_fork(after_in_child=uncollected.reset)


def frames_by_thread(whole: int) -> dict[int, FrameType]:
    """Returns each thread's innermost frame. Only the stack of the thread `whole` is safe to walk.

    Python 3.11 makes a frame's object when it is first asked for. A collection at that moment can let the other thread
    run and free the frame, so they are all made here.
    """
    with uncollected:
        frames = sys._current_frames()
        frame = frames.get(whole)
        while frame is not None:
            frame = frame.f_back
    return frames

"""Look at another thread's stack."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def uncollected() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def frames_by_thread(whole: int) -> dict[int, FrameType]:
    """Each thread's innermost frame. Only the stack of the thread `whole` is safe to walk.

    Python 3.11 makes a frame's object when it is first asked for. A collection at that moment can let the other thread
    run and free the frame, so they are all made here.
    """
    with uncollected():
        frames = sys._current_frames()
        frame = frames.get(whole)
        while frame is not None:
            frame = frame.f_back
    return frames

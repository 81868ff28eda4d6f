"""Sample the Python stack while JAX traces or lowers."""

from __future__ import annotations

import gc
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from jaxlat.host.threads import frames_by_thread
from jaxlat.worker.profiling.call_tree import CallTree, Position

_INTERVAL, _LATE = 0.002, 0.006


class StackSampler:
    def __init__(self, tree: CallTree, also: Callable[[FrameType], None] | None = None) -> None:
        """Under `on_a_timer`, `also` is given the innermost frame after each sample."""
        self.seconds: dict[tuple[Position, bool], float] = defaultdict(float)
        """The keys are a position, and whether a backward pass was being made."""
        self.timeline: list[tuple[float, Position]] = []
        self._tree, self._also = tree, also
        self._is_on = False

    @contextmanager
    def on_a_timer(self) -> Iterator[None]:
        """Samples by a signal, in a worker. A signal, unlike a thread, does not wait for the GIL."""
        if threading.current_thread() is not threading.main_thread():
            yield  # Only the main thread takes signals.
            return
        previous = signal.signal(signal.SIGALRM, self._on_signal)
        self._is_on = True
        try:
            with self.by_hand():
                signal.setitimer(signal.ITIMER_REAL, _INTERVAL)
                yield
        finally:
            # Stop the timer first: Python reports an error if a signal arrives while its handler is being replaced.
            self._is_on = False
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_IGN)  # This discards a signal that is still pending.
            signal.signal(signal.SIGALRM, previous)

    @contextmanager
    def by_hand(self) -> Iterator[None]:
        """Lets another thread sample with `look_at`. This is for a script, whose signals are its own."""
        self._last = time.perf_counter()
        gc.callbacks.append(self._collecting)
        try:
            yield
        finally:
            gc.callbacks.remove(self._collecting)

    def _collecting(self, phase: str, _: object) -> None:
        """Skips the time of a garbage collection, which lands on a line by chance."""
        if phase == "stop":
            self._last = time.perf_counter()

    def look_at(self, thread: int) -> None:
        self._take(lambda: frames_by_thread(thread).get(thread))

    def _on_signal(self, _: int, frame: FrameType | None) -> None:
        if not self._is_on:
            return
        if not self._tree.busy.locked():  # Otherwise the signal has interrupted work that is timed as the profiler's.
            started = time.perf_counter()
            self._take(lambda: frame)
            if self._also is not None and frame is not None:
                self._also(frame)
            self._last = time.perf_counter()
            self._tree.own_seconds += self._last - started
        else:
            self._last = time.perf_counter()
        signal.setitimer(signal.ITIMER_REAL, _INTERVAL)

    def _take(self, find: Callable[[], FrameType | None]) -> None:
        seconds = time.perf_counter() - self._last
        if self._tree.busy.acquire(blocking=False):
            try:
                self._count(find(), seconds)
            finally:
                self._tree.busy.release()
        self._last = time.perf_counter()  # Leave the profiler's own time out.

    def _count(self, frame: FrameType | None, seconds: float) -> None:
        if frame is None or frame.f_code is self._collecting.__code__:
            return
        # A sample that waited for compiled code is taken on entry to the next function. Charge it to the caller.
        position = self._tree.locate(frame.f_back if frame.f_lasti <= 2 and seconds > _LATE else frame)
        backward = self._tree.replays_backward() or bool(position.function and position.function.backward)
        self.seconds[position, backward] += seconds
        self.timeline.append((time.time() - seconds, position))

"""Tell a thread that waits for a result from one that works, where its stack does not. Only Linux says."""

from __future__ import annotations

import ctypes
import os
import time

_PROBE_MICROSECONDS = 40


class Waiting:
    """Ask from another thread."""

    def __init__(self, thread: int, native: int) -> None:
        self._clock = time.pthread_getcpuclockid(thread) if hasattr(time, "pthread_getcpuclockid") else None
        self._path = b"/proc/self/task/%d/stat" % native
        self._buffer = ctypes.create_string_buffer(64)
        self._holding_gil = ctypes.PyDLL(None)
        self._freeing_gil = ctypes.CDLL(None)
        self._last, self._others_work = (time.monotonic(), 0.0), False

    def advance(self) -> None:
        """Call it at every sample."""
        if self._clock is not None:
            now = time.monotonic(), time.process_time() - time.thread_time() - time.clock_gettime(self._clock)
            self._others_work = now[1] - self._last[1] > (now[0] - self._last[0]) / 10
            self._last = now

    def in_jax(self) -> bool:
        """Judges a thread that is in JAX's compiled code. XLA runs some programs, however long, in their caller."""
        self._holding_gil.usleep(_PROBE_MICROSECONDS)  # Time for a quick call to return, and to wait for the GIL.
        return self._state(self._holding_gil) == b"R" or self._state(self._freeing_gil) == b"S"

    def elsewhere(self) -> bool:
        """Whether the thread sleeps while XLA's threads work. `np.asarray` waits so, without a frame of JAX's."""
        return self._others_work and self._state(self._freeing_gil) == b"S"

    def _state(self, libc: ctypes.CDLL) -> bytes:
        """Returns whether it is running or sleeping. A thread that lacks only the GIL runs as soon as that is free."""
        descriptor = self._holding_gil.open(self._path, os.O_RDONLY | os.O_CLOEXEC)
        if descriptor < 0:
            return b""
        libc.read(descriptor, self._buffer, len(self._buffer) - 1)
        self._holding_gil.close(descriptor)
        return self._buffer.value.rpartition(b") ")[2][:1]

"""Take XLA's log out of standard error and into a file, which the parent can read while a compile is going on.

XLA writes through C's `stderr` stream. Only that stream is diverted, and not descriptor 2, so what Python, other
threads and child processes print never passes through here. Whatever else turns up in the file is passed on.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from jaxlat.jax_compat import features, xla_output
from jaxlat.protocol.features import Feature

_UNBUFFERED = 2
"""This is C's `_IONBF`."""
_LEVELS = {"DEBUG": 0, "INFO": 0, "WARN": 1, "WARNING": 1, "ERROR": 2, "CRITICAL": 3, "FATAL": 3}
"""The level that each value of `jax_logging_level` gives XLA."""

_libc = ctypes.CDLL(None)
_libc.fopen.restype = ctypes.c_void_p
_stderr = ctypes.c_void_p.in_dll(_libc, "__stderrp" if sys.platform == "darwin" else "stderr")


@dataclass
class CompileLog:
    text: str = ""
    """It is filled in as the compile ends. It stays empty if another thread compiled at the same time."""


def level_in_environment() -> int:
    """Returns TF_CPP_MIN_LOG_LEVEL as XLA reads it. Importing JAX sets it to 1, if it is not set."""
    text = os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1").strip()
    return int(text) if text.isdecimal() else 0


class XlaLog:
    def __init__(self, path: str) -> None:
        self.path, self.level = path, level_in_environment()
        self._lock = threading.RLock()
        self._users = self._compiles = self._passed_on = 0
        self._overlapped = False
        self._stream: int | None = None
        self._original: int | None = None

    @contextlib.contextmanager
    def diverting(self) -> Iterator[None]:
        """Diverts the stream for as long as any thread is in such a block. If the file cannot be made, it stays."""
        with self._lock:
            if not self._users:
                self._open()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._close()

    @contextlib.contextmanager
    def recording(self) -> Iterator[CompileLog]:
        """Has XLA log the compile that the block makes. The file then holds that compile alone."""
        log = CompileLog()
        with self.diverting():
            self._begin_compile()
            try:
                yield log
            finally:
                self._end_compile(log)

    def ignoring(self) -> contextlib.AbstractContextManager[None]:
        """For a compile whose log is not wanted. XLA writes that only if the user's own level lets it."""
        return self.diverting() if self._users_level() == 0 else contextlib.nullcontext()

    def start_afresh(self, path: str) -> None:
        """Call it in a forked child, which must not share its parent's file, and lacks its parent's other threads."""
        if self._stream is not None:
            _stderr.value = self._original
        self.path, self._lock, self._stream = path, threading.RLock(), None
        self._users = self._compiles = 0

    def pass_on(self) -> None:
        """Writes to standard error the new lines that jaxlat did not ask for, such as XLA's warnings."""
        with self._lock:
            if self._stream is not None:
                self._pass_on(whole_lines=True)

    def _open(self) -> None:
        self._stream, self._passed_on = _libc.fopen(os.fsencode(self.path), b"ae"), 0
        if self._stream is not None:
            _libc.setvbuf(ctypes.c_void_p(self._stream), None, _UNBUFFERED, ctypes.c_size_t(0))
            self._passed_on = os.path.getsize(self.path)
            self._original, _stderr.value = _stderr.value, self._stream

    def _close(self) -> None:
        if self._stream is not None:
            _stderr.value = self._original
            self._pass_on(whole_lines=False)
            _libc.fclose(ctypes.c_void_p(self._stream))
            self._stream = None

    def _begin_compile(self) -> None:
        with self._lock:
            self._overlapped, self._compiles = self._compiles > 0, self._compiles + 1
            if self._stream is None:
                return
            if not self._overlapped:
                self._pass_on(whole_lines=False)
                with contextlib.suppress(OSError):
                    os.truncate(self.path, 0)
                    self._passed_on = 0
                self._set_level(0)
            self._note(xla_output.COMPILES_OVERLAP if self._overlapped else xla_output.COMPILE_BEGINS)

    def _end_compile(self, log: CompileLog) -> None:
        with self._lock:
            self._compiles -= 1
            if self._stream is not None and not self._compiles:
                self._set_level(self._users_level())
                log.text = "" if self._overlapped else self._read(0).decode(errors="replace")

    def _users_level(self) -> int:
        options = getattr(getattr(sys.modules.get("jax"), "config", None), "values", {})
        return _LEVELS.get(options.get("jax_logging_level", ""), self.level)

    def _set_level(self, level: int) -> None:
        if features.works(Feature.XLA_PROGRESS):
            from jaxlat.jax_compat import internals

            internals.set_log_level(level)

    def _read(self, start: int) -> bytes:
        with contextlib.suppress(OSError), open(self.path, "rb") as file:
            file.seek(start)
            return file.read()
        return b""

    def _note(self, message: str) -> None:
        _libc.fputs(xla_output.own_line(message), ctypes.c_void_p(self._stream))

    def _pass_on(self, whole_lines: bool) -> None:
        new = self._read(self._passed_on)
        if whole_lines:
            new = new[: new.rfind(b"\n") + 1]
        self._passed_on += len(new)
        if theirs := xla_output.meant_for_the_user(new, self._users_level()):
            with contextlib.suppress(OSError), open(2, "wb", closefd=False) as stream:
                stream.write(theirs)
            self._note(f"{xla_output.PASSED_ON}{self._passed_on}")

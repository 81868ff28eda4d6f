"""Say when a script writes files, so that it is not ended between two files of one checkpoint."""

from __future__ import annotations

import time

from jaxlat.protocol.script_events import WroteFile
from jaxlat.worker.process.file_hooks import FileHooks, How
from jaxlat.worker.watching.sink import Sink

_LEAST_INTERVAL = 0.1


class Writes(FileHooks):
    def __init__(self, sink: Sink) -> None:
        self._send, self._last = sink, 0.0

    def to_write(self, path: str, how: How) -> None:
        if how != "append" and not path.startswith(("/dev/", "/proc/")):
            self.before_change(path)

    def before_change(self, path: str) -> None:
        if (now := time.monotonic()) - self._last > _LEAST_INTERVAL:
            self._last = now
            self._send(WroteFile(now))

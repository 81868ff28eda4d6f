"""What the recorder gives its events and its stages to. It is apart, so that plain `watch` imports no profiler."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

from jaxlat.protocol import wire
from jaxlat.protocol.entry import WHOLE_SUFFIX
from jaxlat.protocol.profile import Profile
from jaxlat.protocol.script_events import Owner, ScriptEvent

Sink = Callable[[ScriptEvent], None]


class FileSink:
    """Appends to a file that all the script's processes share."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __call__(self, event: ScriptEvent) -> None:
        """Appends an event. The file is opened each time, because a script may fork, or close unknown descriptors."""
        line, written = wire.line(event), 0
        with contextlib.suppress(OSError):
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
            try:
                written = os.write(descriptor, line)
            finally:
                os.close(descriptor)
        if written < len(line):
            with contextlib.suppress(OSError):
                os.unlink(self._path + WHOLE_SUFFIX)


@dataclass
class Followed:
    """A stage that is being captured. Its fields are final only as the stage ends."""

    owner: Owner
    seconds: float = 0.0
    frame: FrameType | None = None
    """It is `None` if the stage failed, or had nothing to do."""
    so_far: Callable[[], Profile] | None = None
    """Returns the program's profile while the stage is going on. Another thread may call it."""

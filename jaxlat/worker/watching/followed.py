"""What the recorder tells whoever captures a stage. It is apart, so that plain `watch` imports no profiler."""

from __future__ import annotations

from dataclasses import dataclass
from types import FrameType

from jaxlat.protocol.script_events import Owner


@dataclass
class Followed:
    """All of it is final only as the stage ends."""

    owner: Owner
    seconds: float = 0.0
    frame: FrameType | None = None
    """`None` if the stage failed, or had nothing to do."""

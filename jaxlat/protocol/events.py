"""What a keeper and its workers stream to the parent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from jaxlat.protocol.facts import Fact


@dataclass(frozen=True)
class KeeperReady:
    import_seconds: float | None
    """Of what it has loaded for its forks, if it forks."""


@dataclass(frozen=True)
class WorkerBegan:
    """A worker that starts over sends it again."""


@dataclass(frozen=True)
class PhaseStarted:
    phase: str


@dataclass(frozen=True)
class PhaseEnded:
    phase: str
    wall: float
    cpu: float
    peak_rss: int | None


@dataclass(frozen=True)
class TimingOver:
    """Nothing that the worker does from here on gives a time, so other work may run beside it."""


@dataclass(frozen=True)
class FileLoaded:
    """One of the user's."""

    path: str
    sha256: str


@dataclass(frozen=True)
class StackFrame:
    file: str
    line: int
    function: str
    code: str


@dataclass(frozen=True)
class TaskDone:
    pass


@dataclass(frozen=True)
class TaskFailed:
    status: Literal["error", "crashed", "out-of-memory"]
    message: str
    usage: bool = False
    """Whether the request was at fault, and not the measurement."""
    frames: tuple[StackFrame, ...] = ()
    """The user's, outermost first."""
    absent: bool = False


@dataclass(frozen=True)
class WorkerExited:
    code: int


WorkerEvent = WorkerBegan | PhaseStarted | PhaseEnded | TimingOver | FileLoaded | TaskDone | TaskFailed | Fact
Event = KeeperReady | WorkerExited | WorkerEvent

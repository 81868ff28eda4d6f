"""What a fork server and its workers stream to the parent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from jaxlat.protocol.contract import Parameter
from jaxlat.protocol.jobs import CompilerOptions
from jaxlat.protocol.outline import Outline
from jaxlat.protocol.profile import Profile
from jaxlat.protocol.records import Counts, Environment, Evidence, Failure, Memory, ProgramSample, Result


@dataclass(frozen=True)
class ServerReady:
    import_seconds: float | None
    """How long it took to import what its workers share. It is `None` if they cannot be forked."""


@dataclass(frozen=True)
class WorkerBegan:
    """A worker that starts over sends this again."""

    process: int = 0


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
    """Nothing that the worker does from here on is timed, so other work may run beside it."""


@dataclass(frozen=True)
class FileLoaded:
    """The worker has imported one of the user's files."""

    path: str
    sha256: str


@dataclass(frozen=True)
class TaskDone:
    pass


@dataclass(frozen=True)
class TaskFailed:
    status: Literal["error", "crashed", "out-of-memory"]
    failure: Failure


@dataclass(frozen=True)
class WorkerExited:
    code: int


@dataclass(frozen=True)
class Folders:
    """Whose code is where, so that the parent can find the user's frames in a dead worker's stack."""

    own: tuple[str, ...]
    foreign: tuple[str, ...]


@dataclass(frozen=True)
class ModuleFiles:
    """The file of each loaded module that is not Python's own, with links resolved."""

    by_name: dict[str, str]


@dataclass(frozen=True)
class Described:
    parameters: tuple[Parameter, ...]
    open: bool
    """Whether the builder takes other parameters too, with `**kwargs`."""


@dataclass(frozen=True)
class ModeChosen:
    mode: str


@dataclass(frozen=True)
class LoweredDigest:
    """A hash of the program's StableHLO and its jit's compiler options. It covers constants, but not source lines."""

    sha256: str


@dataclass(frozen=True)
class WorkDigest:
    """A hash of everything that decides how long the compile and the run take."""

    sha256: str


@dataclass(frozen=True)
class CacheHits:
    count: int


@dataclass(frozen=True)
class SteadyRuns:
    count: int


@dataclass(frozen=True)
class OutputsCompared:
    match: bool | None


@dataclass(frozen=True)
class OptionsTried:
    accepted: tuple[CompilerOptions, ...]
    refused: tuple[CompilerOptions, ...]


@dataclass(frozen=True)
class Replayed:
    by_stem: dict[str, ProgramSample]


Fact = (
    Environment
    | Counts
    | Memory
    | Result
    | Evidence
    | Profile
    | Outline
    | Folders
    | ModuleFiles
    | Described
    | ModeChosen
    | LoweredDigest
    | WorkDigest
    | CacheHits
    | SteadyRuns
    | OutputsCompared
    | OptionsTried
    | Replayed
)
"""Something that a worker has found out. `Figures` are merged. Of any other kind, the last one stands."""
WorkerEvent = WorkerBegan | PhaseStarted | PhaseEnded | TimingOver | FileLoaded | TaskDone | TaskFailed | Fact
Event = ServerReady | WorkerExited | WorkerEvent

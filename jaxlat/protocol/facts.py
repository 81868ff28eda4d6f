"""What a worker finds out. Of each kind, the last one that it sends stands."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from jaxlat.protocol.common import Location, ModuleFiles, Surroundings
from jaxlat.protocol.contract import Parameter
from jaxlat.protocol.jobs import CompilerOptions
from jaxlat.protocol.profile import Profile


@dataclass(frozen=True)
class Folders:
    """Whose code is where, so that the parent can find the user's frames in a dead worker's stack."""

    own: tuple[str, ...]
    foreign: tuple[str, ...]


@dataclass(frozen=True)
class Described:
    parameters: tuple[Parameter, ...]
    open: bool
    """Whether it takes others too, with `**kwargs`."""


@dataclass(frozen=True)
class BuiltFirst:
    """The user's code ran before the backend started, so its seconds include JAX's own start."""


@dataclass(frozen=True)
class ModeChosen:
    mode: str


@dataclass(frozen=True)
class Prepared:
    abstract: bool
    parameters: int | None
    argument_leaves: int
    leaves_by_argument: dict[str, int]


@dataclass(frozen=True)
class TimedImport:
    module: str
    seconds: float
    at: Location | None


@dataclass(frozen=True)
class TraceImports:
    slowest: tuple[TimedImport, ...]


@dataclass(frozen=True)
class CapturedArray:
    type: str
    bytes: int
    at: Location | None


@dataclass(frozen=True)
class JaxprCounts:
    equations: int
    constant_bytes: int = 0
    has_loop: bool = False
    largest_constant: CapturedArray | None = None


@dataclass(frozen=True)
class LoweredDigest:
    """Of the program's StableHLO and its jit's compiler options, with constants included and source lines left out."""

    sha256: str


@dataclass(frozen=True)
class WorkDigest:
    """Of all that decides how long the compile and the run take."""

    sha256: str


@dataclass(frozen=True)
class CacheHits:
    count: int


@dataclass(frozen=True)
class ExecutableCounts:
    flops: float | None
    hlo_instructions: int | None
    kernels: int | None
    collectives: dict[str, int] | None = None
    """By kind."""
    devices: int | None = None


@dataclass(frozen=True)
class ExecutableBytes:
    arguments: int
    outputs: int
    temporaries: int
    needed: int
    """At once: an output that reuses a donated argument counts once."""


@dataclass(frozen=True)
class DeviceMemory:
    """Of one accelerator."""

    usable: int | None
    whole: int | None = None


@dataclass(frozen=True)
class MeshUsed:
    axes: dict[str, int]


@dataclass(frozen=True)
class BatchFilled:
    rows: int


@dataclass(frozen=True)
class Transferred:
    bytes: int


@dataclass(frozen=True)
class LossValue:
    value: float | None
    """`None` if it is not finite."""


@dataclass(frozen=True)
class GradientValue:
    state: Literal["ok", "empty", "zero", "not-finite"]
    norm: float | None


@dataclass(frozen=True)
class SteadyRuns:
    count: int
    peak_device: int | None


@dataclass(frozen=True)
class OutputsCompared:
    match: bool | None


@dataclass(frozen=True)
class OptionsTried:
    accepted: tuple[CompilerOptions, ...]
    refused: tuple[CompilerOptions, ...]


@dataclass(frozen=True)
class Replay:
    stem: str
    compile: float | None = None
    run: float | None = None
    refusal: str | None = None


@dataclass(frozen=True)
class Replayed:
    programs: tuple[Replay, ...]


@dataclass(frozen=True)
class ScriptCompiles:
    """Of a whole script, by program's name."""

    by_program: dict[str, int]
    ended_quiet: bool = False


@dataclass(frozen=True)
class ChangeMade:
    paste: str
    """What makes the same change in the user's code."""
    at: Location | None


@dataclass(frozen=True)
class Rewritten:
    changes: dict[str, ChangeMade]
    """By rewrite."""
    refusal: str | None = None
    """Why one does not apply. The sample then ends there."""


Fact = (
    Surroundings
    | Folders
    | Described
    | BuiltFirst
    | ModeChosen
    | Prepared
    | TraceImports
    | JaxprCounts
    | LoweredDigest
    | WorkDigest
    | ModuleFiles
    | CacheHits
    | ExecutableCounts
    | ExecutableBytes
    | DeviceMemory
    | MeshUsed
    | BatchFilled
    | Transferred
    | LossValue
    | GradientValue
    | SteadyRuns
    | OutputsCompared
    | OptionsTried
    | Profile
    | Replayed
    | ScriptCompiles
    | Rewritten
)

"""What a watched script records. Times are `time.monotonic()`, which all processes of a machine share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from jaxlat.protocol.events import ModuleFiles
from jaxlat.protocol.outline import Outline
from jaxlat.protocol.profile import Profile
from jaxlat.protocol.records import Environment, Location

Stage = Literal["trace", "lower", "compile"]
Cause = Literal[
    "shape",
    "dtype",
    "weak-type",
    "static-value",
    "structure",
    "new-function",
    "placement",
    "context",
    "cache-cleared",
    "unknown",
]
Detail = Literal[
    "equal-fields",
    "optimizer",
    "cell-run-again",
    "flag",
    "text",
    "number-and-array",
    "resharded",
    "new-object",
    "made-by-library",
]
"""A more exact kind of change, which has a remedy of its own."""
NotStored = Literal[
    "host-callback", "too-quick", "too-small", "other-process", "not-opened", "no-filelock", "not-written", "unknown"
]
Aside = Literal["exit", "jaxlat"]
"""Python that is no line's: the interpreter's own way out, and the work of watching."""
Overhead = Literal["derivative", "vmap", "wrapper", "conversion", "call", "checks", "operations", "library"]
"""What dispatch is for: an eager transformation, a library's jit wrapper, jnp.array, a jitted call, the checks of a
debugging option, and the rest."""


DISABLE_JIT = "jax_disable_jit"
LONG_SECONDS = 3.0
"""Once a program's stages have lasted this long, the user is told what is known of it."""


@dataclass(frozen=True)
class Owner:
    """Whose stage it is: a program of the user's or a library's, or one operation run eagerly."""

    name: str
    """The name that JAX gives the program."""
    function: str | None = None
    place: Location | None = None
    """The line that tells it from other programs of that name."""
    call: Location | None = None
    eager: bool = False
    initialiser: str | None = None
    """The library whose initialiser of a model runs this operation."""
    library: str | None = None
    """The library that makes this call, if the function is not the user's."""
    entry: str | None = None
    """If a library lies between the user's line and this stage, this is the file of its that the line calls."""
    while_tracing: bool = False
    """Whether it is an eager operation inside a function that is being traced."""
    transformed: bool = False
    """Whether it is an eager operation under a `grad` or a `vmap`, where NumPy could not take its place."""


@dataclass(frozen=True)
class HostCallback:
    """A host callback in a program. `file` and `line` are the user's line through which it enters."""

    file: str | None = None
    line: int | None = None
    made_in: str | None = None
    """The file of a library's that makes it. It is `None` if the user's own code does."""
    through: str | None = None
    """Another library, if the user's line calls that and not the one that makes it."""
    debugs: bool = False
    """Whether it is a `jax.debug.print` or the like, which gives the program no result."""


@dataclass(frozen=True)
class Change:
    """Why a program was compiled again."""

    cause: Cause
    argument: str | None = None
    before: str | None = None
    after: str | None = None
    others: int = 0
    """How many more things differed."""
    detail: Detail | None = None
    holder: str | None = None
    """For a `new-object`, this is the class of the library's object that holds the jitted function."""
    private: tuple[str, str] | None = field(default=None, metadata={"exclude": True})
    """The two values, if they are strings. They are for the user's own terminal, and are never saved."""


@dataclass(frozen=True)
class StageStarted:
    thread: tuple[int, int]
    """The process, and the thread in it."""
    stage: Stage
    owner: Owner
    at: float


@dataclass(frozen=True)
class StageEnded:
    start: StageStarted
    wall: float
    own: float
    """The seconds without those of the stages inside it."""
    announced: bool = True
    """Whether its start was sent by itself before."""
    counted: bool = True
    """Whether it is a trace in its own right, and not a part of one that has its own event."""
    raised: bool = False
    cache: Literal["hit", "stored"] | NotStored | None = None
    cache_is_refused: bool = False
    """Whether the user has switched the persistent cache off."""
    callbacks: tuple[HostCallback, ...] = ()
    """The host callbacks that keep it out of the persistent cache, one for each owner."""
    change: Change | None = None
    shapes: str | None = None
    """A hash of the shapes of an eager operation's operands and results."""
    storable: bool = True
    """Whether a persistent cache could keep it."""


@dataclass(frozen=True)
class RecorderFault:
    exception: str
    lost: bool = False
    """Whether a stage went uncounted, and not only unexplained."""


@dataclass(frozen=True)
class EndedByError:
    """The exception that ended a stage has ended its process too."""

    stage: StageEnded


@dataclass(frozen=True)
class CannotCount:
    """This process's compiles cannot be counted, because a feature does not work on its JAX."""

    feature: str
    reason: str


@dataclass(frozen=True)
class ProbedMeanwhile:
    """A process had a JAX that the parent could not foresee, and waited for its probes."""

    seconds: float


@dataclass(frozen=True)
class ProcessBegan:
    """Python has started, and is about to run the script. It is sent once JAX has been imported."""

    main: tuple[int, int]
    """The process, and its main thread."""
    at: float


@dataclass(frozen=True)
class ProcessLeaving:
    process: int
    at: float
    peak_rss: int | None = None
    crashed: bool = False
    """Whether an exception that nothing caught has ended it."""


@dataclass(frozen=True)
class Imported:
    """An outermost import in a main thread. One that is still going on is sent again, with a later end."""

    process: int
    module: str
    start: float
    end: float
    at: Location | None


@dataclass(frozen=True)
class Doing:
    name: Literal["dispatch", "waiting", "python"]
    at: Location | None = None
    how: Overhead | None = None
    library: str | None = None
    aside: Aside | None = None
    entry: str | None = None
    """The file of a library's that the line calls."""


@dataclass(frozen=True)
class SettingCost:
    """A debugging option of JAX's is on, and the main thread has spent these further seconds on it."""

    name: str
    at: Location | None
    """The line that set it, if one did."""
    seconds: float


@dataclass(frozen=True)
class Sampled:
    """A stretch of a main thread's time, and how often it was seen doing what, outside stages and imports."""

    process: int
    start: float
    end: float
    counts: tuple[tuple[Doing, int], ...]


@dataclass(frozen=True)
class WroteFile:
    at: float


@dataclass(frozen=True)
class RewritingBegan:
    """jaxlat is rewriting a program in this thread, until its next `ProgramSaved`."""

    thread: tuple[int, int]


@dataclass(frozen=True)
class ProgramSaved:
    """A program has been captured. This is sent just before its compile starts, because that may never end."""

    thread: tuple[int, int]
    stem: str | None
    """The stem of its files in the capture's folder. A program with a `refusal` has none."""
    refusal: str | None = None
    trace: float = 0.0
    lower: float = 0.0
    """Neither this nor `trace` includes the profiler's own time."""
    overhead: float = 0.0
    """The seconds that capturing has cost this process so far."""
    runnable: bool = False
    """Whether it is sure to end, and to touch nothing else, whatever its inputs."""
    own_jit: bool = False
    """Whether the user's own `jax.jit` makes it, which can take compiler options."""
    not_imported: tuple[str, ...] = ()
    """The packages of `CaptureOrder.into` that the process has not imported so far."""
    dropped_options: tuple[str, ...] = ()
    rewritable: bool = False
    """Whether `fix` could make it again, with a rewrite."""


@dataclass(frozen=True)
class CompileSaved:
    """The profile of a compile has been saved beside its program."""


@dataclass(frozen=True)
class ProfileSoFar:
    """What is known of a program whose stages have been going on for some seconds."""

    start: StageStarted
    profile: Profile
    leaves_by_argument: dict[str, int] = field(default_factory=dict)


MainEvent = ProcessBegan | ProcessLeaving | Imported | Sampled
ScriptEvent = (
    Environment
    | StageStarted
    | StageEnded
    | EndedByError
    | RecorderFault
    | CannotCount
    | ProbedMeanwhile
    | MainEvent
    | SettingCost
    | WroteFile
    | RewritingBegan
    | ProgramSaved
    | CompileSaved
    | ProfileSoFar
    | Outline
    | ModuleFiles
)

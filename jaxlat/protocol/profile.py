"""Where a program's seconds went. Captures save it, so a field may be added, with a default, but never changed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from jaxlat.protocol.records import Kernel, Location, Span

EMISSION, LLVM, PTXAS, AUTOTUNING = "kernel emission", "LLVM", "ptxas", "autotuning"
"""The parts of a compile that are not HLO passes."""
PARTITIONER = "partitioner"
"""This name stands for all the passes that propagate shardings and split the program by them."""

FOLDING = "constant_folding"
_SLOW_RUN_SECONDS, _FEW_CALLS = 0.1, 3
Mechanism = Literal["", "leaves", "branches", "alike-branches", "unroll", "recursion", "nested-calls"]
"""How one call became many, where the calling frame does not tell.

A function is entered again under `nested-calls`, as under `recursion`, but does not name itself: it calls another
closure or object that has the same code.
"""


@dataclass(frozen=True)
class SourceFrame:
    file: str
    line: int
    function: str
    loops: tuple[int, ...] = ()
    """The first lines of the loops around it in its own function, outermost first."""
    package: str = ""
    """It is empty for the user's own code."""
    builtin: str = ""
    """A function of Python's own that the line calls, and that iterates over its argument."""


@dataclass(frozen=True)
class Step:
    """One call in the tree of those that were made while tracing."""

    parent: int
    """A place in `Profile.steps`, or -1."""
    frame: int
    """A place in `Profile.frames`."""
    rounds: int = 1
    """How often this call is made for each run of its caller."""
    how: Mechanism = ""
    via: str = ""
    """The function of JAX's that makes the rounds, if one does."""
    part: str = ""
    """In a library, this is the class whose method is called, or the top-level function that holds it."""
    argument: str = ""
    """The parameter by which the user's call gave the library that object."""
    lines: tuple[int, ...] = ()
    """For nested calls, these are the lines that make them."""
    levels: int = 1
    """For nested calls, this is how deep they go."""


@dataclass(frozen=True)
class SiteFigures:
    """What one call chain costs, in one module and direction."""

    step: int
    """The place of its innermost call in `Profile.steps`, or -1."""
    module: str = ""
    backward: bool = False
    derivatives: int = 0
    """How many differentiations are nested here."""
    equations: int = 0
    operations: int = 0
    """The equations that XLA receives, once scans are unrolled as they ask."""
    shapes: int = 1
    """How many different shapes the repeats of one operation have."""
    depths: int = 1
    """How many of those repeats wait for each other. Collecting results, as a running total does, is not counted."""
    updates: int = 0
    """The longest chain of indexed updates that passes through here."""
    pieces: int = 0
    """The most arrays that one of its equations joins or splits."""
    convolution: bool = False
    foldable: float = 0.0
    """Elements that are computed from constants alone."""
    capture: int | None = None
    """What they are computed from, as a place in `Profile.captures`."""
    trace: float = 0.0
    import_seconds: float = 0.0
    lower: float = 0.0
    kernels: float = 0.0
    folding: float = 0.0
    run: float = 0.0
    depths_from: tuple[tuple[int, int], ...] = ()
    """`depths` in each jaxpr around it that has several, by how many of the chain's steps are outside that jaxpr."""
    check: bool = False
    """Whether checkify added it."""
    autotuning: float = 0.0
    elements: int = 0
    """The size of its largest result."""


@dataclass(frozen=True)
class Capture:
    """The arrays that one variable brings into the program as constants."""

    type: str
    """The type of the largest array."""
    bytes: int
    arrays: int = 1
    name: str | None = None
    at: Location | None = None


@dataclass(frozen=True)
class Inputs:
    leaves: int = 0
    scalars: int = 0
    shapes: int = 0
    """How many different ones the leaves have."""


@dataclass(frozen=True)
class UnrollTrial:
    file: str
    line: int
    rounds: int
    ratio: float
    """The run time with this scan unrolled, over that without."""


@dataclass(frozen=True)
class OpenLoop:
    """A loop of the user's that an unfinished trace was in every time that jaxlat looked."""

    at: Location
    seconds: float
    """For how long jaxlat has seen it there."""
    rounds_seen: int
    calls_jax: bool
    busiest: Location
    """The innermost line of the user's that it was seen at most often."""
    around: int | None = None
    """The first line of a loop directly around it, whose rounds cannot be told from its own."""


@dataclass(frozen=True)
class CompileProfile:
    wall: float
    passes: dict[str, float]
    kernels: tuple[Kernel, ...] = ()
    tuned: tuple[Kernel, ...] = ()
    """The operations that took longest to autotune."""
    tuned_operations: int = 0


@dataclass(frozen=True)
class RunProfile:
    total: float
    kernels: tuple[Kernel, ...] = ()


@dataclass(frozen=True)
class Profile:
    frames: tuple[SourceFrame, ...] = ()
    steps: tuple[Step, ...] = ()
    sites: tuple[SiteFigures, ...] = ()
    inputs: Inputs = Inputs()
    captures: tuple[Capture, ...] = ()
    seconds_a_byte: float | None = None
    """What it costs to lower and compile each byte of a captured array."""
    sources: dict[str, dict[int, str]] = field(default_factory=dict)
    derivative_loops: tuple[Location, ...] = ()
    checkify: Location | None = None
    """The line that applies it."""
    timeline: tuple[Span, ...] = ()
    compile: CompileProfile | None = None
    run: RunProfile | None = None
    unrolled: UnrollTrial | None = None
    routes: tuple[tuple[int, int, int, int], ...] = ()
    """These lead from the tags in an `op_name` to a site.

    Each holds a caller and a tag, then the place in `sites` and the next caller that they give. The outermost caller is
    0.
    """
    open_loop: OpenLoop | None = None
    uncounted_loops: tuple[Location, ...] = ()
    """Tracebacks do not show the rounds of these loops, which have gone to the loops that they call."""


def execution_dominates(run: float, ready: float) -> bool:
    """Whether a few calls, of `run` seconds each, take longer than the program took to get ready."""
    return run >= _SLOW_RUN_SECONDS and _FEW_CALLS * run > ready

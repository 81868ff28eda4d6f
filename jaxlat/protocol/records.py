"""The parts of a report that a worker fills in itself.

They are dataclasses, because a worker has no Pydantic. `jaxlat.schema` builds its reports from these same classes.
Times are in seconds and sizes in bytes. What was not measured is `None`, never 0.
"""

from __future__ import annotations

import dataclasses
import os
import re
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, TypeVar

from jaxlat.host.cells import format_location
from jaxlat.host.places import shorten
from jaxlat.protocol.features import Feature, missing_among, say_unavailable

R = TypeVar("R", bound="Figures")

OMITTED_IF_EMPTY = {"exclude_if": lambda value: value in (None, {})}
"""This marks a field that only some points have. A script may go through all of a point's fields and expect numbers."""
_NOT_NEGATIVE = {"ge": 0}


@dataclass(frozen=True)
class Location:
    file: str
    line: int


class FileAndLine(TypedDict):
    file: str | None
    line: int | None


def place_of(at: Location | None) -> FileAndLine:
    """Returns a location as the two fields that reports give it."""
    return FileAndLine(file=at.file if at else None, line=at.line if at else None)


def relative_place_of(at: Location | None) -> FileAndLine:
    """Does what `place_of` does, for a watched script, which sends absolute paths."""
    return place_of(at and Location(shorten(at.file, os.getcwd()), at.line))


@dataclass(frozen=True)
class Startup:
    """What any process pays before its first real gradient, whatever the model."""

    imports: float | None = None
    backend: float | None = None
    first_gradient: float | None = None


@dataclass(frozen=True)
class Git:
    revision: str
    dirty: bool | None = None


@dataclass(frozen=True)
class Environment:
    """Where a measurement was taken. A worker knows the platform and the device once its backend has started."""

    python: str | None = None
    packages: dict[str, str] = field(default_factory=dict)
    platform: str | None = None
    device: str | None = None
    device_count: int | None = None
    runtime: dict[str, str] = field(default_factory=dict)
    os: str | None = None
    cpu: str | None = None
    cores: float | None = None
    variables: dict[str, str] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)
    load: float | None = None
    git: Git | None = None
    startup: Startup | None = None
    compile_only: str | None = field(default=None, metadata=OMITTED_IF_EMPTY)
    """Under `--compile-for`, this says what the absence of the card means for the figures."""
    unavailable: dict[str, str] = field(default_factory=dict, metadata=OMITTED_IF_EMPTY)
    """The features of jaxlat whose probes fail on this JAX, and how each fails."""
    substituted: str | None = field(default=None, metadata=OMITTED_IF_EMPTY)
    """If a built-in workload was measured on another JAX than the installed one, this says which, and why."""
    processes: int | None = field(default=None, metadata=OMITTED_IF_EMPTY)
    """How many processes JAX has, if it has several."""

    def lacks(self, *features: Feature) -> list[str]:
        """Returns a sentence for each of these features that is unavailable."""
        jax = self.packages.get("jax")
        return [say_unavailable(feature, jax) for feature in missing_among(self.unavailable, *features)]

    def facts(self) -> dict[str, str]:
        """Returns, in one flat table, all that tells this environment from another. Load and revision are left out."""
        flat: dict[str, str] = {}
        for name, value in vars(self).items():
            if value is None or name in ("load", "git", "startup", "unavailable", "substituted"):
                continue
            if isinstance(value, dict):
                flat.update(value)
            else:
                flat[name] = f"{value:g}" if isinstance(value, float) else str(value)
        return flat

    def facts_and_revision(self) -> dict[str, str]:
        return self.facts() | ({"git": self.git.revision[:12]} if self.git else {})

    def flags(self) -> dict[str, str]:
        """Returns the settings that decide what is compiled, and how. Where XLA dumps its files decides neither."""
        flags = [flag for flag in self.variables.get("XLA_FLAGS", "").split() if not flag.startswith("--xla_dump_")]
        given = {"XLA_FLAGS": " ".join(flags), "LIBTPU_INIT_ARGS": self.variables.get("LIBTPU_INIT_ARGS", "")}
        return self.config | {name: value for name, value in given.items() if value}

    def jax_before(self, *version: int) -> bool:
        numbers = tuple(map(int, re.findall(r"\d+", self.packages.get("jax", ""))))
        return bool(numbers) and numbers < version

    def differences(self, other: Environment) -> dict[str, tuple[str | None, str | None]]:
        mine, theirs = self.facts(), other.facts()
        return {k: (mine.get(k), theirs.get(k)) for k in {**mine, **theirs} if mine.get(k) != theirs.get(k)}


@dataclass(frozen=True)
class Frame:
    file: str
    line: int
    function: str
    code: str = ""


@dataclass(frozen=True)
class XlaStep:
    """What XLA was doing in a compile that had not ended, according to its log."""

    kind: Literal["pass", "folding", "emission", "llvm"]
    seconds: float
    """How long it had been doing that."""
    name: str | None = None
    """The pass, or the kernel."""
    kernels_left: int | None = None
    file: str | None = None
    line: int | None = None
    since_last_kernel: float | None = None
    """After the passes, this is how long it is since XLA began or finished any kernel."""


@dataclass(frozen=True, kw_only=True)
class Failure:
    phase: str | None = None
    message: str
    seconds: float | None = None
    """How long the phase had been going, which is a lower bound on what it needs."""
    file: str | None = None
    line: int | None = None
    traceback: list[Frame] = field(default_factory=list)
    """The user's frames, outermost first."""
    output: str | None = None
    """What Python, XLA or Slurm said of a process that died. What the user's code printed is left out."""
    usage: bool = False
    """Whether the request was at fault, and not the measurement."""
    absent: bool | None = field(default=None, metadata=OMITTED_IF_EMPTY)
    """Whether the target's file, function or parameter does not exist, as at a revision before it was added."""
    xla: XlaStep | None = field(default=None, metadata=OMITTED_IF_EMPTY)

    def raised_in(self, frames: list[Frame]) -> Failure:
        if not frames:
            return self
        return dataclasses.replace(self, traceback=frames, file=frames[-1].file, line=frames[-1].line)

    def with_traceback(self) -> str:
        frames = [f"  {format_location(f.file, f.line)} in {f.function}\n    {f.code}".rstrip() for f in self.traceback]
        first, _, rest = self.message.partition("\n")
        return "\n".join(filter(None, [first, *frames, rest]))


@dataclass(frozen=True)
class ProgramSample:
    """The times of one program of a capture, or why it could not be compiled again."""

    compile: float | None = field(default=None, metadata=_NOT_NEGATIVE)
    run: float | None = field(default=None, metadata=_NOT_NEGATIVE)
    refusal: str | None = None


@dataclass(frozen=True)
class Constant:
    type: str
    bytes: int
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Import:
    module: str
    seconds: float
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Edit:
    """The text that makes a rewrite's change in the user's code, and the line that it is about."""

    paste: str
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Kernel:
    name: str
    seconds: float
    file: str | None = None
    line: int | None = None
    instructions: int | None = None
    in_loop: bool | None = None


@dataclass(frozen=True)
class Span:
    """A stretch of a timeline."""

    name: str
    track: str
    start: float
    seconds: float = field(metadata=_NOT_NEGATIVE)
    stage: str | None = None


@dataclass(frozen=True)
class Figures:
    """A section of a point. A worker sends the fields that it has just learnt, and the parent merges them."""

    def updated(self: R, newer: R) -> R:
        """Returns these figures with every field that `newer` has filled in."""
        unset = vars(type(self)())
        known: dict[str, Any] = {name: value for name, value in vars(newer).items() if value != unset[name]}
        return dataclasses.replace(self, **known)


@dataclass(frozen=True)
class Counts(Figures):
    equations: int | None = None
    hlo_instructions: int | None = None
    kernels: int | None = None
    flops: float | None = None
    flops_is_lower_bound: bool | None = None
    parameters: int | None = None
    constant_bytes: int | None = None
    argument_leaves: int | None = None
    compiles: int | None = field(default=None, metadata=OMITTED_IF_EMPTY)
    """The programs of a whole script, loads from the persistent cache included."""
    collectives: int | None = field(default=None, metadata=OMITTED_IF_EMPTY)


@dataclass(frozen=True)
class Memory(Figures):
    peak_rss: int | None = None
    peak_device: int | None = None
    arguments: int | None = None
    outputs: int | None = None
    temporaries: int | None = None
    transfer: int | None = None
    needed: int | None = field(default=None, metadata=OMITTED_IF_EMPTY)
    """What one device holds at once: arguments, outputs, temporaries and constants. A reused donation counts once."""


@dataclass(frozen=True)
class Result(Figures):
    loss: float | None = None
    loss_is_finite: bool | None = None
    gradient_norm: float | None = None
    gradient: Literal["ok", "empty", "zero", "not-finite"] | None = None


@dataclass(frozen=True)
class Evidence(Figures):
    """What a worker noticed on the way, for findings to quote."""

    abstract: bool = False
    build_first: bool = False
    """Whether `build` ran before the backend started, so that its seconds include JAX's own start."""
    largest_constant: Constant | None = None
    trace_imports: list[Import] = field(default_factory=list)
    leaves_by_argument: dict[str, int] = field(default_factory=dict)
    compiles_by_program: dict[str, int] = field(default_factory=dict, metadata=OMITTED_IF_EMPTY)
    """A whole script's compiles, by name. Everything that runs op by op shares one name."""
    ended_quiet: bool | None = field(default=None, metadata=OMITTED_IF_EMPTY)
    """Whether `until_quiet` ended the script."""
    changes: dict[str, Edit] = field(default_factory=dict, metadata=OMITTED_IF_EMPTY)
    """The edit for each rewrite that was applied."""
    not_applicable: str | None = field(default=None, metadata=OMITTED_IF_EMPTY)
    """Why a rewrite does not apply. The sample then ends there."""
    mesh: dict[str, int] = field(default_factory=dict, metadata=OMITTED_IF_EMPTY)
    devices_used: int | None = field(default=None, metadata=OMITTED_IF_EMPTY)
    collectives: dict[str, int] = field(default_factory=dict, metadata=OMITTED_IF_EMPTY)
    filled_batch: int | None = field(default=None, metadata=OMITTED_IF_EMPTY)
    """The rows of the batch, if some were repeated so that it divides among the devices."""
    usable_memory: int | None = field(default=None, metadata=OMITTED_IF_EMPTY)
    """What JAX's allocator may take of one accelerator."""
    device_memory: int | None = field(default=None, metadata=OMITTED_IF_EMPTY)

"""What a worker is asked to do: a task, on the program that a source yields."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from jaxlat.protocol.contract import Value
from jaxlat.protocol.features import ProbeResults
from jaxlat.protocol.saved import CompileSettings

CompilerOptions = dict[str, Value]

HOST_DEVICES = "xla_force_host_platform_device_count"
"""XLA takes it as a compiler option without a word, but reads it only from XLA_FLAGS, as the backend starts."""
EFFORT_OPTIONS = (
    "optimization_level",
    "memory_fitting_level",
    "exec_time_optimization_effort",
    "memory_fitting_effort",
)
"""The compiler options of `jax.jit` whose names do not start with `xla_`."""
SKIP_CUDA_CHECK = "JAX_SKIP_CUDA_CONSTRAINTS_CHECK"


def cuda_compiler(jaxlib: str) -> tuple[str, ...]:
    """Returns the packages that compile for NVIDIA's GPUs. They need no driver, and none of CUDA's libraries."""
    return f"jax-cuda12-plugin=={jaxlib}", "nvidia-cuda-nvcc-cu12"


@dataclass(frozen=True)
class Builder:
    """A function that keeps the `build` contract."""

    location: str
    """An absolute path that ends in `.py`, or a module's name."""
    function: str = "build"
    params: dict[str, Value] = field(default_factory=dict)
    before_backend: bool = False
    """Call it before the backend starts, because it configures the backend."""
    at_default: tuple[str, ...] = ()
    """The parameters that are at their defaults. An earlier revision that lacks one is called without it."""


@dataclass(frozen=True)
class FromCapture:
    """Programs of a capture, which are compiled one after another. They have no trace and no lowering."""

    folder: str
    stems: tuple[str, ...]
    runnable: tuple[str, ...] = ()
    """The stems of the programs that may be run."""
    refusal: str | None = None
    """Why there is nothing to compile."""


@dataclass(frozen=True)
class LoweredFile:
    """A program that an earlier sample of this run has lowered, with its arguments."""

    path: str


@dataclass(frozen=True)
class ModuleText:
    """A file of StableHLO that `shrink` has written."""

    path: str
    settings: CompileSettings
    reprinted: str
    """A file for the same module in MLIR's usual form, which is easier to read."""


Source = Builder | FromCapture | LoweredFile | ModuleText


@dataclass(frozen=True)
class Describe:
    """Report a builder's parameters."""


@dataclass(frozen=True)
class Identify:
    """Lower the program and stop: enough to learn which program it is, and where it would be measured."""


@dataclass(frozen=True)
class OutputCheck:
    reference: str
    """The file of the outputs to compare with."""
    tolerance: float
    across_rewrites: bool = False
    """Whether to leave out what a rewrite may change: the residuals of `vjp` mode."""
    is_original: bool = False
    """Whether this sample is of the program as it is. The first such sample writes the reference."""


@dataclass(frozen=True, kw_only=True)
class TakeSample:
    """Take one cold sample."""

    count: bool = True
    """Whether to count equations, instructions and bytes. Those do not vary, so only a point's first sample does."""
    runs: int | None = None
    dump: str | None = None
    """A folder for the text of each stage."""
    check: OutputCheck | None = None
    identify: bool = False
    """Send a `WorkDigest`, if the program has one."""
    known_work: str | None = None
    """If the program's `WorkDigest` equals this, the sample stops after lowering."""
    save_lowered: str | None = None
    """A file for the lowered program. It is written only if a replay would compile and run just the same."""
    outline: bool = False
    """Whether to send the program's `Outline` with its counts."""
    save_module: str | None = None
    """Do what `SaveModule` does with this path, before compiling."""


@dataclass(frozen=True)
class TakeProfile(TakeSample):
    """Take a sample with the profilers on, to find where its seconds go. Their own time is left out of it."""

    scratch: str
    compile: bool = True
    into: tuple[str, ...] = ()
    """Packages to treat as the user's own code."""


@dataclass(frozen=True)
class TryOptions:
    """Find which of some compiler options this backend and version have."""

    by_platform: dict[str, tuple[CompilerOptions, ...]]


@dataclass(frozen=True)
class SaveModule:
    """Write the lowered program to `path` in MLIR's generic form, and its `CompileSettings` to `path + DETAILS`."""

    path: str


@dataclass(frozen=True)
class RunReproducer:
    """Time the compile that a `repro.py` makes. The source is its program."""

    path: str


Task = Describe | Identify | TakeSample | TakeProfile | TryOptions | SaveModule | RunReproducer


@dataclass(frozen=True)
class Trees:
    """One side of `check --against`."""

    root: str
    """The root of the user's working tree."""
    tree: str
    """Whose code the worker must import: the root, or a revision's copy of it."""


@dataclass(frozen=True)
class Limits:
    timeout: float = 600.0
    memory: int | None = None
    """The default is most of what is free when the worker starts."""
    time_left: float = math.inf
    """What is left of `--time-limit`. Shared imports count against it, and a job that it ends is `skipped`."""
    compile_timeout: float = math.inf


@dataclass(frozen=True)
class Job:
    task: Task
    source: Source
    mode: str | None = None
    device: str | None = None
    xla: CompilerOptions = field(default_factory=dict)
    execute: bool = False
    cache_dir: str | None = None
    """A private persistent cache to use; without one the compile is cold."""
    trees: Trees | None = None
    jax: str | None = None
    """The release that was installed for this job, and that it must find."""
    rewrites: tuple[str, ...] = ()
    card: str | None = None
    """The target config of a GPU to compile for. The user's code still runs on CPUs, one for each card."""
    devices: int | None = None
    data_parallel: bool = False
    probes: ProbeResults | None = None
    """The executor fills it in."""

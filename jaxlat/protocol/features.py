"""The features of jaxlat that rest on JAX's or XLA's internals. Each has a probe in `jaxlat.probes`."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Use = Literal["script", "capture", "replay", "sample", "profile", "race", "fix", "card"]
"""The kinds of work that a report can hold. A report names a missing feature only if it holds work that uses it."""


class Feature(enum.Enum):
    """The features, in the order of their probes. A feature's `key` stands in saved reports, so it never changes."""

    EQUATIONS = "counting a program's equations and constants", ("sample", "capture")
    INSTRUCTIONS = "counting a compiled program's instructions, kernels and bytes", ("sample", "replay")
    JIT_OPTIONS = "reading a jitted function's static arguments", ("sample",)
    CACHE_CONTROL = "keeping a persistent cache out of a cold compile", ("sample", "replay")
    CACHE_HITS = "telling a load from the persistent cache from a compile", ("script",)
    ERROR_MESSAGES = "adding advice to JAX's error messages", ()
    PROGRAM_IDENTITY = "telling that two programs are the same", ("sample",)
    LOWERING_ONCE = "lowering a program once for several samples", ("race",)
    STAGES = "counting and timing a script's compiles", ("script",)
    LOOP_TRACING = "timing what is traced outside any jit, such as a scan's body", ("script",)
    FUNCTIONS = "telling which function a compile is for", ("script",)
    CONTROL_FLOW = "naming a scan, while_loop, cond or switch outside any jit", ("script",)
    PMAP = "naming a function under pmap", ("script",)
    RECOMPILE_CAUSES = "saying why a function was compiled again", ("script",)
    CACHE_MISSES = "saying whether the persistent cache stores a program", ("script",)
    WALL_TIME = "dividing the time between compiles into dispatch, waiting and Python", ("script",)
    SOURCE_LINES = "taking equations and seconds to source lines", ("profile", "capture")
    CHECKIFY = "telling checkify's equations from yours", ("profile",)
    TRACEBACKS = "finding a slow program's loops while it is only watched", ("script",)
    CAPTURE = "saving the programs that a script compiles", ("capture",)
    OUTLINES = "saying how two programs differ, and so why the persistent cache missed", ("script",)
    REPLAY = "compiling a saved program again", ("replay",)
    LIVE_CALL = "explaining a function in the caller's process", ()
    PASSES = "timing XLA's passes", ("profile",)
    KERNELS = "timing the compile of each kernel", ("profile",)
    FOLDING = "timing the folding of each constant", ("profile",)
    RUN_KERNELS = "timing the run of each kernel", ("profile",)
    XLA_PROGRESS = "saying which pass or kernel an unfinished compile is in", ("script", "profile")
    OWN_COMPILE = "profiling a script's own compile, so that it need not be replayed", ("capture",)
    ROLL = "rolling loops", ("fix",)
    COMPILE_FOR = "compiling for a GPU that is not there", ("card",)
    CARD_MEMORY = "working out how much of a card's memory JAX may use", ("card",)

    def __init__(self, title: str, uses: tuple[Use, ...]) -> None:
        self.title, self.uses = title, uses

    @property
    def key(self) -> str:
        return self.name.lower().replace("_", "-")


NAMING = (Feature.FUNCTIONS, Feature.CONTROL_FLOW, Feature.PMAP)
"""If any of these is unavailable, some programs of a script may go by another name."""


def say_unavailable(feature: Feature, jax: str | None) -> str:
    return f"Unavailable on {f'JAX {jax}' if jax else 'this JAX'}: {feature.title}."


def missing_among(unavailable: Mapping[str, str], *features: Feature) -> list[Feature]:
    return [feature for feature in dict.fromkeys(features) if feature.key in unavailable]


@dataclass(frozen=True)
class Probed:
    """What the probes found out about one installation of JAX."""

    jax_file: str
    versions: dict[str, str] = field(default_factory=dict)
    """The versions of JAX, and of whatever else the probes used."""
    failed: dict[str, str] = field(default_factory=dict)
    """How each probe that failed did so, by its name."""


@dataclass(frozen=True)
class ProbeResults:
    """The parent hands this to each process that runs beside JAX."""

    folder: str
    """Where results are cached, in case the process finds another JAX than the one that was probed."""
    probed: Probed | None = None

"""Find the one pass, or the few kernels, that a compile is slow in.

A program that is only large has none. Its time is spread over a hundred passes, and over kernels that each take no
longer than their size explains.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from jaxlat.analysis.profile.attribution import KERNEL_STAGES
from jaxlat.protocol.profile import Profile
from jaxlat.protocol.records import Failure, Kernel

LEAST_SECONDS = 0.5
PASS_SHARE, _KERNEL_SHARE = 0.3, 0.1
_USUAL_SECONDS_AN_INSTRUCTION = 0.002
"""A kernel is slow for its size if it takes longer than this. XLA usually needs several times less."""
_MOST_KERNELS = 3
_FUSION = re.compile(r"(\w*fusion|wrapped_[a-z_-]+?)(?:[._]\d+|\.clone)*")


@dataclass(frozen=True)
class Timing:
    """Where one compile's time went. If it has not `finished`, these are its seconds so far."""

    seconds: float
    finished: bool = True
    parts: dict[str, float] = field(default_factory=dict)
    """The seconds of each pass, and of the steps after the passes."""
    kernels: tuple[Kernel, ...] = ()
    """The costliest comes first."""


def timing_of(profile: Profile | None, error: Failure | None) -> Timing | None:
    """Returns `None` if the program has not reached XLA."""
    compiled = profile.compile if profile else None
    if error is None or error.phase != "compile":
        return Timing(compiled.wall, True, compiled.passes, compiled.kernels) if compiled else None
    # The log names a kernel only once it is done. A long silence after the passes is one that is still being compiled.
    stuck = error.xla.since_last_kernel if error.xla else None
    return Timing(
        error.seconds or 0.0, False, compiled.passes if compiled else {}, (Kernel("", stuck),) if stuck else ()
    )


@dataclass(frozen=True)
class SlowPart:
    """A pass or a step, by its `name`, or else some `kernels`."""

    seconds: float
    name: str | None = None
    kernels: tuple[Kernel, ...] = ()

    def seconds_in(self, timing: Timing) -> float:
        """Returns what the same pass, or the same kind of kernel, takes in another compile."""
        if self.name is not None:
            return timing.parts.get(self.name, 0.0)
        return sum(kernel.seconds for kernel in self.kernels_in(timing))

    def kernels_in(self, timing: Timing) -> list[Kernel]:
        kinds, is_unnamed = {kind_of(kernel.name) for kernel in self.kernels}, not all(k.name for k in self.kernels)
        alike = [kernel for kernel in timing.kernels if is_unnamed or not kernel.name or kind_of(kernel.name) in kinds]
        return alike[: len(self.kernels)]


def kind_of(kernel: str) -> str:
    """Returns a fusion's name without its number. XLA names any other kernel after whatever JAX has called it."""
    found = _FUSION.fullmatch(kernel)
    return found[1] if found else ""


def slow_kernels(kernels: Iterable[Kernel], whole: float) -> tuple[Kernel, ...]:
    """Returns the costliest kernel that is slow for its size, with up to two more such from the same line."""
    slow = [
        kernel
        for kernel in kernels
        if kernel.seconds >= max(LEAST_SECONDS, _USUAL_SECONDS_AN_INSTRUCTION * (kernel.instructions or 0))
    ]
    if sum(kernel.seconds for kernel in slow) < _KERNEL_SHARE * whole:
        return ()
    return tuple(kernel for kernel in slow if (kernel.file, kernel.line) == (slow[0].file, slow[0].line))[
        :_MOST_KERNELS
    ]


def find(timing: Timing) -> SlowPart | None:
    least = max(LEAST_SECONDS, PASS_SHARE * timing.seconds)
    found = [
        SlowPart(seconds, name)
        for name, seconds in timing.parts.items()
        if seconds >= least and name not in KERNEL_STAGES
    ]
    if kernels := slow_kernels(timing.kernels, timing.seconds):
        found.append(SlowPart(sum(kernel.seconds for kernel in kernels), kernels=kernels))
    return max(found, key=lambda part: part.seconds, default=None)

"""Put what XLA is doing into words."""

from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_seconds, plural
from jaxlat.protocol.records import XlaStep


def doing(step: XlaStep) -> str:
    """Returns a phrase that can follow "XLA is"."""
    if step.kind == "folding":
        return f"folding constants at {format_location(step.file, step.line)}" if step.file else "folding constants"
    if step.kind == "pass":
        return f"in the HLO pass {step.name}"
    if step.kind == "emission":
        return f"emitting the kernel {step.name}" if step.name else "generating code"
    if step.name:
        return f"in LLVM (the kernel {step.name} is left)"
    return f"in LLVM ({plural(step.kernels_left, 'kernel')} left)" if step.kernels_left else "in LLVM"


def so_far(step: XlaStep) -> str:
    return f"XLA has been {doing(step)} for {format_seconds(step.seconds)}."


def at_the_end(step: XlaStep) -> str:
    return f"XLA was {doing(step)}, and had been for {format_seconds(step.seconds)}."

"""Say what a release of JAX has changed: the program that it gives XLA, or a part of XLA's own work."""

from jaxlat.analysis.profile.attribution import Attribution
from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_seconds
from jaxlat.protocol.profile import EMISSION, LLVM, PTXAS
from jaxlat.schema.report import Point

_NOTABLE = 0.05
"""A count of equations that changes by less than this share is taken for the same program."""
_MOST_OF_THE_RISE = 0.3
_NAMES = {EMISSION: "XLA's kernel emission", LLVM: "LLVM", PTXAS: "ptxas"}


def _is_the_same_module(before: Point, now: Point) -> bool:
    old, new = before.identity, now.identity
    return now.mode == "replay" or bool(old and new and old.program == new.program)


def may_be_inside_xla(before: Point, now: Point) -> bool:
    """Whether XLA is given about the same program by both releases."""
    old, new = before.counts.equations, now.counts.equations
    return _is_the_same_module(before, now) or (
        old is not None and new is not None and abs(new - old) <= _NOTABLE * old
    )


def of_lowering(before: Point, now: Point) -> str:
    old, new = before.counts.equations, now.counts.equations
    if _is_the_same_module(before, now):
        return "Both releases give XLA the very same program, so the change is inside XLA."
    if old is None or new is None:
        return "It is unknown whether JAX's lowering has changed."
    if abs(new - old) > _NOTABLE * old:
        return f"JAX's own tracing has changed: the program has {new:,} equations, in place of {old:,}."
    return f"The program has about as many equations as before ({new:,}), but JAX lowers it to another text."


def of_xla(before: Attribution, now: Attribution) -> str:
    """Names the pass or the step that has gained the most, and its costliest kernel."""
    rise = (now.point.seconds.compile or 0.0) - (before.point.seconds.compile or 0.0)
    if not before.passes or not now.passes:
        return "One of the releases does not report its passes, so it is unknown which has become slower."
    name = max(now.passes, key=lambda name: now.passes[name] - before.passes.get(name, 0.0))
    old, new = before.passes.get(name), now.passes[name]
    if new - (old or 0.0) < _MOST_OF_THE_RISE * rise:
        return "No single pass or step of XLA's accounts for much of the rise."
    earlier = "where the earlier release reports none" if old is None else f"in place of {format_seconds(old)}"
    text = f"{_NAMES.get(name, f'The HLO pass {name}')} takes {format_seconds(new)}, {earlier}."
    for kernel in now.kernels[:1] if name in _NAMES else ():
        if kernel.seconds >= _MOST_OF_THE_RISE * rise:
            where = f", from {format_location(kernel.file, kernel.line)}," if kernel.file else ""
            text += f" The kernel {kernel.name}{where} takes {format_seconds(kernel.seconds)} to compile."
    return text

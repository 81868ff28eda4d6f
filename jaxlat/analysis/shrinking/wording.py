"""The sentences of a `shrink` report."""

from jaxlat.analysis.profile import slow_part
from jaxlat.analysis.profile.attribution import KERNEL_STAGES
from jaxlat.analysis.profile.slow_part import SlowPart, Timing
from jaxlat.notation.units import format_seconds, plural
from jaxlat.schema.shrink import Measured, Outcome, ShrinkReport

STOPPED_EARLY = (
    "It was stopped before it knew what is slow. If the compile never ends, give a --timeout. "
    "shrink then looks for a small program that is stuck in the same pass or kernel."
)
NOT_FROM_TEXT = (
    "The program is not slow in the same way when XLA is given only its text. The cause may be in what cannot be "
    "posted, such as a custom kernel, or in what the text leaves out, such as donated arguments."
)
NOT_CONFIRMED = (
    "The smaller programs were slow in their trials, but not in a fresh process. The machine may be too busy."
)
SOME_WERE_CACHED = (
    "Some programs were loaded from the persistent cache, so it is unknown how slow those are. "
    "--program picks one by its name."
)
CONSTANTS_UNKNOWN = (
    "The program is not slow with made-up constants, and the search ended before it could tell whether any of the "
    "real ones are needed, or which. Give it a longer --time-limit."
)
_ENOUGH_OF_A_PROFILE = 0.5


def name_of(part: SlowPart, timing: Timing | None) -> str:
    """Names the slow part, as it is in this compile. Without a compile, no kernel's name is given."""
    if part.name is not None:
        return part.name if part.name in KERNEL_STAGES else f"the HLO pass {part.name}"
    if timing is None:
        return f"the code generator, on {plural(len(part.kernels), 'kernel')}"
    kernels = part.kernels_in(timing)
    kinds = ", ".join(filter(None, dict.fromkeys(slow_part.kind_of(kernel.name) for kernel in kernels)))
    stages = [name for name in KERNEL_STAGES if name in timing.parts]
    stage = max(stages, key=timing.parts.__getitem__, default="the code generator")
    return f"{stage}, on {plural(len(kernels), 'kernel')}{f' ({kinds})' if kinds else ''}"


def seconds_of(compiled: Measured | Timing) -> str:
    seconds = compiled.seconds if isinstance(compiled, Timing) else compiled.compile_seconds
    if seconds is None:
        return "not measured"
    return format_seconds(seconds) if compiled.finished else f"over {format_seconds(seconds)}"


def starting(original: Measured, part: SlowPart, timing: Timing) -> str:
    size = plural(original.operations or 0, "operation")
    slow = f"{format_seconds(part.seconds)} in {name_of(part, timing)}"
    return f"The original has {size}, and takes {seconds_of(original)}: {slow}."


def summary(report: ShrinkReport) -> str:
    original, shrunk = report.original, report.shrunk
    if shrunk is None or shrunk.compile_seconds is None:
        return "No cut had been found slow yet, so this is the whole program, without its names and values."
    against = ""
    if shrunk.good_compile_seconds is not None:
        against = f", against {format_seconds(shrunk.good_compile_seconds)} on JAX {report.good}"
    where = "The time" if report.good is None else "The slowdown"
    size = f"{original.operations:,} operations are down to {shrunk.operations:,}"
    if (shrunk.operations or 0) >= (original.operations or 0):
        size = f"No smaller program was found. With its calls inlined it has {shrunk.operations:,} operations"
    return f"{size}, and XLA still takes {seconds_of(shrunk)}{against}. {where} is in {report.slow_part}."


def nothing_stands_out(timing: Timing, operations: int) -> tuple[Outcome, str]:
    took = seconds_of(timing)
    if timing.finished and timing.seconds < slow_part.LEAST_SECONDS:
        return "nothing-to-report", f"There is nothing to report: XLA compiles this program in {took}."
    if not timing.finished and timing.seconds < slow_part.LEAST_SECONDS / slow_part.PASS_SHARE:
        return "not-measured", f"The compile was ended after {format_seconds(timing.seconds)}, too soon to tell why."
    if sum(timing.parts.values()) < _ENOUGH_OF_A_PROFILE * timing.seconds:
        return "not-measured", f"XLA takes {took}, but does not say in which pass or kernel, so shrink cannot keep it."
    size = plural(operations, "operation")
    if not timing.finished:
        so_far = f"No pass or kernel stood out in the first {format_seconds(timing.seconds)} of the compile."
        return "not-measured", f"{so_far} The program has {size}. A longer --timeout may show more."
    return "nothing-to-report", (
        f"There is nothing to report: no pass or kernel of XLA's stands out. The compile takes {took} because of the "
        f"program's size, {size}."
    )


def in_proportion(original: Measured, part: SlowPart) -> str:
    return (
        f"There is nothing to report. XLA spends {format_seconds(part.seconds)} in {name_of(part, None)}, but each "
        "quarter of the program takes about a quarter of that. The time is only the program's size, "
        f"{plural(original.operations or 0, 'operation')}."
    )


def no_slowdown(bad: Timing, good: Timing, release: str) -> str:
    return (
        f"There is no slowdown inside XLA to report: the same module takes {seconds_of(bad)} here, and "
        f"{seconds_of(good)} on JAX {release}. If your code starts sooner there, JAX traces or lowers it in another "
        "way. jaxlat bisect finds the release that changed that."
    )


def needs_constants(count: int) -> str:
    return (
        f"The slowness needs the values of {plural(count, 'constant')}: with made-up values it is gone. "
        "If they may be posted, add --keep-constants."
    )


def removed(count: int) -> str:
    return (
        f"Before the search, jaxlat removed {plural(count, 'operation')} that it does not know to be safe to post. "
        "It does that to callbacks, other custom calls and constants of over 20 million elements."
    )

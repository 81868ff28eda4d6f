"""The rules that need only the measured points of a sweep."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Set

from jaxlat.analysis.findings import ranked
from jaxlat.analysis.growth.stats import spread
from jaxlat.host.places import shorten
from jaxlat.notation.units import format_bytes, format_seconds
from jaxlat.schema.report import STAGES, Finding, Point

_MOST_USABLE = 0.95
"""JAX can use at most this share of a card, because CUDA's context and libraries need the rest."""
_FINDINGS = {
    "empty": Finding(
        code="empty-gradient",
        message="The gradient is empty: the first argument has no trainable numbers, so no backward pass was measured.",
        advice="Pass the weights as the first argument; in an NNX module, make them nnx.Param.",
    ),
    "zero": Finding(
        code="zero-gradient",
        message="The gradient is all zero, so XLA may have dropped the backward pass from what was measured.",
        advice="Look for a custom_vjp rule or a stop_gradient that gives the parameters nothing, or saturation.",
    ),
    "not-finite": Finding(
        code="non-finite-gradient",
        message="The gradient is not finite: it has a NaN or an infinity.",
        advice="Run the function with JAX_DEBUG_NANS=1 to find the operation that makes it.",
    ),
}
_BAD_LOSS = Finding(
    code="non-finite-loss",
    message="The loss is not finite: it is a NaN or an infinity.",
    advice=_FINDINGS["not-finite"].advice,
)
LEAST_BYTES = 100_000
_MOST_SPREAD, _LEAST_NOISE_SECONDS = 0.2, 0.1
_LEAST_BUILD_SECONDS = 1.0
_LEAST_IMPORT_SECONDS = 0.05


def check_memory(point: Point) -> Finding | None:
    memory, usable, whole = point.memory, point.evidence.usable_memory, point.evidence.device_memory
    if memory.needed is None or usable is None or point.fits():
        return None
    held = memory.needed - (memory.temporaries or 0)
    temporaries = memory.temporaries or 0
    if whole is not None and memory.needed <= _MOST_USABLE * whole:
        remedy = "allocator"
        advice = f"The card has {format_bytes(whole)}. XLA_CLIENT_MEM_FRACTION={_MOST_USABLE} lets JAX use enough"
        advice += ", with XLA_PYTHON_CLIENT_MEM_FRACTION unset: JAX refuses to have both."
    elif temporaries > held:
        remedy = "temporaries"
        advice = f"Temporaries take {format_bytes(temporaries)}. Try a smaller batch, or jax.checkpoint in a gradient."
    elif point.mode != "forward":
        remedy = point.mode
        advice = (
            f"Arguments and outputs take {format_bytes(held)}, and --mode {point.mode} donates none. To measure a step "
            "that does, have build return your own jitted step, in forward mode."
        )
    else:
        remedy = "sharding"
        advice = f"Arguments and outputs take {format_bytes(held)}. Shard them, or donate those that it replaces."
    return Finding(
        code="does-not-fit",
        message=f"The program needs {format_bytes(memory.needed)} on one device, where JAX may use "
        f"{format_bytes(usable)}.",
        advice=advice,
        remedy=remedy,
    )


def check_use(point: Point) -> Finding | None:
    used, given = point.evidence.devices_used, point.settings.devices
    if used is None or given is None or used >= given:
        return None
    return Finding(
        code="unused-devices",
        message=f"The program uses {used} of the {given} devices.",
        advice="Only a program that is sharded over jax.devices() changes with --devices.",
    )


def check_gradient(point: Point) -> Finding | None:
    """Reports a gradient that is empty, zero or not finite: the times may then not be those of a working model."""
    if point.mode != "forward" and point.counts.parameters == 0:
        return _FINDINGS["empty"]
    return _FINDINGS.get(point.result.gradient or "") or (_BAD_LOSS if point.result.loss_is_finite is False else None)


def check_constants(point: Point) -> Finding | None:
    total, largest = point.counts.constant_bytes, point.evidence.largest_constant
    if total is None or total < LEAST_BYTES or largest is None:
        return None
    return Finding(
        code="captured-constants",
        message=f"The program captures {format_bytes(total)} of arrays as constants; the largest is {largest.type}. "
        "They are copied into it while it is lowered and compiled.",
        advice="Pass them as arguments. Measure the run time too: anything that XLA precomputed moves there.",
        file=largest.file,
        line=largest.line,
    )


def check_noise(point: Point) -> Finding | None:
    noisy = [
        (max(times) - min(times), stage, times)
        for stage in (*STAGES, "run")
        if (spread(times := point.times(stage)) or 0.0) > _MOST_SPREAD
        and max(times) - min(times) > _LEAST_NOISE_SECONDS
    ]
    if not noisy:
        return None
    _, stage, times = max(noisy)
    return Finding(
        code="noisy",
        message=f"The measurement is noisy: {stage.replace('_', ' ')} took from {format_seconds(min(times))} "
        f"to {format_seconds(max(times))}.",
        advice="Stop other work on this machine, or take more --samples.",
    )


def check_build(point: Point) -> Finding | None:
    build, seconds = point.seconds.build, point.seconds
    if build is None or seconds.compile is None or build < _LEAST_BUILD_SECONDS or point.evidence.build_first:
        return None
    call = seconds.first_call or (seconds.trace or 0.0) + (seconds.lower or 0.0) + seconds.compile
    if build <= call:
        return None
    what = "the first call" if seconds.first_call else "tracing, lowering and compiling"
    advice = (
        "If it initialises weights, each operation is compiled on its own. Jit the initialiser, or build with "
        "jax.eval_shape and fill the arrays from NumPy."
    )
    if point.settings.compile_for:
        advice = (
            "Here it fills arrays on virtual CPUs, and nothing runs on them. Have build return jax.ShapeDtypeStructs, "
            "with their shardings."
        )
    return Finding(
        code="slow-build",
        message=f"Building the model takes {format_seconds(build)}, more than {what} ({format_seconds(call)}).",
        advice=advice,
        seconds=build,
        remedy="shapes" if point.settings.compile_for else "initialiser",
    )


def check_imports(point: Point) -> Finding | None:
    imports = point.evidence.trace_imports
    seconds = sum(entry.seconds for entry in imports)
    if seconds < _LEAST_IMPORT_SECONDS:
        return None
    return Finding(
        code="import-in-trace",
        message=f"{format_seconds(seconds)} of tracing is spent on imports, most of it on {imports[0].module}.",
        advice="Import it at the top of the file. A process pays for it once either way.",
        seconds=seconds,
        file=imports[0].file,
        line=imports[0].line,
    )


def check_cache(point: Point) -> Finding | None:
    if point.settings.cache != "warm" or all(sample.cache_hits != 0 for sample in point.samples):
        return None
    return Finding(
        code="cache-missed",
        message="The warm cache did not answer, so the compile time is a cold one.",
        advice="Look for a host callback such as jax.debug.print, or a program that differs from process to process.",
        seconds=point.seconds.compile,
    )


RULES: tuple[Callable[[Point], Finding | None], ...] = (
    check_memory,
    check_use,
    check_gradient,
    check_constants,
    check_noise,
    check_build,
    check_imports,
    check_cache,
)


def find(points: Iterable[Point]) -> list[Finding]:
    """Applies every rule to every point. A finding that many points share is given once, for the costliest of them."""
    shared: dict[tuple[object, ...], list[Finding]] = {}
    for point in points:
        for rule in RULES:
            if finding := rule(point):
                key = (point.target, finding.code, finding.file, finding.line, finding.remedy)
                shared.setdefault(key, []).append(finding.model_copy(update={"points": [point.id]}))
    groups = map(ranked, shared.values())
    return ranked(group[0].model_copy(update={"points": [f.points[0] for f in group]}) for group in groups)


def find_edited_files(digests: Mapping[str, Set[str]]) -> Iterator[Finding]:
    """Reports each file that was edited during the run. `digests` has every version of each path that was loaded."""
    for path in sorted(digests):
        if len(digests[path]) > 1:
            yield Finding(
                code="code-changed",
                message="This file was edited during the run, so the samples are of different programs.",
                advice="Measure again.",
                file=shorten(path, os.getcwd()),
            )

"""A build that costs more than the first call."""

from jaxlat.notation.units import format_seconds
from jaxlat.schema.report import Finding, Point

_LEAST_SECONDS = 1.0


def check(point: Point) -> Finding | None:
    build, seconds = point.seconds.build, point.seconds
    if build is None or seconds.compile is None or build < _LEAST_SECONDS or point.evidence.build_first:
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
    )

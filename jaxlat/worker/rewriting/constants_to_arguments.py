"""Pass the arrays that a function closes over as arguments, and not as parts of its program."""

from __future__ import annotations

import dataclasses

import jax

from jaxlat.host.cells import format_location
from jaxlat.jax_compat import jaxprs
from jaxlat.protocol.errors import NotApplicable
from jaxlat.protocol.records import Edit, place_of
from jaxlat.protocol.rewrites import CONSTANTS_OPTION_SINCE, CONSTANTS_VARIABLE
from jaxlat.protocol.saved import CapturedArray
from jaxlat.worker.program.program import Program, Trace, Traced, as_written, of_jaxpr

_LEAST_BYTES = 10_000


def _largest_constant(traced: Traced) -> CapturedArray:
    if jax.__version_info__ >= (0, 12):
        raise NotApplicable("this JAX passes captured arrays as arguments already")
    counts = jaxprs.count(traced.jaxpr)
    if counts.largest_constant is None or counts.constant_bytes < _LEAST_BYTES:
        raise NotApplicable("the function closes over no large array")
    return counts.largest_constant


def apply(program: Program, trace: Trace) -> tuple[Traced, Edit]:
    traced = trace(program)
    largest = _largest_constant(traced)
    if jax.__version_info__ < CONSTANTS_OPTION_SINCE or not jax.config.values.get(CONSTANTS_VARIABLE.lower()):
        raise NotApplicable("this JAX cannot do it for you, so pass the arrays yourself")
    comment = "# Before JAX is imported. From JAX 0.12 it is the default."
    paste = f'{comment}\nimport os\nos.environ["{CONSTANTS_VARIABLE}"] = "1"'
    return traced, Edit(paste, **place_of(largest.at))


def apply_in_script(program: Program, trace: Trace) -> tuple[Traced, Edit]:
    traced = as_written(program)
    largest = _largest_constant(traced)
    if not traced.jaxpr.consts:
        raise NotApplicable("only an inner jit closes over the arrays, so pass them to it yourself")
    flat = of_jaxpr(traced.jaxpr, program.leaves, traced.stage.donate_argnums, constants_as_arguments=True)
    where = f" at {format_location(largest.at.file, largest.at.line)}" if largest.at else ""
    paste = (
        f"# Pass the arrays that the function closes over as arguments.\n# The largest is the {largest.type}{where}."
    )
    return trace(dataclasses.replace(flat, rows=program.rows, execute=program.execute)), Edit(
        paste, **place_of(largest.at)
    )

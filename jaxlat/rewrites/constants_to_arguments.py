"""Pass the arrays that a function closes over as arguments, and not as parts of its program."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

from jaxlat.host.cells import spell_place
from jaxlat.protocol.facts import CapturedArray, ChangeMade
from jaxlat.rewrites import Rewrite
from jaxlat.worker.errors import NotApplicable

if TYPE_CHECKING:
    from jaxlat.worker.program.program import Program, Traced
    from jaxlat.worker.program.rewritten import Trace

_VARIABLE = "JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS"
_LEAST_BYTES = 10_000


def _largest_constant(traced: Traced) -> CapturedArray:
    import jax

    from jaxlat.worker.program import jaxprs

    if jax.__version_info__ >= (0, 12):
        raise NotApplicable("this JAX passes captured arrays as arguments already")
    counts = jaxprs.count(traced.jaxpr)
    if counts.largest_constant is None or counts.constant_bytes < _LEAST_BYTES:
        raise NotApplicable("the function closes over no large array")
    return counts.largest_constant


def _by_variable(program: Program, trace: Trace) -> tuple[Traced, ChangeMade]:
    import jax

    traced = trace(program)
    largest = _largest_constant(traced)
    if not jax.config.values.get(_VARIABLE.lower()):
        raise NotApplicable("this JAX cannot do it for you, so pass the arrays yourself")
    paste = f'# Before JAX is imported. From JAX 0.12 it is the default.\nimport os\nos.environ["{_VARIABLE}"] = "1"'
    return traced, ChangeMade(paste, largest.at)


def _by_hand(program: Program, trace: Trace) -> tuple[Traced, ChangeMade]:
    from jaxlat.worker.program import rewritten

    traced = rewritten.as_written(program)
    largest = _largest_constant(traced)
    if not traced.jaxpr.consts:
        raise NotApplicable("only an inner jit closes over the arrays, so pass them to it yourself")
    flat = rewritten.of_jaxpr(traced.jaxpr, program.leaves, traced.stage.donate_argnums, constants_as_arguments=True)
    where = f" at {spell_place(largest.at.file, largest.at.line)}" if largest.at else ""
    paste = (
        f"# Pass the arrays that the function closes over as arguments.\n# The largest is the {largest.type}{where}."
    )
    return trace(dataclasses.replace(flat, rows=program.rows, execute=program.execute)), ChangeMade(paste, largest.at)


REWRITE = Rewrite(
    "constants-to-arguments",
    "Passing the captured arrays as arguments",
    ("captured-constants", "folded-constant"),
    _by_variable,
    variables={_VARIABLE: "1"},
    in_script=_by_hand,
)

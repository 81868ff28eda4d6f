"""Pass the arrays that a function closes over as arguments, and not as parts of its program."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from jaxlat.protocol.facts import ChangeMade
from jaxlat.rewrites import Rewrite
from jaxlat.worker.errors import NotApplicable

if TYPE_CHECKING:
    from jaxlat.worker.program.program import Program, Traced
    from jaxlat.worker.program.rewritten import Trace, Tracing

_VARIABLE = "JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS"
_LEAST_BYTES = 10_000


@contextmanager
def _applying() -> Iterator[Tracing]:
    import jax

    from jaxlat.worker.program import jaxprs

    def tracing(program: Program, trace: Trace) -> tuple[Traced, ChangeMade]:
        if jax.__version_info__ >= (0, 12):
            raise NotApplicable("this JAX passes captured arrays as arguments already")
        if not jax.config.values.get(_VARIABLE.lower()):
            raise NotApplicable("this JAX cannot do it for you, so pass the arrays yourself")
        traced = trace(program)
        counts = jaxprs.count(traced.jaxpr)
        if counts.largest_constant is None or counts.constant_bytes < _LEAST_BYTES:
            raise NotApplicable("the function closes over no large array")
        paste = (
            f'# Before JAX is imported. From JAX 0.12 it is the default.\nimport os\nos.environ["{_VARIABLE}"] = "1"'
        )
        return traced, ChangeMade(paste, counts.largest_constant.at)

    yield tracing


REWRITE = Rewrite(
    "constants-to-arguments",
    "Passing the captured arrays as arguments",
    ("captured-constants", "folded-constant"),
    _applying,
    variables={_VARIABLE: "1"},
)

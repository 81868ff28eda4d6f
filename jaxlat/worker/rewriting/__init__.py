"""Apply the rewrites of `fix` while a program is traced.

Each rewrite's module has `apply(program, trace)`, where `trace` traces with the rewrites that come before it. It
returns the traced program and the edit that makes it, or raises `NotApplicable` if it finds nothing to change.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from jaxlat.protocol.records import Edit, Evidence
from jaxlat.worker.program.program import Program, Trace, Traced, as_written
from jaxlat.worker.rewriting import constants_to_arguments, roll_loops, scan_unroll, stack_layers

_IN_A_WORKER = {
    "constants-to-arguments": constants_to_arguments.apply,
    "scan-unroll": scan_unroll.apply,
    "roll-loops": roll_loops.apply,
    "stack-layers": stack_layers.apply,
}
_IN_A_SCRIPT = _IN_A_WORKER | {
    "constants-to-arguments": constants_to_arguments.apply_in_script,
    "roll-loops": roll_loops.apply_in_script,
}


def under(names: Sequence[str], tell: Callable[[Evidence], None], in_script: bool = False) -> Trace:
    """Returns a way to trace that applies these rewrites in order, and gives their edits to `tell`."""
    changes: dict[str, Edit] = {}
    rewrites = _IN_A_SCRIPT if in_script else _IN_A_WORKER

    def apply(name: str, inner: Trace, program: Program) -> Traced:
        traced, changes[name] = rewrites[name](program, inner)
        tell(Evidence(changes=dict(changes)))
        return traced

    trace: Trace = as_written
    for name in names:
        trace = functools.partial(apply, name, trace)
    return trace

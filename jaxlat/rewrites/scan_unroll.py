"""Give XLA one copy of each scan's body."""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING

from jaxlat.host.cells import spell_place
from jaxlat.host.places import shorten
from jaxlat.protocol.common import Location
from jaxlat.protocol.facts import ChangeMade
from jaxlat.rewrites import Rewrite
from jaxlat.worker.errors import NotApplicable

if TYPE_CHECKING:
    from jaxlat.worker.program.program import Program, Traced
    from jaxlat.worker.program.rewritten import Trace


def _tracing(program: Program, trace: Trace) -> tuple[Traced, ChangeMade]:
    from jaxlat.worker import compat
    from jaxlat.worker.compat.provenance import unrolling
    from jaxlat.worker.program import jaxprs

    traced = trace(program)
    copies: dict[Location, int] = {}
    for closed in jaxprs.innermost_first(traced.jaxpr):
        for equation in compat.open_jaxpr(closed).eqns:
            if unrolling(equation) > 1 and (line := jaxprs.users_line(equation)):
                at = Location(shorten(line.file), line.line)
                copies[at] = copies.get(at, 0) + unrolling(equation)
                equation.params["unroll"] = 1
    if not copies:
        raise NotApplicable("no scan of yours is unrolled")
    ranked = sorted(copies, key=lambda at: -copies[at])
    return traced, ChangeMade(
        "\n".join(f"unroll=1  # for the scan at {spell_place(at.file, at.line)}" for at in ranked), ranked[0]
    )


REWRITE = Rewrite("scan-unroll", "Not unrolling the scan", ("scan-unroll",), lambda: nullcontext(_tracing))

"""Give XLA one copy of each scan's body."""

from __future__ import annotations

from typing import Any

from jaxlat.host.cells import format_location
from jaxlat.host.places import shorten
from jaxlat.jax_compat import binding, internals, jaxprs
from jaxlat.jax_compat.provenance import unrolling
from jaxlat.protocol.errors import NotApplicable
from jaxlat.protocol.records import Edit, Location, place_of
from jaxlat.worker.program.program import Program, Trace, Traced


def apply(program: Program, trace: Trace) -> tuple[Traced, Edit]:
    traced = trace(program)
    copies: dict[Location, int] = {}
    changed: dict[int, Any] = {}

    def in_value(value: Any) -> Any:
        if type(value) in (tuple, list) and any(id(item) in changed for item in value):
            return type(value)(map(in_value, value))
        return changed.get(id(value), value)

    def new_params(equation: Any) -> dict[str, Any]:
        params = {name: new for name, old in equation.params.items() if (new := in_value(old)) is not old}
        if unrolling(equation) > 1 and (line := jaxprs.users_line(equation)):
            at = Location(shorten(line.file), line.line)
            copies[at] = copies.get(at, 0) + unrolling(equation)
            params["unroll"] = 1
        return params

    # JAX shares an inner jaxpr among the programs that use it, so those are replaced by copies.
    *inner, outermost = jaxprs.innermost_first(traced.jaxpr)
    for closed in inner:
        equations = internals.open_jaxpr(closed).eqns
        if any(updates := list(map(new_params, equations))):
            renewed = [old.replace(params=old.params | new) for old, new in zip(equations, updates, strict=True)]
            changed[id(closed)] = binding.replaced(closed, eqns=renewed)
    for equation in internals.open_jaxpr(outermost).eqns:
        equation.params.update(new_params(equation))
    if not copies:
        raise NotApplicable("no scan of yours is unrolled")
    ranked = sorted(copies, key=lambda at: -copies[at])
    return traced, Edit(
        "\n".join(f"unroll=1  # for the scan at {format_location(at.file, at.line)}" for at in ranked),
        **place_of(ranked[0]),
    )

"""Notice custom derivatives that would mean something else once their function has been traced to its end.

JAX runs a rule's Python only when it differentiates. Under a plain `grad` that is at the call; after `roll` has traced
the whole function, a variable that the rule closes over may have moved on, or be a tracer that no longer exists.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from jaxlat.worker import compat
from jaxlat.worker.compat import binding
from jaxlat.worker.rewriting.fingerprints import Fingerprints, Walk


class Rules:
    def __init__(self, prints: Fingerprints) -> None:
        self._prints = prints
        self._seen: list[tuple[Any, Hashable, Walk]] = []
        self._entered: dict[int, Any] = {}

    def notice(self, equation: Any) -> None:
        """Call it as the equation is made."""
        for rule in binding.rules_of(equation):
            walk = Walk(self._prints)
            self._seen.append((rule, walk.visit(rule), walk))
        for inner in compat.inner_jaxprs(equation):
            if id(inner) not in self._entered:
                self._entered[id(inner)] = inner
                for nested in compat.open_jaxpr(inner).eqns:
                    self.notice(nested)

    def objection(self, closed: Any) -> str | None:
        if any(walk.tracers for *_, walk in self._seen) or (self._seen and _closes_over_traced_values(closed)):
            return "a function with a custom derivative closes over a traced value"
        if any(self._prints.of(rule) != self._prints.number(then) for rule, then, _ in self._seen):
            return "a custom derivative reads a variable that changes after its call"
        return None


def _closes_over_traced_values(closed: Any) -> bool:
    jaxpr = compat.open_jaxpr(closed)
    fixed = {
        id(atom) for atom, value in zip(jaxpr.constvars, closed.consts, strict=True) if binding.is_host_array(value)
    }
    return any(
        id(atom) not in fixed and not binding.is_literal(atom)
        for equation in jaxpr.eqns
        if any(binding.rules_of(equation))
        for atom in equation.invars[: equation.params.get("num_consts", 0)]
    )

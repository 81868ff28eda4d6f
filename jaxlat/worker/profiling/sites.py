"""Where equations come from: the chain of calls, the module, and the direction."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from jaxlat.jax_compat import internals, primitives, provenance
from jaxlat.protocol.profile import Mechanism
from jaxlat.worker.profiling.call_tree import CallTree
from jaxlat.worker.profiling.steps import CodeLine, Label, Node, Steps

NNX_MARK = "@"
"""Starts a scope that holds a module's whole path, where Linen's hold one step each."""
_NAME = re.compile(r"[\w.]+")
_JAX_SCOPES = ("checkpoint", "rematted_computation")
_MANY_BRANCHES = 3


class Site(NamedTuple):
    """A place in the whole program."""

    node: Node
    module: str = ""
    backward: bool = False
    derivatives: int = 0
    """How many differentiations are nested here."""
    check: bool = False


class Origin(NamedTuple):
    """Where an equation was first traced. JAX shares jaxprs, so it may serve other callers than that one."""

    site: Site
    home: int
    """The depth in the site's chain at which its jaxpr began."""
    fan: Label | None = None
    """How the equation itself multiplies the jaxprs that it holds."""


class Caller(NamedTuple):
    """An equation that holds jaxprs, in its role as their caller."""

    traced_at: Node
    site: Site


class Sites:
    def __init__(self, tree: CallTree, steps: Steps) -> None:
        self._tree, self._steps = tree, steps
        self.top = Caller(steps.root, Site(steps.root))
        self._scopes: dict[Any, tuple[str, bool, int]] = {}
        self._origins: dict[Any, Origin] = {}
        self._placed: dict[tuple[Origin, Caller], Site] = {}

    def origin(self, equation: Any) -> Origin:
        position = self._tree.position_of(equation.source_info.traceback)
        key = position, equation.source_info.name_stack, _fan(equation)
        if key not in self._origins:
            check = bool(position.function and position.function.checks)
            home = self._steps.of(position.function.home if position.function else None)
            self._origins[key] = Origin(Site(self._steps.of(position), *self._scope(key[1]), check), home.depth, key[2])
        return self._origins[key]

    def place(self, origin: Origin, caller: Caller) -> Site:
        if caller is self.top:
            return origin.site
        if (origin, caller) not in self._placed:
            own, outer = origin.site, caller.site
            chain = own.node.below(origin.home)[1]
            if not all(step.in_jax for step in chain):
                # If it was traced for this very caller, the whole chain is true, through any jaxpr that was copied in.
                ancestor, whole = own.node.below(caller.traced_at.depth)
                if ancestor is caller.traced_at and whole:
                    chain = whole[whole[0].in_jax :]
            node = outer.node
            for step in chain:
                node = node.child(step.label)
            module = _join(outer.module, own.module)
            derivatives = max(own.derivatives, outer.derivatives)
            self._placed[origin, caller] = Site(
                node, module, own.backward or outer.backward, derivatives, own.check or outer.check
            )
        return self._placed[origin, caller]

    def inside(self, origin: Origin, caller: Caller) -> Caller:
        site = self.place(origin, caller)
        if origin.fan:
            site = site._replace(node=site.node.child(origin.fan))
        return Caller(origin.site.node.outside_jax(), site)

    def _scope(self, stack: Any) -> tuple[str, bool, int]:
        if stack not in self._scopes:
            module = ""
            scopes, transforms = internals.scopes_and_transforms(stack)
            for scope in scopes:
                if scope.startswith(NNX_MARK) or (_NAME.fullmatch(scope) and scope not in _JAX_SCOPES):
                    module = _join(module, scope)
            self._scopes[stack] = module, "transpose" in transforms, transforms.count("jvp")
        return self._scopes[stack]


def _join(outer: str, inner: str) -> str:
    return inner if inner.startswith(NNX_MARK) else "/".join(filter(None, (outer, inner)))


def _fan(equation: Any) -> Label | None:
    name = equation.primitive.name
    if (copies := provenance.unrolling(equation)) > 1:
        return Label(CodeLine("jax", 0, name, "jax"), copies, "unroll")
    if name == primitives.COND and len(branches := equation.params["branches"]) >= _MANY_BRANCHES:
        forms = {tuple(inner.primitive.name for inner in internals.open_jaxpr(branch).eqns) for branch in branches}
        how: Mechanism = "alike-branches" if 4 * len(forms) <= len(branches) or len(forms) == 1 else "branches"
        return Label(CodeLine("jax", 0, "switch", "jax"), len(branches), how)
    return None

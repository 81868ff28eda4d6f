"""A program's equations by site: how many XLA receives, and how their repeats relate."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jaxlat.worker import compat
from jaxlat.worker.profiling.sites import Caller, Origin, Site, Sites
from jaxlat.worker.program import jaxprs

_TAG = re.compile(r"site(\d+)_")
_UPDATES = ("scatter", "dynamic_update_slice")
_JOINS = ("concatenate", "stack", "split", "unstack")
_GATHERING = (*_UPDATES, "add", "sub", "max", "min", "concatenate", "convert_element_type")
"""A chain of these only collects the results of rounds, which may still be independent."""
_NEW_KEYS = ("random_split", "random_fold_in")
"""Rounds that only hand a random key on do not wait for each other: all the keys could be made first."""


class Repeats(NamedTuple):
    """Of the operation that is most so: among its repeats in one jaxpr, how many different…"""

    shapes: int = 1
    """…shapes it gives."""
    depths: int = 1
    """…distances it has from the inputs. Repeats that wait for each other all differ."""
    updates: int = 0
    """The longest chain of indexed updates that passes through it."""

    def most(self, other: Repeats) -> Repeats:
        return self if self == other else Repeats(*map(max, self, other))


@dataclass
class Tally:
    equations: int = 0
    operations: int = 0
    """With a copy of a scan's body for each round that it unrolls."""
    repeats: Repeats = field(default_factory=Repeats)
    pieces: int = 0
    convolution: bool = False


@dataclass
class _Group(Tally):
    """The equations of one jaxpr that share an origin."""

    inner: Counter[int] = field(default_factory=Counter)
    """Uses of other jaxprs, by their ids."""


class Equations:
    def __init__(self, root: Any, sites: Sites) -> None:
        self.sites = sites
        self.by_site: dict[Site, Tally] = defaultdict(Tally)
        self.origins: dict[int, tuple[Any, Origin]] = {}
        self.order = jaxprs.innermost_first(root)[::-1]
        """Each jaxpr comes after all that use it."""
        self._tags: list[Origin] = []
        self._resolved: dict[str, Site | None] = {}
        uses: dict[int, dict[Caller, Tally]] = defaultdict(lambda: defaultdict(Tally))
        uses[id(root)][sites.top] = Tally(1, 1)
        for closed in self.order:
            groups = self._groups(compat.open_jaxpr(closed))
            for caller, use in uses.pop(id(closed)).items():
                for origin, group in groups.items():
                    tally = self.by_site[sites.place(origin, caller)]
                    _add(tally, use, group.equations, group.equations, group.repeats)
                    tally.convolution |= group.convolution
                    tally.pieces = max(tally.pieces, group.pieces)
                    copies = origin.fan.rounds if origin.fan and origin.fan.how == "unroll" else 1
                    for child, count in group.inner.items():
                        _add(uses[child][sites.inside(origin, caller)], use, count, count * copies, group.repeats)
        self.by_site = dict(self.by_site)

    def _groups(self, jaxpr: Any) -> dict[Origin, _Group]:
        groups: dict[Origin, _Group] = defaultdict(_Group)
        depth: dict[int, int] = {}
        chained: dict[int, int] = {}
        seen: dict[Any, tuple[set[Any], set[int], set[Origin]]] = defaultdict(lambda: (set(), set(), set()))
        for equation in jaxpr.eqns:
            origin, name = self.sites.origin(equation), equation.primitive.name
            self.origins[id(equation)] = equation, origin
            group = groups[origin]
            group.equations += 1
            group.convolution |= name == "conv_general_dilated"
            group.pieces = max(group.pieces, len(equation.invars) + len(equation.outvars) if name in _JOINS else 0)
            group.inner.update(map(id, compat.inner_jaxprs(equation)))
            level = 1 + max((depth.get(id(variable), 0) for variable in equation.invars), default=0)
            level = 0 if name in _NEW_KEYS else level
            depth.update(dict.fromkeys(map(id, equation.outvars), level))
            # Modules differ from block to block of one loop, so repeats are compared without them.
            shapes, depths, origins = seen[origin.site.node, origin.site.backward, name]
            shapes.add(tuple(getattr(variable.aval, "shape", ()) for variable in equation.outvars[:1]))
            depths.add(0 if name.startswith(_GATHERING) else level)
            origins.add(origin)
            if name.startswith(_UPDATES) and not origin.site.backward:
                length = chained[id(equation.outvars[0])] = chained.get(id(equation.invars[0]), 0) + 1
                group.repeats = group.repeats.most(Repeats(updates=length))
        for shapes, depths, origins in seen.values():
            for origin in origins:
                groups[origin].repeats = groups[origin].repeats.most(Repeats(len(shapes), len(depths)))
        return groups

    def tag(self) -> None:
        """Replace each equation's name stack by a tag of its origin, which XLA carries into every `op_name`.

        XLA joins the names of nested calls, so this tells apart the uses of a shared function, which its
        own stack frames do not.
        """
        numbers: dict[Origin, int] = {}
        for equation, origin in self.origins.values():
            if not compat.rename_equation(equation, f"site{numbers.setdefault(origin, len(numbers))}_"):
                return
        self._tags = list(numbers)

    def sites_of(self, op_name: str) -> list[Site]:
        """XLA joins the names of merged instructions with semicolons. The later ones have lost their callers' tags."""
        if op_name not in self._resolved:
            named = filter(None, map(self._follow, op_name.split(";")))
            self._resolved[op_name] = next((site for site in named if site.node.depth or site.module), None)
        return [site] if (site := self._resolved[op_name]) else []

    def _follow(self, name: str) -> Site | None:
        site, caller = None, self.sites.top
        for number in _TAG.findall(name):
            origin = self._tags[int(number)]
            site, caller = self.sites.place(origin, caller), self.sites.inside(origin, caller)
        return site


def _add(tally: Tally, use: Tally, equations: int, operations: int, repeats: Repeats) -> None:
    tally.equations += use.equations * equations
    tally.operations += use.operations * operations
    tally.repeats = tally.repeats.most(use.repeats).most(repeats)

"""Find the places at which one piece of work becomes many, and what each would save if it were done once."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from jaxlat.analysis.profile import call_sites
from jaxlat.analysis.profile.attribution import Attribution, Link, PricedSite
from jaxlat.jax_compat import frame_names
from jaxlat.protocol.profile import SourceFrame, Step
from jaxlat.protocol.records import Location

Kind = Literal["loop", "builtin", "leaves", "branches", "unroll", "recursion", "library", "inside", "calls"]
_LEAST_ROUNDS, _MANY_PIECES = 3, 16


class Key(NamedTuple):
    kind: Kind
    file: str
    line: int


@dataclass
class Multiplier:
    kind: Kind
    file: str
    line: int
    """The user's nearest to it, or a library's where there is none."""
    sites: dict[PricedSite, int] = field(default_factory=dict)
    """How many times it repeats each site."""
    holders: dict[PricedSite, tuple[SourceFrame | None, Link]] = field(default_factory=dict)
    """For each site, the frame that makes the rounds, and the call that it repeats."""
    call_sites: set[Location] = field(default_factory=set)
    levels: int = 1
    """Where call sites multiply, these two give their lines, and how many sets of them are nested."""

    @property
    def rounds(self) -> int:
        """How many times it repeats its median operation."""
        left = sum(site.operations for site in self.sites) / 2
        for site, rounds in sorted(self.sites.items(), key=lambda item: item[1]):
            left -= site.operations
            if left <= 0 and site.operations:
                return rounds
        return 1

    @property
    def holder(self) -> tuple[SourceFrame | None, Link]:
        return self.holders[max(self.holders, key=lambda site: site.operations)]

    @property
    def maker(self) -> SourceFrame | None:
        """The innermost frame outside JAX that leads to the rounds. It may be the user's, or a library's."""
        heaviest = max(self.holders, key=lambda site: site.operations)
        before = heaviest.path[: heaviest.path.index(self.holders[heaviest][1])]
        return next((link.frame for link in reversed(before) if link.frame.package != "jax"), None)

    def saving(self, sites: Iterable[PricedSite], price: Callable[[PricedSite], float]) -> float:
        """Returns the seconds that these of its sites would save if each were traced and compiled once."""
        return sum(price(site) * (1 - 1 / self.sites[site]) for site in sites)

    def add(self, site: PricedSite, rounds: int, caller: SourceFrame | None, link: Link) -> None:
        if rounds >= self.sites.get(site, 0):
            self.sites[site], self.holders[site] = rounds, (caller, link)


class _Finder:
    def __init__(self, shares: Attribution) -> None:
        self._own_rounds: dict[tuple[str, int], int] = defaultdict(int)
        """The rounds of each loop, counted from the calls that are in no inner loop."""
        self._iterated: set[SourceFrame] = set()
        for path in shares.paths:
            if len(path) < 2 or (caller := path[-2].frame).package:
                continue
            link = path[-1]
            if caller.loops:
                loop = caller.file, caller.loops[-1]
                self._own_rounds[loop] = max(self._own_rounds[loop], link.step.rounds)
            if link.frame.package == "jax" and link.frame.function in frame_names.ITERATING:
                self._iterated.add(caller)

    def along(self, path: tuple[Link, ...]) -> Iterator[tuple[Key, int, SourceFrame | None, Link]]:
        """Yields each multiplier on a chain of calls, with its rounds."""
        users: SourceFrame | None = None
        library = caller = users
        for link in path:
            step, near = link.step, users or library
            if step.rounds >= _LEAST_ROUNDS and (near or step.how):
                if step.how or caller is None or caller.package:
                    kind: Kind = "inside" if caller is None or caller.package == "jax" else "library"
                    if step.how and not (step.how == "recursion" and link.frame.package):
                        kind = _kind_of(step)
                    at = near or link.frame
                    yield Key(kind, at.file, at.line), step.rounds, caller, link
                else:
                    yield from ((key, rounds, caller, link) for key, rounds in self._in_users(caller, step.rounds))
            caller = link.frame
            if not caller.package:
                users = caller
            elif caller.package != "jax":
                library = caller

    def _in_users(self, caller: SourceFrame, rounds: int) -> Iterator[tuple[Key, int]]:
        """Divide a line's rounds among the loops around it, the outermost first."""
        if not caller.loops or (caller.builtin and caller in self._iterated):
            yield Key("builtin", caller.file, caller.line), rounds
        done = 1
        for first in caller.loops:
            until = min(self._own_rounds[caller.file, first] or rounds, rounds)
            if until >= _LEAST_ROUNDS * done:
                yield Key("loop", caller.file, first), until // done
            done = max(until, done)


def _kind_of(step: Step) -> Kind:
    match step.how:
        case "alike-branches":
            return "branches"
        case "nested-calls":
            return "calls" if len(step.lines) > 1 else "recursion"
        case how:
            return how or "inside"


def find(shares: Attribution) -> list[Multiplier]:
    finder = _Finder(shares)
    found: dict[Key, Multiplier] = {}
    along: dict[int, list[tuple[Key, int, SourceFrame | None, Link]]] = {}
    for site in shares.sites:
        if site.step not in along:
            along[site.step] = list(finder.along(site.path))
        for key, rounds, caller, link in along[site.step]:
            multiplier = found.get(key) or found.setdefault(key, Multiplier(*key))
            multiplier.add(site, rounds, caller, link)
            if key.kind == "calls":
                multiplier.call_sites.update(Location(key.file, line) for line in link.step.lines)
                multiplier.levels = link.step.levels
    for site, levels in call_sites.levels_by_site(shares.sites):
        if (copies := math.prod(len(level.lines) for level in levels)) >= _LEAST_ROUNDS:
            widest = max(levels, key=lambda level: len(level.lines))
            key = Key("calls", widest.caller.file, min(widest.lines))
            multiplier = found.get(key) or found.setdefault(key, Multiplier(*key))
            multiplier.add(site, copies, widest.caller, widest.callee)
            multiplier.call_sites.update(Location(level.caller.file, n) for level in levels for n in level.lines)
            multiplier.levels = max(multiplier.levels, len(levels))
    every = [multiplier for multiplier in found.values() if any(site.operations for site in multiplier.sites)]
    _add_joins(every, [site for site in shares.sites if site.pieces >= _MANY_PIECES and site.frames])
    return every


def _add_joins(every: list[Multiplier], joins: list[PricedSite]) -> None:
    """Adds to each loop the equation that stacks its results, because that one's cost grows with the rounds too."""
    for multiplier in every if joins else ():
        if (rounds := multiplier.rounds) >= _MANY_PIECES:
            frames = (f for site in multiplier.sites for f in site.frames if multiplier.line in (f.line, *f.loops))
            functions = {(frame.file, frame.function) for frame in frames}
            for site in joins:
                if (site.frames[-1].file, site.frames[-1].function) in functions:
                    multiplier.sites.setdefault(site, rounds)

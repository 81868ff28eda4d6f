"""Find the lines of one function that each call another for the same work.

Each such line puts a copy of that work into the program. If the function that is called has several such lines itself,
the copies multiply. Calls count as the same only if they reach the same line with results of the same size, because
only those could be the rounds of one loop.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from jaxlat.analysis.profile.attribution import Link, PricedSite
from jaxlat.protocol.profile import SourceFrame


class Level(NamedTuple):
    """One function on a site's chain of calls, with its lines that lead to copies of that site."""

    caller: SourceFrame
    callee: Link
    lines: set[int]


class _Call(NamedTuple):
    """A line of the user's that calls a function which is not JAX's, perhaps through JAX."""

    place: int
    """The calling line's place in the chain."""
    callee: Link
    between: Hashable
    """This identifies one invocation of the caller, and the function that it calls."""


def levels_by_site(sites: Sequence[PricedSite]) -> Iterator[tuple[PricedSite, list[Level]]]:
    """Yields each site that has copies, with the levels that make them, outermost first."""
    paths = {site.step: site.path for site in sites}
    calls = {step: list(_calls_along(path)) for step, path in paths.items()}
    callers: dict[Hashable, set[int]] = defaultdict(set)
    for step, along in calls.items():
        for call in along:
            callers[call.between].add(paths[step][call.place].frame.line)
    copies: dict[Hashable, set[int]] = defaultdict(set)
    levels: dict[PricedSite, list[Level]] = defaultdict(list)
    for site in sites:
        for call in calls[site.step]:
            if len(callers[call.between]) > 1:
                rest = tuple(link.step.frame for link in site.path[call.place + 1 :])
                caller = site.path[call.place].frame
                lines = copies[call.between, rest, site.module, site.backward, site.elements]
                lines.add(caller.line)
                levels[site].append(Level(caller, call.callee, lines))
    for site, found in levels.items():
        if several := [level for level in found if len(level.lines) > 1]:
            yield site, several


def _calls_along(path: tuple[Link, ...]) -> Iterator[_Call]:
    calling: int | None = None
    for place, link in enumerate(path):
        if link.frame.package == "jax":
            continue
        if calling is not None and link.step.how not in ("recursion", "nested-calls"):
            caller = path[calling]
            between = caller.step.parent, caller.frame.file, caller.frame.function, link.frame.file, link.frame.function
            yield _Call(calling, link, between)
        calling = None if link.frame.package else place

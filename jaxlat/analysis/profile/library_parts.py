"""Name the parts of a library that a cost is in, and the arguments of the user's call that select them."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from jaxlat.analysis.profile.attribution import Link, PricedSite

_ROLES = {
    "root finder": r"root_?find",
    "linear solver": r"^lineax/|linear_solve",
    "adjoint": r"adjoint",
    "step-size controller": r"step_?size",
    "initialiser": r"initiali[sz]ers",
    "optimizer": r"optimi[sz]ers?\b|^optax/(?!losses|_src/loss)",
    "solver": r"solver",
}
"""A part's role is told from the words in its file's name."""


@dataclass
class LibraryPart:
    package: str
    name: str
    role: str
    argument: str
    """The argument of the user's call that selects this part, if one does."""
    seconds: float = 0.0
    """This leaves out the parts that it only calls, and that the user's call selects too."""
    helpers: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """The seconds of the parts that it brings with it, by their roles."""

    @property
    def title(self) -> str:
        which = f"{self.argument}={self.name}" if self.argument else f"{self.package}'s {self.name}"
        return f"the {self.role} ({which})" if self.role else which


def _role(link: Link) -> str:
    if link.frame.package in ("", "jax"):
        return ""
    return next((role for role, words in _ROLES.items() if re.search(words, link.frame.file)), "")


def is_optimizer(site: PricedSite) -> bool:
    """Whether a site is an optimizer's own work, and not the user's loss that the optimizer calls again."""
    return any(_role(link) == "optimizer" for link in _since_users(site))


def _since_users(site: PricedSite) -> tuple[Link, ...]:
    last = max((n for n, link in enumerate(site.path) if not link.frame.package), default=-1)
    return site.path[last + 1 :]


def parts(sites: Iterable[PricedSite], price: Callable[[PricedSite], float]) -> list[LibraryPart]:
    """Shares the sites' seconds among the parts of libraries, and returns the costliest first.

    A site counts for the innermost part that an argument selects. If there is none, it counts for the outermost part
    with a role, or else the innermost layer, or else the outermost part of all.
    """
    found: dict[tuple[str, str], LibraryPart] = {}
    role_of = functools.cache(_role)
    for site in sites:
        links = [link for link in _since_users(site) if link.step.part]
        selected = [link for link in links if link.step.argument]
        layers = [link for link in links if link.step.part[0].isupper() and link.frame.function in ("call", "__call__")]
        named = [x for x in links if role_of(x)] or layers[-1:] or [x for x in links if x.step.part[0].isalpha()]
        if not (link := selected[-1] if selected else next(iter(named), None)):
            continue
        new = LibraryPart(link.frame.package, link.step.part, role_of(link), link.step.argument)
        part = found.setdefault((new.package, new.name), new)
        part.seconds += price(site)
        inner = (role_of(later) for later in links[links.index(link) :])
        if helper := next((role for role in inner if role not in ("", part.role)), None):
            part.helpers[helper] += price(site)
    return sorted(found.values(), key=lambda part: -part.seconds)

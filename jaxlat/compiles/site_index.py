"""From XLA's name for an instruction to a site of a profile. It needs nothing of the process that traced."""

from __future__ import annotations

import re

from jaxlat.protocol.profile import Profile
from jaxlat.protocol.records import Location

TAG = re.compile(r"site(\d+)_")


class SiteIndex:
    """A site is a place in `Profile.sites`."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._routes = {(caller, tag): (site, inner) for caller, tag, site, inner in profile.routes}
        self._first_use = {tag: (site, inner) for _, tag, site, inner in reversed(profile.routes)}
        self._resolved: dict[str, int | None] = {}

    def sites_of(self, op_name: str) -> list[int]:
        """Returns the site of an instruction.

        XLA joins merged names with semicolons, and only the first keeps all its tags.
        """
        if op_name not in self._resolved:
            self._resolved[op_name] = next((s for s in map(self._follow, op_name.split(";")) if s is not None), None)
        return [] if (site := self._resolved[op_name]) is None else [site]

    def _follow(self, name: str) -> int | None:
        site, caller = None, 0
        for tag in map(int, TAG.findall(name)):
            site, caller = self._routes.get((caller, tag)) or self._first_use.get(tag) or (site, caller)
        figures = None if site is None else self._profile.sites[site]
        return site if figures and (figures.step >= 0 or figures.module) else None

    def operations(self, site: int) -> int:
        return self._profile.sites[site].operations

    def line(self, site: int) -> Location | None:
        """Returns the innermost line of the user's, or else of a library's."""
        number, library = self._profile.sites[site].step, None
        while number >= 0:
            step = self._profile.steps[number]
            frame, number = self._profile.frames[step.frame], step.parent
            if not frame.package:
                return Location(frame.file, frame.line)
            if frame.package != "jax":
                library = library or Location(frame.file, frame.line)
        return library

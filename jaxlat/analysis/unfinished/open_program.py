"""A program that is in one of its stages, and the findings that can be made of it already."""

import dataclasses
from collections import Counter
from dataclasses import dataclass, field

from jaxlat.analysis.findings import profiles, ranked
from jaxlat.analysis.findings.profiles.case import Case
from jaxlat.analysis.profile.attribution import Attribution
from jaxlat.analysis.unfinished.xla_progress import XlaProgress
from jaxlat.compiles.pricing import seconds_by_site, with_seconds
from jaxlat.compiles.site_index import SiteIndex
from jaxlat.protocol.profile import CompileProfile, Profile
from jaxlat.protocol.records import Counts, Environment, Evidence, Failure, Location, XlaStep, place_of
from jaxlat.protocol.script_events import Stage
from jaxlat.schema.report import Finding, Point, Seconds

_NEARLY_ALL = 0.99
_NEED_THE_END = ("hot-spot", "library-part", "dominant-pass", "dominant-kernel")
"""These findings compare one cost with the whole, which is not known yet."""


@dataclass(frozen=True)
class OpenProgram:
    name: str
    stage: Stage
    seconds: float
    """How long it has been in that stage."""
    earlier: dict[str, float] = field(default_factory=dict)
    """The seconds of the stages that it has finished."""
    call: Location | None = None
    profile: Profile | None = None
    leaves_by_argument: dict[str, int] = field(default_factory=dict)
    xla: XlaProgress | None = None
    environment: Environment = field(default_factory=Environment)

    @property
    def total_seconds(self) -> float:
        return self.seconds + sum(self.earlier.values())

    def xla_step(self) -> XlaStep | None:
        if self.xla is None or (step := self.xla.step(self.seconds)) is None:
            return None
        if step.kind != "folding" or self.profile is None:
            return step
        index = SiteIndex(self.profile)
        line = next(map(index.line, index.sites_of(self.xla.being_folded)), None)
        return dataclasses.replace(step, **place_of(line or _only_line_to_fold(self.profile)))

    def whole_profile(self) -> Profile:
        """Returns the profile, with what XLA's log has said of the compile so far."""
        profile = self.profile or Profile()
        if self.xla is None or not (parts := self.xla.seconds_by_part(self.seconds)):
            return profile
        folding = seconds_by_site(SiteIndex(profile), self.xla.seconds_folding(self.seconds).items())
        return dataclasses.replace(with_seconds(profile, folding=folding), compile=CompileProfile(self.seconds, parts))

    def findings(self) -> list[Finding]:
        """Returns the causes that are costly already. Their seconds are those spent so far."""
        if self.profile is None:
            return []
        point = Point(
            id=self.name,
            target=self.name,
            mode="forward",
            status="interrupted",
            error=Failure(phase=self.stage, message="It has not ended.", seconds=self.seconds),
            seconds=Seconds(**self.earlier),
            counts=Counts(argument_leaves=self.profile.inputs.leaves),
            evidence=Evidence(leaves_by_argument=self.leaves_by_argument),
        )
        found = profiles.find(Case(point, self.environment, Attribution(point, self.whole_profile())))
        costly = (finding for finding in found if finding.seconds and finding.code not in _NEED_THE_END)
        return ranked(finding.model_copy(update={"points": []}) for finding in costly)


def _only_line_to_fold(profile: Profile) -> Location | None:
    """Returns the line that has nearly all the work on constants, if one has. XLA's own instructions have no name."""
    index, elements = SiteIndex(profile), Counter[Location | None]()
    for number, site in enumerate(profile.sites):
        if site.foldable:
            elements[index.line(number)] += round(site.foldable)
    return next((line for line, count in elements.most_common(1) if count > _NEARLY_ALL * elements.total()), None)

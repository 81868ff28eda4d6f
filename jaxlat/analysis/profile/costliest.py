"""Follow the seconds: from the costliest stage, down the calls, to the line where most of it is spent."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from jaxlat.analysis.profile.attribution import Attribution, PricedSite
from jaxlat.protocol.profile import SourceFrame

STAGE_NAMES = {"trace": "tracing", "lower": "lowering", "compile": "the compile"}


@dataclass(frozen=True)
class Spot:
    stage: str
    frame: SourceFrame
    sites: list[PricedSite]
    seconds: float
    share: float

    @property
    def callers(self) -> list[SourceFrame]:
        """Every line of the user's that calls it."""
        found = {site.frames[-2] for site in self.sites if len(site.frames) > 1} - {self.frame}
        return sorted(found, key=lambda frame: (frame.file, frame.line))


def find(shares: Attribution, sites: Iterable[PricedSite]) -> Spot | None:
    """Returns the user's line that costs the most, with all that it calls in libraries.

    With none, a library's function.
    """
    stages = shares.point.ready_stages()
    stage = max(stages, key=stages.__getitem__)
    groups: dict[tuple[str, int | str], list[PricedSite]] = defaultdict(list)
    for site in sites:
        if site.frames:
            groups[site.frames[-1].file, site.frames[-1].line].append(site)
        elif entry := next((link.frame for link in site.path if link.frame.package != "jax"), None):
            groups[entry.file, entry.function].append(site)
    seconds = {key: sum(shares.in_stage(site, stage) for site in group) for key, group in groups.items()}
    if not any(seconds.values()):
        return None
    key = max(seconds, key=seconds.__getitem__)
    heaviest = max(groups[key], key=lambda site: shares.in_stage(site, stage))
    frame = heaviest.frames[-1] if heaviest.frames else next(x.frame for x in heaviest.path if x.frame.package != "jax")
    whole = max(stages[stage], sum(seconds.values()))
    return Spot(stage, frame, groups[key], seconds[key], seconds[key] / whole)

"""What every rule is given, and what counts as worth a finding."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from jaxlat.analysis.profile.attribution import Attribution, PricedSite
from jaxlat.host.cells import format_location
from jaxlat.protocol import profile
from jaxlat.protocol.profile import SourceFrame
from jaxlat.protocol.records import Environment
from jaxlat.protocol.rewrites import REWRITES
from jaxlat.schema.report import Point

LEAST_SECONDS, LEAST_SHARE = 0.25, 0.2
QUICK_SECONDS = 1.0
"""A program that is ready sooner needs a named cause to get a finding."""
COSTLY_SECONDS = 3.0
"""What a remedy must save if it is much work for few rounds, or changes the user's numerical method."""
_MOST_NAMED = 6


def execution_dominates(point: Point) -> bool:
    return profile.execution_dominates(point.seconds.run or 0.0, point.ready_seconds())


@dataclass
class Case:
    point: Point
    environment: Environment
    shares: Attribution
    mention_fix: bool = True
    explained: set[PricedSite] = field(default_factory=set)
    """Rules run in order, and each adds the sites whose cost it accounts for: one cause gets one finding."""

    @property
    def sites(self) -> list[PricedSite]:
        """The sites that no rule has explained yet."""
        return [site for site in self.shares.sites if site not in self.explained]

    def matters(self, seconds: float) -> bool:
        return seconds >= max(LEAST_SECONDS, LEAST_SHARE * self.point.ready_seconds())

    def with_fix(self, code: str, advice: str) -> str:
        """Adds to a finding's advice that `jaxlat fix` has a rewrite for it, if it has one."""
        has_rewrite = any(code in rewrite.codes for rewrite in REWRITES.values())
        return f"{advice} jaxlat fix tries it, and measures the result." if has_rewrite and self.mention_fix else advice

    def count(self, sites: Iterable[PricedSite]) -> str:
        unit = "equations" if self.shares.operations == self.shares.equations else "operations that XLA receives"
        return f"{sum(site.operations for site in sites):,} of {self.shares.operations:,} {unit}"


def heaviest_line(
    sites: Iterable[PricedSite], weight: Callable[[PricedSite], float]
) -> tuple[str, int] | tuple[None, None]:
    totals: dict[tuple[str, int], float] = defaultdict(float)
    for site in sites:
        if site.shown:
            totals[site.shown.file, site.shown.line] += weight(site)
    return max(totals, key=totals.__getitem__) if totals else (None, None)


def name_lines(frames: Iterable[SourceFrame], home: str | None) -> str:
    """Returns a text such as `lines 3, 9 and other.py:4`, for a finding in the file `home`."""
    places = sorted({(frame.file != home, frame.file, frame.line) for frame in frames})
    names = [format_location(file, line) if away else str(line) for away, file, line in places]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} more"]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    if not places or places[0][0]:
        return listed
    return f"lines {listed}" if len(names) > 1 else f"line {listed}"

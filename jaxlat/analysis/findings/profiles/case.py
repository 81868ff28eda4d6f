"""What every rule is given, and what counts as worth a finding."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from jaxlat.analysis.profile.attribution import Attribution, PricedSite
from jaxlat.protocol import profile
from jaxlat.protocol.records import Environment
from jaxlat.protocol.rewrites import REWRITES
from jaxlat.schema.report import Point
from jaxlat.schema.script_run import CapturedProgram

LEAST_SECONDS, LEAST_SHARE = 0.25, 0.2
QUICK_SECONDS = 1.0
"""A program that is ready sooner needs a named cause to get a finding."""
COSTLY_SECONDS = 3.0
"""What a remedy must save if it is much work for few rounds, or changes the user's numerical method."""


def execution_dominates(point: Point) -> bool:
    return profile.execution_dominates(point.seconds.run or 0.0, point.ready_seconds())


@dataclass
class Case:
    point: Point
    environment: Environment
    shares: Attribution
    in_script: CapturedProgram | None = None
    offers_fix: bool = False
    """Whether `jaxlat fix` can be given this target, and could rewrite this program."""
    explained: set[PricedSite] = field(default_factory=set)
    """Rules run in order, and each adds the sites whose cost it accounts for: one cause gets one finding."""

    @property
    def sites(self) -> list[PricedSite]:
        """The sites that no rule has explained yet."""
        return [site for site in self.shares.sites if site not in self.explained]

    @property
    def jitted_by(self) -> str | None:
        """The library that jits this program, if the user does not. Its arguments are then not the user's to choose."""
        if self.in_script is None or not self.in_script.is_made_by_a_library or not self.shares.sites:
            return None
        heaviest = max(self.shares.sites, key=lambda site: site.operations)
        # Equinox's jit is around the functions of several other libraries.
        outermost = (link.frame.package for link in heaviest.path if link.frame.package not in ("jax", "equinox"))
        return next(outermost, None) or None

    def matters(self, seconds: float) -> bool:
        return seconds >= max(LEAST_SECONDS, LEAST_SHARE * self.point.ready_seconds())

    def with_fix(self, code: str, advice: str) -> str:
        """Adds to a finding's advice that `jaxlat fix` has a rewrite for it, if it has one."""
        has_rewrite = any(code in rewrite.codes for rewrite in REWRITES.values())
        will_try = has_rewrite and self.offers_fix and self.point.status == "ok"
        return f"{advice} jaxlat fix tries it, and measures the result." if will_try else advice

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

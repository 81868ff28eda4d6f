"""Where a script's wall time went."""

from typing import Literal, get_args

from jaxlat.protocol.records import Import
from jaxlat.protocol.script_events import Aside, Overhead
from jaxlat.schema.base import Model

PartName = Literal["imports", "trace", "lower", "compile", "dispatch", "waiting", "python", "unknown"]
PARTS: tuple[PartName, ...] = get_args(PartName)


class WallPart(Model):
    name: PartName
    seconds: float


class BusyLine(Model):
    """What the main thread did for one line of the user's, over the whole run. It is estimated from samples."""

    name: Literal["dispatch", "waiting", "python"]
    seconds: float
    file: str | None = None
    line: int | None = None
    how: Overhead | None = None
    """What most of the dispatch was for."""
    library: str | None = None
    aside: Aside | None = None
    entry: str | None = None
    """The file of a library's that the line calls."""


class CacheOutlook(Model):
    """What a warm persistent cache would change. Loading takes time too, so the savings are upper bounds."""

    saves_seconds: float
    quick_seconds: float
    """The part of the saving that needs `jax_persistent_cache_min_compile_time_secs=0`."""
    unstorable_seconds: float
    """The time of the compiles that JAX never stores."""
    remaining_seconds: float
    """The start-up that would be left."""
    state: Literal["off", "on", "refused"] = "off"
    """The cache is refused if the user has switched it off with `jax_enable_compilation_cache`."""


class WallTime(Model):
    breakdown: list[WallPart] = []
    """The parts of the main thread's time. They add up to the wall time."""
    imports: list[Import] = []
    """The costliest, without the stages inside them."""
    busy_lines: list[BusyLine] = []
    startup_seconds: float | None = None
    """The time from the launch until the last compile had ended."""
    cache_outlook: CacheOutlook | None = None

    def part(self, *names: PartName) -> float:
        return sum(part.seconds for part in self.breakdown if part.name in names)

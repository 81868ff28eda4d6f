"""What every rule about a script is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jaxlat.host.libraries import library
from jaxlat.protocol.script_events import DISABLE_JIT, SettingCost
from jaxlat.schema.wall_time import BusyLine, CacheOutlook
from jaxlat.schema.watch import WatchedProgram

LEAST_SECONDS = 0.25
_LEAST_SHARE = 0.1


@dataclass(frozen=True)
class ScriptCase:
    programs: Sequence[WatchedProgram]
    lines: Sequence[BusyLine] = ()
    wall_seconds: float = 0.0
    outlook: CacheOutlook | None = None
    settings: Mapping[str, SettingCost] = field(default_factory=dict)

    @property
    def jit_is_disabled(self) -> bool:
        """If it is, what runs op by op may well be jitted already."""
        return DISABLE_JIT in self.settings and self.settings[DISABLE_JIT].seconds >= LEAST_SECONDS

    def dispatch(self) -> dict[tuple[str | None, int | None], BusyLine]:
        """Returns the lines whose dispatch time stands out from the samples' noise, by file and line."""
        least = max(LEAST_SECONDS, _LEAST_SHARE * self.wall_seconds)
        lines = (line for line in self.lines if line.name == "dispatch" and line.how != "checks")
        return {(line.file, line.line): line for line in lines if line.file and line.seconds >= least}

    def remade_by_libraries(self) -> set[tuple[str | None, int | None]]:
        """The lines under which a library makes its functions anew, and which a jit would cure.

        One jit there also cures the line's eager operations.
        """
        programs = (program for program in self.programs if library(program.library).jittable)
        repeats = (again for program in programs for again in (*program.recompiles, *program.reloads))
        return {(again.file, again.line) for again in repeats if again.cause == "new-function" and not again.holder}

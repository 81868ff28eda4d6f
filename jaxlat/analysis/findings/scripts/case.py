"""What every rule about a script is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from jaxlat.schema.wall_time import BusyLine
from jaxlat.schema.watch import WatchedProgram

_LEAST_SECONDS, _LEAST_SHARE = 0.25, 0.1


@dataclass(frozen=True)
class ScriptCase:
    programs: Sequence[WatchedProgram]
    lines: Sequence[BusyLine] = ()
    wall_seconds: float = 0.0

    def dispatch(self) -> dict[tuple[str | None, int | None], BusyLine]:
        """Returns the lines whose dispatch time stands out from the samples' noise, by file and line."""
        least = max(_LEAST_SECONDS, _LEAST_SHARE * self.wall_seconds)
        return {(x.file, x.line): x for x in self.lines if x.name == "dispatch" and x.file and x.seconds >= least}

    def remade_by_libraries(self) -> set[tuple[str | None, int | None]]:
        """The lines under which a library makes its functions anew.

        One jit there also cures the line's eager operations.
        """
        repeats = (again for p in self.programs if p.remade_by_library for again in (*p.recompiles, *p.reloads))
        return {(again.file, again.line) for again in repeats if again.cause == "new-function"}

"""The outline of a script's whole run."""

from collections.abc import Iterable, Sequence

from jaxlat.analysis.findings.scripts.repeats import cause_text
from jaxlat.host.redaction import public
from jaxlat.protocol.outline import Cost, Outline
from jaxlat.protocol.records import Location
from jaxlat.schema.watch import Recompile, WatchedProgram

_MOST_COSTS = 200


def of_run(parts: Sequence[Outline], programs: Iterable[WatchedProgram]) -> Outline:
    """`parts` are what the script's processes have sent. Each process sends the statements of its own files."""
    statements = dict.fromkeys(statement for part in parts for statement in part.statements)
    outlines = tuple(program for part in parts for program in part.programs)
    return Outline(outlines, tuple(statements), tuple(map(_cost, programs))[:_MOST_COSTS])


def _place(placed: WatchedProgram | Recompile) -> Location | None:
    return Location(public(placed.file), placed.line) if placed.file and placed.line else None


def _cost(program: WatchedProgram) -> Cost:
    again = max((*program.recompiles, *program.reloads), key=lambda repeat: repeat.seconds, default=None)
    repeat = (public(cause_text(again)), _place(again)) if again else (None, None)
    count = program.compiles + program.cache_hits
    return Cost(public(program.name), _place(program), program.eager, count, program.seconds, *repeat)

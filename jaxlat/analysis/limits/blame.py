"""Give a broken budget the program and the line that account for the most of its figure."""

from collections import Counter

from jaxlat.analysis.differences.sources import Source
from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_seconds, plural
from jaxlat.protocol.outline import Outline, ProgramOutline
from jaxlat.protocol.records import Location, place_of
from jaxlat.schema.report import Budget

_OF_COUNTS = ("compiles", "programs")
_OF_SIZE = ("trace", "lower", "compile", "first_call", "startup", "seconds", "equations", "hlo_instructions", "kernels")


def with_line(budget: Budget, outline: Outline | None) -> Budget:
    if budget.passed or budget.value is None or outline is None:
        return budget
    named = [cost for cost in outline.costs if budget.program in (None, cost.name)]
    if budget.metric in _OF_COUNTS and named:
        cost = max(named, key=lambda one: one.compiles)
        at, why = cost.repeat_at or cost.at, f" ({cost.repeat})" if cost.repeat else ""
        what = f"compiles {cost.name} {plural(cost.compiles, 'time')}{why}, in {format_seconds(cost.seconds)}"
    elif budget.metric in _OF_SIZE and (program := _costliest(outline)):
        at, operations = _heaviest_line(program, Source(outline.statements))
        what = f"leads to {operations:,} of the {program.operations:,} operations of {program.name}"
    else:
        return budget
    if at is None:
        return budget
    message = f"{budget.message} {format_location(at.file, at.line)} {what}."
    return budget.model_copy(update={"message": message, **place_of(at)})


def _costliest(outline: Outline) -> ProgramOutline | None:
    return max(outline.programs, key=lambda program: (program.seconds, program.operations), default=None)


def _heaviest_line(program: ProgramOutline, source: Source) -> tuple[Location | None, int]:
    """Returns the innermost loop that holds most of the operations or, if none does, the line that has the most."""
    loops: Counter[Location] = Counter()
    lines: Counter[Location] = Counter()
    for chain in (chain for chain in program.chains if chain.places):
        lines[program.places[chain.places[-1]]] += chain.operations
        steps = [index for place in chain.places if (index := source.at(program.places[place])) is not None]
        around = (source.statements[index] for step in steps for index in (*source.around(step), step))
        for loop in dict.fromkeys(Location(one.file, one.line) for one in around if one.kind == "loop"):
            loops[loop] += chain.operations
    holding = [(loop, count) for loop, count in loops.items() if count > program.operations / 2]
    return holding[-1] if holding else next(iter(lines.most_common(1)), (None, 0))

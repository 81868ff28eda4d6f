"""Pair the programs of two runs, and give each difference its share of the time that was added."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from jaxlat.analysis.differences import programs
from jaxlat.analysis.differences.programs import Change
from jaxlat.analysis.differences.sources import Edit, Matching
from jaxlat.host.cells import format_location
from jaxlat.notation.units import plural
from jaxlat.protocol.outline import Cost, Outline, ProgramOutline, unpack
from jaxlat.protocol.records import place_of
from jaxlat.schema.compare import ProgramDifference
from jaxlat.schema.report import Point

_BEYOND_NOISE = 0.5
"""A smaller rise than this share may be noise, so a difference gets no more of it than its size accounts for."""
_MOST_OF_A_PROGRAM, _MANY_OPERATIONS = 20, 5


def ranked(differences: Iterable[ProgramDifference]) -> list[ProgramDifference]:
    return sorted(differences, key=lambda difference: -(difference.seconds or 0.0))


def of_points(base: Point, new: Point) -> list[ProgramDifference]:
    seconds = None if base.mode == "script" else (base.ready_seconds(), new.ready_seconds())
    return [found.model_copy(update={"point": new.id}) for found in of_runs(base.outline, new.outline, seconds)]


def of_runs(base: str | None, new: str | None, seconds: tuple[float, float] | None = None) -> list[ProgramDifference]:
    """Takes two packed outlines. A builder's has no costs, so its two `seconds` are given."""
    before, now = unpack(base), unpack(new)
    if before is None or now is None:
        return []
    try:
        return ranked(_Runs(before, now).differences(seconds))
    except (IndexError, TypeError):  # A report may have been damaged in any way.
        return []


def _by_function(outline: Outline) -> dict[str, list[ProgramOutline]]:
    found = defaultdict(list)
    for program in outline.programs:
        found[program.function or program.name].append(program)
    return found


class _Runs:
    def __init__(self, before: Outline, now: Outline) -> None:
        self._before, self._now = before, now
        self._matching = Matching(before.statements, now.statements)

    def differences(self, seconds: tuple[float, float] | None) -> Iterator[ProgramDifference]:
        said: set[str] = set()
        for old, new in self._pairs():
            changes = programs.changes(old, new, self._matching) if old else [self._new_program(new)]
            # A setting is the same for all programs, so it is said once.
            changes = [change for change in changes if change.kind != "setting" or change.message not in said]
            said.update(change.message for change in changes)
            times = seconds or (_cost_of_one(self._before, old), _cost_of_one(self._now, new))
            if seconds is None and not _could_cost_time(old, new, changes):
                times = (0.0, 0.0)
            yield from _priced(new, changes[:_MOST_OF_A_PROGRAM], *times)
        yield from self._more_compiles()

    def _pairs(self) -> Iterator[tuple[ProgramOutline | None, ProgramOutline]]:
        """Pairs each function's first programs. A function that was renamed is known by the line that calls it."""
        before, now = _by_function(self._before), _by_function(self._now)
        left = [found[0] for name, found in before.items() if name not in now]
        calls = {self._matching.new_of_old.get(self._matching.old.at(old.call) or 0): old for old in left if old.call}
        only = left[0] if len(left) == len(now.keys() - before.keys()) == 1 else None
        for name, found in now.items():
            old = before[name][0] if name in before else calls.get(self._matching.new.at(found[0].call), only)
            yield old, found[0]

    def _new_program(self, new: ProgramOutline) -> Change:
        message = f"this line calls a new program, of {plural(new.operations, 'operation')}"
        return Change("size", message, new.call, weight=new.operations)

    def _more_compiles(self) -> Iterator[ProgramDifference]:
        before: dict[object, list[Cost]] = defaultdict(list)
        for cost in self._before.costs:
            line = self._matching.old.at(cost.at)
            before[self._matching.new_of_old.get(line, -1) if cost.eager and line is not None else cost.name].append(
                cost
            )
        now: dict[object, list[Cost]] = defaultdict(list)
        for cost in self._now.costs:
            now[self._matching.new.at(cost.at) if cost.eager else cost.name].append(cost)
        for key, costs in now.items():
            chief = max(costs, key=lambda cost: cost.seconds)
            earlier, count = (sum(cost.compiles for cost in side) for side in (before.get(key, []), costs))
            if count >= (earlier + _MANY_OPERATIONS if chief.eager else max(earlier, 1) + 1):
                each = sum(cost.seconds for cost in costs) / count
                yield self._repeated(chief, earlier, count, each * (count - (earlier if chief.eager else earlier or 1)))

    def _repeated(self, cost: Cost, before: int, now: int, seconds: float) -> ProgramDifference:
        at = cost.repeat_at or cost.at
        where = "this line"
        source, edit = self._matching.new, None
        if (index := source.at(at)) is not None and at is not None:
            defined = [] if (definition := source.at(cost.at)) is None else [definition]
            edit = self._matching.nearest_edit([index, *defined], Edit.SUBSTANTIAL)
            if edit not in (None, index):
                where = format_location(at.file, at.line)
        if cost.eager:
            message = f"{where} runs op by op, and compiles {now:,} small programs, in place of {before:,}"
        else:
            why = f" ({cost.repeat})" if cost.repeat else ""
            message = f"the call at {where} compiles it {now:,} times, in place of {before:,}{why}"
        if edit is not None:
            at, message = self._matching.place(edit), message if edit == index else f"after this edit, {message}"
        return ProgramDifference(program=cost.name, message=message, seconds=seconds, **place_of(at))


def _cost_of_one(outline: Outline, program: ProgramOutline | None) -> float:
    """Returns the mean seconds of tracing, lowering and compiling this program's function once."""
    costs = [cost for cost in outline.costs if program is not None and cost.name == program.name and not cost.eager]
    return sum(cost.seconds for cost in costs) / max(sum(cost.compiles for cost in costs), 1)


def _could_cost_time(old: ProgramOutline | None, new: ProgramOutline, changes: Sequence[Change]) -> bool:
    """A script's program is timed only once. Without one of these reasons for it, a rise in that time is noise."""
    has_lost_its_hit = old is not None and old.cache == "hit" and new.cache != "hit"
    return has_lost_its_hit or any(change.weight > 0 or change.kind == "setting" for change in changes)


def _priced(
    program: ProgramOutline, changes: Sequence[Change], before: float, now: float
) -> Iterator[ProgramDifference]:
    """Shares a rise in time among the changes that add work. A clear rise may go to a lone change, too."""
    added = sum(change.weight for change in changes if change.weight > 0)
    rise, is_clear = max(now - before, 0.0), now > (1 + _BEYOND_NOISE) * before
    if not is_clear:
        rise = min(rise, now * added / max(program.operations, 1))
    for change in changes:
        share = max(change.weight, 0.0) / added if added else float(len(changes) == 1 and is_clear)
        seconds = rise * share or None
        yield ProgramDifference(program=program.name, message=change.message, seconds=seconds, **place_of(change.at))

"""Match the statements of two versions of the source, and trace a change in a program back to the edit behind it."""

import bisect
import enum
import heapq
import itertools
import os
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from jaxlat.protocol.outline import Statement
from jaxlat.protocol.records import Location

_FARTHEST = 12
"""An edit is looked for up to this many assignments and calls away from the line that has changed."""
_THROUGH_A_HEADER = 4
"""A loop or a branch around a statement counts as this many, because it seldom decides what that statement makes."""


class Edit(enum.IntEnum):
    NONE = 0
    NAMES = 1
    VALUES = 2
    """Floats or strings have changed, and perhaps names."""
    SUBSTANTIAL = 3


class Source:
    """One version of the user's statements. Each is known by its index."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.statements = statements
        self._starts: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._assigning: dict[int, list[int]] = defaultdict(list)
        self._reading: dict[int, list[int]] = defaultdict(list)
        for index, statement in enumerate(statements):
            self._starts[statement.file].append((statement.line, index))
            for name in statement.sets if statement.kind != "inert" else ():
                self._assigning[name].append(index)
            for name in statement.reads if statement.kind != "inert" else ():
                self._reading[name].append(index)
        for starts in self._starts.values():
            starts.sort()

    def at(self, place: Location | None) -> int | None:
        """Returns the statement that holds this line."""
        starts = self._starts.get(place.file, []) if place else []
        position = bisect.bisect_right(starts, (place.line, len(self.statements))) if place else 0
        return starts[position - 1][1] if position else None

    def assignments_to(self, name: int) -> list[int]:
        return self._assigning.get(name, [])

    def around(self, index: int) -> list[int]:
        """Returns the loops and branches around a statement, and the function that holds them, outermost first."""
        statement = self.statements[index]
        found = [outer for line in statement.around if (outer := self.at(Location(statement.file, line))) is not None]
        definitions = [place for place, outer in enumerate(found) if self.statements[outer].kind == "definition"]
        return found[definitions[-1] if definitions else 0 :]

    def reached_from(self, starts: Iterable[int]) -> Iterator[int]:
        """Yields the statements on which these depend, the nearest first. They begin with these themselves."""
        pending = [(0, turn, index) for turn, index in enumerate(starts)]
        turns, done, followed = itertools.count(len(pending)), set[int](), set[Hashable]()
        while pending and pending[0][0] <= _FARTHEST:
            distance, _, index = heapq.heappop(pending)
            if index not in done:
                done.add(index)
                yield index
                for other in self._inputs(index, followed):
                    heapq.heappush(pending, (distance + 1, next(turns), other))
                for outer in self.around(index) if self.statements[index].kind != "definition" else ():
                    if self.statements[outer].kind != "definition":
                        heapq.heappush(pending, (distance + _THROUGH_A_HEADER, next(turns), outer))

    def _inputs(self, index: int, followed: set[Hashable]) -> Iterator[int]:
        """Yields the statements that set what this one reads. Each name is `followed` only once from each scope."""
        statement = self.statements[index]
        for name in statement.reads:
            if (name, statement.file, statement.scope) not in followed:
                followed.add((name, statement.file, statement.scope))
                assigning = [other for other in self._assigning.get(name, []) if self._reaches(other, name, statement)]
                yield from [other for other in assigning if self._is_local(other, statement)] or assigning
        for name in statement.known_as:
            if name not in followed:
                followed.add(name)
                yield from self._reading.get(name, ())

    def _reaches(self, index: int, name: int, reader: Statement) -> bool:
        """Whether the reader can see the variable that this statement sets, by Python's rules of scope."""
        setter = self.statements[index]
        if name not in setter.local:
            return True
        function = setter if setter.kind == "definition" else self.statements[self.around(index)[0]]
        return setter.file == reader.file and function.line in reader.around

    def _is_local(self, index: int, reader: Statement) -> bool:
        """Whether this statement is in the reader's own function, or is that function's header."""
        setter = self.statements[index]
        is_header = setter.kind == "definition" and setter.line in reader.around
        return setter.file == reader.file and (is_header or (setter.scope == reader.scope and bool(reader.scope)))


def _name(statement: Statement) -> str:
    """Two machines may have the same file in different folders."""
    return os.path.basename(statement.file)


_KEYS: tuple[Callable[[Statement], Hashable], ...] = (
    lambda one: (_name(one), one.scope, one.text),
    lambda one: (_name(one), one.scope, one.form, one.sets),
    lambda one: (_name(one), one.scope, one.kind, one.sets) if one.sets else id(one),
    lambda one: (_name(one), one.scope, one.form),
    lambda one: one.text,
    lambda one: one.form,
    lambda one: (_name(one), one.scope, one.kind),
)
"""Statements are matched by each of these in turn, and in their order where several have the same key."""


class Matching:
    def __init__(self, old: Sequence[Statement], new: Sequence[Statement]) -> None:
        self.old, self.new = Source(old), Source(new)
        self.old_of_new: dict[int, int] = {}
        self.new_of_old: dict[int, int] = {}
        for key in _KEYS:
            waiting: dict[Hashable, deque[int]] = defaultdict(deque)
            for index, statement in enumerate(old):
                if index not in self.new_of_old:
                    waiting[key(statement)].append(index)
            for index, statement in enumerate(new):
                if index not in self.old_of_new and waiting.get(key(statement)):
                    self.old_of_new[index] = waiting[key(statement)].popleft()
                    self.new_of_old[self.old_of_new[index]] = index
        self._nearest: dict[tuple[tuple[int, ...], Edit], int | None] = {}
        self._strongest = max(map(self.edit, range(len(new))), default=Edit.NONE)

    @property
    def has_edits(self) -> bool:
        return self._strongest > Edit.NONE or len(self.new_of_old) < len(self.old.statements)

    def edit(self, index: int) -> Edit:
        """Says how much a statement of the new side has changed."""
        now = self.new.statements[index]
        before = self.old.statements[self.old_of_new[index]] if index in self.old_of_new else None
        if before is None or before.form != now.form or self._has_moved_into_a_loop(index):
            return Edit.SUBSTANTIAL
        if before.literals != now.literals:
            return Edit.VALUES
        return Edit.NONE if before.text == now.text else Edit.NAMES

    def _has_moved_into_a_loop(self, index: int) -> bool:
        """Only a loop that was there before counts. Where the loop is new, it is the edit, and its body is not."""
        old = self.old_of_new[index]
        if len(self.new.statements[index].around) <= len(self.old.statements[old].around):
            return False
        loops = (outer for outer in self.new.around(index) if self.new.statements[outer].kind == "loop")
        return any(loop in self.old_of_new and self.old_of_new[loop] not in self.old.around(old) for loop in loops)

    def nearest_edit(self, starts: Iterable[int], least: Edit) -> int | None:
        """Returns the nearest statement that these depend on, and that has changed at least so much."""
        key = tuple(starts), least
        if key not in self._nearest:
            reached = self.new.reached_from(key[0]) if least <= self._strongest else ()
            self._nearest[key] = next((index for index in reached if self.edit(index) >= least), None)
        return self._nearest[key]

    def place(self, index: int) -> Location:
        """Returns a statement's first line or, if it is a long one that was edited, the line of the edit."""
        now = self.new.statements[index]
        before = self.old.statements[self.old_of_new[index]] if index in self.old_of_new else now
        for rows, earlier in ((now.row_forms, before.row_forms), (now.row_texts, before.row_texts)):
            for number, row in enumerate(rows if earlier else ()):
                if row and row not in earlier:
                    return Location(now.file, now.line + number)
        return Location(now.file, now.line)

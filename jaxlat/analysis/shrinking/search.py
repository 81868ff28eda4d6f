"""Search for a smaller program that is still slow, by delta debugging.

A cut that keeps the slow part costs a slow compile, and one that loses it costs almost nothing. So each step tries
its boldest cuts first.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from jaxlat.analysis.stablehlo import cuts, shapes
from jaxlat.analysis.stablehlo.program import CONTROL_FLOW, WHILE, Program

T = TypeVar("T")

_MOST_INLINED = 300_000
_FEW_TO_OPEN = 8


class Judge(Protocol):
    def is_slow(self, program: Program) -> bool:
        """Compiles the program. It raises to end the search, which then has its `best` so far."""

    def is_late(self) -> bool:
        """Whether so little time is left that it should go to the other steps."""


class Search:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.accepted: list[Program] = []
        """Each program that was slow. The last is the best."""

    @property
    def best(self) -> Program:
        return self.accepted[-1]

    def run(self, whole: Program, first_cuts: Callable[[Program], Iterable[Program]]) -> None:
        """Searches until no cut is left. If even the whole program is not slow, `accepted` stays empty."""
        if not self._try_any(_starts(whole, first_cuts)):
            return
        if self.best.devices > 1:
            self._try_any([cuts.on_one_device(self.best)])
        self._remove_operations(self._judge.is_late)
        while True:
            self._hide_constants()
            while self._try_any(shapes.smaller(self.best)):
                pass
            before = self.best
            self._remove_operations(lambda: False)
            if self.best is before:
                return

    def _try_any(self, programs: Iterable[Program]) -> bool:
        for program in programs:
            if program.main.operations and self._judge.is_slow(program):
                self.accepted.append(program)
                return True
        return False

    def _remove_operations(self, must_pause: Callable[[], bool]) -> None:
        """Removes runs of operations, in loops and branches too: halves first, and single ones last."""
        for length in _halving(self.best.size):
            if sum(one.name in CONTROL_FLOW for one in self.best.operations()) <= _FEW_TO_OPEN or length == 1:
                while not must_pause() and self._try_any(_opened(self.best)):
                    pass
            end = len(self.best.operations(CONTROL_FLOW))
            while end > 0 and not must_pause():
                operations = self.best.operations(CONTROL_FLOW)
                end = min(end, len(operations))
                cut = cuts.keeping(self.best, set(_without(operations, end - length, end)))
                if cut.size < self.best.size:
                    self._try_any([cut])
                end -= length

    def _hide_constants(self) -> None:
        """Makes up the values of as many constants as it can, if the search had to start with the real ones."""
        numbers = sorted(self.best.revealed & self.best.private_constants().keys())
        for length in (len(numbers), *_halving(len(numbers))) if numbers else ():
            for start in range(0, len(numbers), length):
                left = self.best.revealed.intersection(_without(numbers, start, start + length))
                if left != self.best.revealed.intersection(numbers):
                    self._try_any([dataclasses.replace(self.best, revealed=left)])


def _starts(whole: Program, first_cuts: Callable[[Program], Iterable[Program]]) -> Iterator[Program]:
    """Yields the programs to begin with. The user's constants come in only if made-up ones are not slow."""
    flat = _flat(whole)
    programs = [*first_cuts(flat), flat, whole]
    yield from programs
    yield from (with_own_constants(program) for program in programs)


def _flat(whole: Program) -> Program:
    return cuts.inlined(whole) if cuts.size_inlined(whole) <= _MOST_INLINED else whole


def quarters(whole: Program) -> Iterator[Program]:
    flat = _flat(with_own_constants(whole))
    operations = flat.operations(CONTROL_FLOW)
    for quarter in range(4):
        yield cuts.keeping(flat, set(operations[quarter * len(operations) // 4 : (quarter + 1) * len(operations) // 4]))


def with_own_constants(program: Program) -> Program:
    return dataclasses.replace(program, revealed=frozenset(program.private_constants()))


def _opened(program: Program) -> Iterator[Program]:
    """Yields the program with one call, loop or conditional opened, the outermost first."""
    for operation in reversed(program.operations(CONTROL_FLOW)):
        if operation.name in CONTROL_FLOW:
            for region in operation.regions[1:] if operation.name == WHILE else operation.regions:
                if (cut := cuts.opened(program, operation, region)).size < program.size:
                    yield cut


def _halving(count: int) -> Iterator[int]:
    while count > 1:
        count = (count + 1) // 2
        yield count


def _without(items: Sequence[T], start: int, end: int) -> list[T]:
    return [*items[: max(start, 0)], *items[end:]]

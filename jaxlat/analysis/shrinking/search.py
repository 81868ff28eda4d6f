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
"""Opening a loop or a branch costs a trial each, so it waits until the cuts have left no more than these."""


class Judge(Protocol):
    def is_slow(self, program: Program) -> bool:
        """Compiles the program, and says whether it is still slow for the same reason."""

    def is_late(self) -> bool:
        """Whether so little time is left that it should go to the shapes, and not to removing more operations."""

    def check_the_time(self) -> None:
        """Raises if the search must end. It then keeps what it has accepted so far."""


class Search:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.accepted: list[Program] = []
        """Each program that was slow. The last is the best."""
        self.knows_its_constants = True
        """It is false from when made-up values have failed, until each real value left is known to be needed."""

    @property
    def best(self) -> Program:
        return self.accepted[-1]

    def run(self, whole: Program, first_cuts: Callable[[Program], Iterable[Program]]) -> None:
        """Searches until no cut is left. If even the whole program is not slow, `accepted` stays empty."""
        flat = _flat(whole)
        starts = [*first_cuts(flat), flat, whole]
        if not self._try_any(starts):
            self.knows_its_constants = False
            if not self._try_any(map(with_own_constants, starts)):
                return
            self._hide_constants()
            self.knows_its_constants = True
        if self.best.devices > 1:
            self._try_any([cuts.on_one_device(self.best)])
        self._remove_operations(self._judge.is_late)
        while True:
            while self._try_any(shapes.resized(self.best, sizes) for sizes in shapes.resizings(self.best)):
                pass
            before = self.best
            self._remove_operations(lambda: False)
            if self.best is before:
                return

    def _try_any(self, programs: Iterable[Program | None]) -> bool:
        """Accepts the first program that is slow. `None` is a cut that came to nothing, though it took time to make."""
        for program in programs:
            self._judge.check_the_time()
            if program is not None and program.main.operations and self._judge.is_slow(program):
                self.accepted.append(program)
                return True
        return False

    def _if_smaller(self, program: Program) -> Program | None:
        return program if program.size < self.best.size else None

    def _remove_operations(self, must_pause: Callable[[], bool]) -> None:
        """Removes runs of operations, in loops and branches too: halves first, and single ones last."""
        for length in _halving(self.best.size):
            if sum(one.name in CONTROL_FLOW for one in self.best.operations()) <= _FEW_TO_OPEN or length == 1:
                while not must_pause() and self._try_any(map(self._if_smaller, _opened(self.best))):
                    pass
            end = len(self.best.operations(CONTROL_FLOW))
            while end > 0 and not must_pause():
                operations = self.best.operations(CONTROL_FLOW)
                end = min(end, len(operations))
                kept = set(_without(operations, end - length, end))
                self._try_any([self._if_smaller(cuts.keeping(self.best, kept))])
                end -= length

    def _hide_constants(self) -> None:
        """Makes up the values of as many constants as it can. With all of them made up, it is known not to be slow."""
        numbers = sorted(self.best.revealed)
        for length in _halving(len(numbers)):
            for start in range(0, len(numbers), length):
                left = self.best.revealed.difference(numbers[start : start + length])
                if left and left != self.best.revealed:
                    self._try_any([dataclasses.replace(self.best, revealed=left)])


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
                yield cuts.opened(program, operation, region)


def _halving(count: int) -> Iterator[int]:
    while count > 1:
        count = (count + 1) // 2
        yield count


def _without(items: Sequence[T], start: int, end: int) -> list[T]:
    return [*items[: max(start, 0)], *items[end:]]

"""Whether operations that look alike are also connected alike, round after round."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from jaxlat.rolling.operations import Application, Source, Variable

MOST_LAG = 4
"""A round may read values from this many rounds back. Each round of lag costs a carried copy."""


@dataclass(frozen=True)
class Feed:
    """An operand that a round takes from itself, or from an earlier one."""

    operation: int
    """The place, in the body, of the operation that makes it."""
    output: int
    lag: int


@dataclass(frozen=True)
class Wiring:
    start: int
    period: int
    rounds: int
    links: dict[tuple[int, int], Feed]
    """The keys are an operation's place in the body and an operand's place in that.

    Any other operand comes from before the loop.
    """
    far: int = 0
    """The lag that ended it, if one was too long."""

    @property
    def end(self) -> int:
        return self.start + self.period * self.rounds


class Wires:
    def __init__(self, operations: Sequence[Application]) -> None:
        self._operations = operations
        self._makers: dict[Source, tuple[int, int]] = {
            output: (index, number)
            for index, operation in enumerate(operations)
            for number, output in enumerate(operation.outputs)
        }

    def follow(self, start: int, period: int, end: int) -> Wiring:
        """Follows the rounds from `start` for as long as they are connected alike. Their tokens agree up to `end`."""
        links: dict[tuple[int, int], Feed] = {}
        rounds = 0
        while start + (rounds + 1) * period <= end:
            found = self._links(start, period, rounds)
            new = [link for slot, link in found.items() if slot not in links]
            # A link first shows in the round that reaches back to round 0. Until then it reads its initial values.
            if any(found.get(slot) != link for slot, link in links.items()) or any(x.lag != rounds for x in new):
                break
            if new and rounds > MOST_LAG:
                return Wiring(start, period, rounds, links, far=rounds)
            links, rounds = found, rounds + 1
        return Wiring(start, period, rounds, links)

    def _links(self, start: int, period: int, round: int) -> dict[tuple[int, int], Feed]:
        found, first = {}, start + round * period
        for place, operation in enumerate(self._operations[first : first + period]):
            for number, source in enumerate(operation.inputs):
                maker = self._makers.get(source) if isinstance(source, Variable) else None
                if maker is not None and maker[0] >= start:
                    made_in, operation_place = divmod(maker[0] - start, period)
                    found[place, number] = Feed(operation_place, maker[1], round - made_in)
        return found

"""Choose which repeats become loops, and write each one's body."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Union

from jaxlat.jax_compat import primitives
from jaxlat.rolling import memory
from jaxlat.rolling.operations import Application, Each, HostValue, Pile, Source, Variable, bytes_of, leaves
from jaxlat.rolling.repeats import LEAST_ROUNDS, Tandem, repeats
from jaxlat.rolling.wiring import MOST_LAG, Feed, Wires, Wiring

_LEAST_SAVED, _LEAST_SAVED_BY_THREE = 6, 60
"""A loop must save this many equations. It has a cost of its own, which three short rounds do not repay."""
_ROW_COST = 8
"""A row that is cut out of a stack costs this many equations, because XLA makes a kernel for it."""


@dataclass
class Carry:
    variable: Variable
    first: Source | None
    """It is `None` if no round reads the carry, which then only brings out the last round's value."""
    next: Variable


@dataclass
class Loop:
    rounds: int
    body: list[Step]
    carries: list[Carry]
    collected: dict[Variable, list[Variable]]
    """Values of the body that are needed afterwards, with their names in each round."""
    last: dict[Variable, Variable]
    """Names for afterwards, each with the carry that holds its value."""
    each: list[Each]
    """The body's inputs that vary by round."""
    shared: dict[Variable, Source]
    """The operands that are the same in every round."""
    written: Sequence[Application]
    """The operations of all the rounds, as they were written."""
    extra_bytes: int = 0
    """The bytes that it carries or collects, and that the program as written would not store."""

    @property
    def first_round(self) -> Sequence[Application]:
        return self.written[: len(self.written) // self.rounds]

    @property
    def spared(self) -> int:
        return (self.rounds - 1) * sum(operation.weight for operation in self.first_round)

    @property
    def is_sequential(self) -> bool:
        return any(carry.first is not None for carry in self.carries)

    @property
    def inputs(self) -> list[Source]:
        firsts = [carry.first for carry in self.carries if carry.first is not None]
        return [*firsts, *self.shared.values(), *(each.column for each in self.each)]


Step = Union[Application, Loop]  # noqa: UP007


def plan(operations: list[Application], needed: Iterable[Source]) -> list[Step]:
    """Returns the same operations in the same order, with loops in place of repeats. Larger repeats choose first."""
    if len(operations) < LEAST_ROUNDS:
        return list(operations)
    found = list(repeats([operation.token for operation in operations]))
    return _Planner(operations, needed).plan(found) if found else list(operations)


def without_needless_loops(steps: Sequence[Step], outputs: Iterable[Source]) -> list[Step]:
    """Undoes loops of independent rounds, such as an optimizer's, if cutting their results apart costs as much."""
    one_by_one, kept = set(outputs), list[Step]()
    for step in reversed(steps):
        parts: Sequence[Step] = [step]
        if isinstance(step, Loop) and not step.is_sequential:
            rows = sum(name in one_by_one for names in step.collected.values() for name in names)
            parts = step.written if _ROW_COST * rows > step.spared else parts
        for part in reversed(parts):
            if isinstance(part, Application) and part.equation.primitive.name not in primitives.JOINS:
                one_by_one.update(part.inputs)
            kept.append(part)
    return kept[::-1]


class _Planner:
    def __init__(self, operations: list[Application], needed: Iterable[Source]) -> None:
        self._operations, self._wires = operations, Wires(operations)
        self._before = [0, *accumulate(operation.weight for operation in operations)]
        self._last_use = {leaf: at for at, operation in enumerate(operations) for leaf in leaves(operation.inputs)}
        self._last_use.update(dict.fromkeys(leaves(needed), len(operations)))
        self._taken = bytearray(len(operations))
        self._loops: dict[int, Loop] = {}

    def plan(self, found: list[Tandem]) -> list[Step]:
        for repeat in sorted(found, key=lambda repeat: -self._saved(*repeat)):
            start = self._taken.find(0, repeat.start, repeat.end)
            while start >= 0:
                end = self._taken.find(1, start, repeat.end)
                end = repeat.end if end < 0 else end
                self._roll(start, end, repeat.period)
                start = self._taken.find(0, end, repeat.end)
        steps = enumerate(self._operations)
        return [self._loops.get(at, operation) for at, operation in steps if at in self._loops or not self._taken[at]]

    def _saved(self, start: int, end: int, period: int) -> int:
        return self._before[end] - self._before[min(start + period, end)]

    def _pays(self, start: int, end: int, period: int) -> bool:
        rounds = (end - start) // period
        least = _LEAST_SAVED if rounds > LEAST_ROUNDS else _LEAST_SAVED_BY_THREE
        return rounds >= LEAST_ROUNDS and self._saved(start, start + rounds * period, period) >= least

    def _roll(self, start: int, end: int, period: int) -> None:
        while self._pays(start, end, period):
            wirings = self._wirings(start, end, period)
            for wiring in wirings:
                if self._pays(wiring.start, wiring.end, wiring.period) and (loop := self._write(wiring)):
                    self._loops[wiring.start] = loop
                    self._taken[wiring.start : wiring.end] = b"\1" * (wiring.end - wiring.start)
                    start = wiring.end
                    break
            else:
                start = max(start + period, min(wiring.end for wiring in wirings) - (LEAST_ROUNDS - 1) * period)

    def _wirings(self, start: int, end: int, period: int) -> list[Wiring]:
        """Returns the best wiring first.

        Where operations that look alike take turns, a round is several periods long.
        """
        slack = (end - start) % period
        found = [self._wires.follow(first, period, end) for first in {start, start + slack}]
        if max(wiring.end for wiring in found) <= end - period or any(map(self._repeats_arrays, found)):
            multiples = {*range(2, MOST_LAG + 1), *(wiring.far for wiring in found if wiring.far)}
            found += [self._wires.follow(start, multiple * period, end) for multiple in multiples]

        def merit(wiring: Wiring) -> tuple[int, int, int]:
            carried = len({link for link in wiring.links.values() if link.lag})
            return -self._saved(wiring.start, wiring.end, wiring.period), carried, wiring.start

        return sorted(found, key=merit)

    def _columns(self, wiring: Wiring, place: int) -> Iterator[tuple[Source, ...]]:
        """Returns each operand of one operation of the body, in every round."""
        rounds = self._operations[wiring.start + place : wiring.end : wiring.period]
        return zip(*(operation.inputs for operation in rounds), strict=True)

    def _repeats_arrays(self, wiring: Wiring) -> bool:
        """Whether the loop would stack many copies of the same large arrays, as when two of them take turns."""
        wasted = 0
        for place in range(wiring.period):
            for number, column in enumerate(self._columns(wiring, place)):
                first = column[0]
                if (place, number) not in wiring.links and isinstance(first, (Variable, HostValue)):
                    distinct = len(set(column))
                    if distinct > 1:
                        wasted += (len(column) - distinct) * bytes_of(first.aval)
        return wasted > memory.MOST_STACKED_BYTES

    def _write(self, wiring: Wiring) -> Loop | None:
        if self._repeats_arrays(wiring):
            return None
        writer = _Writer(self._operations[wiring.start : wiring.start + wiring.period])
        for place in range(wiring.period):
            links = [wiring.links.get((place, n)) for n in range(len(self._operations[wiring.start + place].inputs))]
            writer.add(list(self._columns(wiring, place)), links)
        stored: dict[Variable, int] = {}
        held = functools.cache(lambda: memory.held_until(self._operations, wiring.end - wiring.period, wiring.end))
        for place in range(wiring.period):
            rounds = self._operations[wiring.start + place : wiring.end : wiring.period]
            for names in zip(*(operation.outputs for operation in rounds), strict=True):
                needed = [round for round, name in enumerate(names) if self._last_use.get(name, 0) >= wiring.end]
                if needed and writer.bring_out(names, needed):
                    # An output is cut out of the stack, which is a copy.
                    used = [names[round] for round in needed if self._last_use[names[round]] < len(self._operations)]
                    is_large = len(names) * bytes_of(names[0].aval) > memory.LEAST_EXAMINED_BYTES
                    stored[names[0]] = len(held().intersection(used)) if is_large else len(used)
        extra_bytes = writer.extra_bytes(wiring.rounds, stored)
        return writer.finish(wiring.rounds, self._operations[wiring.start : wiring.end], extra_bytes)


class _Writer:
    """Writes a body in the names of the first round."""

    def __init__(self, first_round: Sequence[Application]) -> None:
        self._first_round = first_round
        self._body: list[Application] = []
        self._carries: dict[tuple[Variable, tuple[Source | None, ...]], Carry] = {}
        self._held: dict[tuple[Variable, int], Variable] = {}
        """The carry that has a value from so many rounds ago."""
        self._each: dict[tuple[Source, ...], Each] = {}
        self._collected: dict[Variable, list[Variable]] = {}
        self._last: dict[Variable, Variable] = {}

    def add(self, columns: list[tuple[Source, ...]], links: list[Feed | None]) -> None:
        operation = self._first_round[len(self._body)]
        inputs = [self._operand(column, link) for column, link in zip(columns, links, strict=True)]
        self._body.append(dataclasses.replace(operation, inputs=inputs))

    def _operand(self, column: tuple[Source, ...], link: Feed | None) -> Source:
        if link is not None:
            return self._delayed(self._first_round[link.operation].outputs[link.output], column[: link.lag])
        first = column[0]
        assert isinstance(first, (Variable, HostValue))
        return first if column.count(first) == len(column) else self._varying(column, first.aval)

    def _varying(self, column: tuple[Source, ...], aval: object) -> Each:
        return self._each.setdefault(column, Each(aval, Pile(column)))

    def _delayed(self, value: Variable, firsts: tuple[Source | None, ...]) -> Variable:
        """Returns `value` as it was some rounds ago.

        `firsts` are what the rounds that have no such past read instead.
        """
        if not firsts:
            return value
        if (value, firsts) not in self._carries:
            carry = Carry(Variable(value.aval), firsts[0], self._delayed(value, firsts[1:]))
            self._carries[value, firsts], self._held[value, len(firsts)] = carry, carry.variable
        return self._carries[value, firsts].variable

    def extra_bytes(self, rounds: int, stored: dict[Variable, int]) -> int:
        """Estimates the memory that the loop adds.

        `stored` says for how many rounds each collected value is needed later.
        """
        each = list(self._each.values())
        carries = list(self._carries.values())
        carried = [carry.variable for carry in carries]
        fused = memory.not_kept_by_xla(self._body, {*each, *carried}, {*each, *carried, *(c.next for c in carries)})
        # XLA can work such a state out again from the first, through every round.
        derived = [carry.variable for carry in carries if carry.next in fused]
        spared = memory.not_kept_by_xla(self._body, {*each, *carried}, {*each, *stored, *derived})
        extra_rows = {value: rounds if value in spared else rounds - count for value, count in stored.items()}
        rows = sum(count * bytes_of(value.aval) for value, count in extra_rows.items())
        return rows + sum(bytes_of(carry.next.aval) for carry in carries if carry.next in fused.union(carried))

    def bring_out(self, names: Sequence[Variable], needed: list[int]) -> bool:
        """Says whether that takes every round's value."""
        value, lags = names[0], [len(names) - round for round in needed]
        if lags == [1] and (value, 1) not in self._held:
            self._delayed(value, (None,))
        if all((value, lag) in self._held for lag in lags):
            self._last.update({names[-lag]: self._held[value, lag] for lag in lags})
            return False
        self._collected[value] = list(names)
        return True

    def finish(self, rounds: int, written: Sequence[Application], extra_bytes: int) -> Loop:
        carries = list(self._carries.values())
        own = set(self._each.values())
        inside = {*(c.variable for c in carries), *(name for operation in self._body for name in operation.outputs)}
        body = plan(self._body, [*self._collected, *(carry.next for carry in carries)])
        shared: dict[Variable, Source] = {}
        for each in (each for inner in body if isinstance(inner, Loop) for each in inner.each):
            if not any(leaf in inside or leaf in own for leaf in leaves([each.column])):
                table = Variable(None)
                shared[table], each.column = each.column, table
            elif _is_table(each.column, own):
                # What varies in both loops is one input of the outer, and not one for each inner round.
                each.column = Each(None, Pile(tuple(_in_round(each.column, round) for round in range(rounds))))
                own.add(each.column)
        read = dict.fromkeys(leaf for step in body for leaf in leaves(step.inputs) if leaf not in inside)
        shared = {leaf: leaf for leaf in read if leaf not in own} | shared
        varying = [leaf for leaf in read if isinstance(leaf, Each) and leaf in own]
        return Loop(rounds, body, carries, self._collected, self._last, varying, shared, written, extra_bytes)


def _is_table(source: Source, outer: set[Each]) -> bool:
    if isinstance(source, Pile):
        return all(_is_table(part, outer) for part in source.parts)
    return isinstance(source, HostValue) or source in outer


def _in_round(source: Source, round: int) -> Source:
    if isinstance(source, Pile):
        return Pile(tuple(_in_round(part, round) for part in source.parts))
    return source.column.parts[round] if isinstance(source, Each) and isinstance(source.column, Pile) else source

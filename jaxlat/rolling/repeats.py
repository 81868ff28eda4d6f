"""Find the stretches of a sequence that repeat themselves, in O(n log² n)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

LEAST_ROUNDS = 3


class Tandem(NamedTuple):
    """A run `start:end` in which each item equals the one a `period` before it. The last round may be cut short."""

    start: int
    end: int
    period: int


def repeats(tokens: Sequence[int]) -> Iterator[Tandem]:
    """Yields each longest stretch of three rounds or more, under its shortest period.

    Windows of 1, 2, 4… items are numbered by their contents. In a stretch whose period is at most the window's width,
    each window next comes exactly a period later, so every period is found at the first width that holds it.
    """
    numbers, width = np.asarray(tokens, np.int64), 1
    while len(numbers) > 1:
        order = np.argsort(numbers, kind="stable")
        same = numbers[order[1:]] == numbers[order[:-1]]
        if not same.any():
            return
        gaps = np.zeros(len(numbers), np.int64)
        gaps[order[:-1][same]] = (order[1:] - order[:-1])[same]
        gaps[(gaps > width) | (2 * gaps <= width)] = 0
        starts = np.flatnonzero(np.diff(gaps, prepend=0, append=0))
        firsts, periods = starts[:-1], gaps[starts[:-1]]
        ends = starts[1:] - 1 + periods + width
        long = (periods > 0) & (ends - firsts >= LEAST_ROUNDS * periods)
        yield from map(Tandem, firsts[long].tolist(), ends[long].tolist(), periods[long].tolist())
        numbers[order] = np.cumsum(np.concatenate([[0], ~same]))
        numbers = numbers[:-width] * len(numbers) + numbers[width:]
        width = 2 * width

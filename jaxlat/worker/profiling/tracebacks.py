"""Rebuild the tree of calls from a jaxpr alone, for a trace that no profiler has followed.

JAX makes a new traceback for each operation that it traces, and keeps it through later transformations. So the number
of tracebacks with one stack is how often that stack was reached, which gives the rounds of its innermost loop.
"""

from __future__ import annotations

import dataclasses
import dis
import functools
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from types import CodeType
from typing import Any

from jaxlat.host.places import shorten
from jaxlat.jax_compat import internals, jaxprs, provenance
from jaxlat.protocol.profile import Profile
from jaxlat.protocol.records import Location
from jaxlat.worker.profiling.call_tree import CallTree, Function, Position
from jaxlat.worker.profiling.constants import Variables
from jaxlat.worker.profiling.python_side import PythonSide
from jaxlat.worker.profiling.source_text import SourceText

_Loop = tuple[Function, object]
"""A function, and something that tells one of its loops from the others."""
_NEW_JAXPR = "a new jaxpr"
"""This stands for a loop where JAX begins a jaxpr. It may trace that once for many calls, so counting starts anew."""


def profile_of(jaxpr: Any, text: Callable[[str], SourceText]) -> Profile:
    """Returns the jaxpr's equations by site. The profile has no seconds."""
    tree, uncounted = _call_tree_of(jaxpr, text)
    python = PythonSide(tree, text)
    python.read(jaxpr, Variables())
    return dataclasses.replace(python.profile(), uncounted_loops=uncounted)


def _call_tree_of(jaxpr: Any, text: Callable[[str], SourceText]) -> tuple[CallTree, tuple[Location, ...]]:
    tree, top = CallTree(), Position(None, 0)
    positions: dict[tuple[int, ...], Position] = {}
    reached: Counter[Position] = Counter()
    for equation in jaxprs.every_equation(jaxpr):
        traceback = equation.source_info.traceback
        if traceback is None or tree.position_of(traceback) is not tree.root:
            continue
        codes, offsets = internals.traceback_stack(traceback)
        stack = (*map(id, codes), *offsets)
        if stack not in positions:
            positions[stack] = _add_stack(tree, top, traceback)
        tree.remember(traceback, positions[stack])
        reached[positions[stack]] += 1
    counting = _Counting(reached, text)
    counting.count_calls(top)
    return tree, tuple(counting.uncounted)


def _add_stack(tree: CallTree, position: Position, traceback: Any) -> Position:
    """Adds the frames from the outermost trace inwards, and returns the position of the innermost."""
    frames = list(zip(*internals.traceback_stack(traceback), strict=True))[::-1]
    first = next((depth for depth, (code, _) in enumerate(frames) if provenance.starts_jaxpr(code)), 0)
    for code, offset in frames[first:]:
        function = tree.callee(position, code)
        if offset not in function.positions:
            function.positions[offset] = Position(function, internals.line_at(traceback, code, offset))
        position = function.positions[offset]
    return position


class _Counting:
    def __init__(self, reached: Counter[Position], text: Callable[[str], SourceText]) -> None:
        self._reached, self._text = reached, text
        self.uncounted: dict[Location, None] = {}
        self._loops: dict[Position, _Loop | None] = {}

    def count_calls(self, top: Position) -> None:
        rounds = self._rounds_by_loop(top)
        pending = [(function, 1, True) for function in top.callees.values()]
        for function, _, _ in pending:
            function.calls = function.callers = 1
        while pending:
            function, runs, is_sure = pending.pop()
            for position in function.positions.values():
                loop = self._loops[position]
                is_users = function.package == ""
                calls, callers, is_sure_inside = runs, runs, is_sure
                if loop is not None and loop[1] == _NEW_JAXPR:
                    calls = callers = rounds.get(loop, 1)
                    is_sure_inside = loop in rounds or function.caller is top
                elif loop in rounds:
                    calls, is_sure_inside = max(rounds[loop], runs), True
                    callers = runs if is_sure or is_users else calls
                elif loop is not None and is_users:
                    # All its work is in loops further in, so a library's loop there has an unknown share of the rounds.
                    is_sure_inside = False
                    if isinstance(loop[1], int):
                        self.uncounted[Location(shorten(function.code.co_filename), loop[1])] = None
                for callee in position.callees.values():
                    callee.calls, callee.callers = calls, callers
                    pending.append((callee, calls, is_sure_inside))

    def _rounds_by_loop(self, top: Position) -> dict[_Loop, int]:
        """Returns how often each loop's body ran in all, going by the operations that are in no loop further in."""
        counts: dict[_Loop, list[int]] = defaultdict(list)
        pending: list[tuple[Function, _Loop | None]] = [(function, None) for function in top.callees.values()]
        while pending:
            function, around = pending.pop()
            for offset, position in function.positions.items():
                self._loops[position] = self._loop_at(function, offset, position.line)
                innermost = self._loops[position] or around
                if innermost is not None and position in self._reached:
                    counts[innermost].append(self._reached[position])
                pending += [(callee, innermost) for callee in position.callees.values()]
        return {loop: statistics.median_high(found) for loop, found in counts.items()}

    def _loop_at(self, function: Function, offset: int, line: int) -> _Loop | None:
        if function.package == "jax" and provenance.starts_jaxpr(function.code):
            return function, _NEW_JAXPR
        if function.package != "":  # Parsing a library's source would take seconds.
            spans = [span for span in _for_loops(function.code) if span[0] <= offset <= span[1]]
            return (function, max(spans)) if spans else None
        text = self._text(function.code.co_filename)
        if line in text.builtins:
            return function, (text.builtins[line], line)
        return (function, text.loops[line][-1]) if text.loops.get(line) else None


@functools.lru_cache(4096)
def _for_loops(code: CodeType) -> list[tuple[int, int]]:
    """Returns the first and the last offset of each `for` loop and comprehension in this bytecode."""
    return [(one.offset, one.argval - 1) for one in dis.get_instructions(code) if one.opname == "FOR_ITER"]

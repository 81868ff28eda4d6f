"""Apply `roll` where its user would, and say where that is."""

from __future__ import annotations

import itertools
import linecache
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

from jaxlat.host.places import ownership, shorten
from jaxlat.protocol.common import Location
from jaxlat.protocol.features import Feature
from jaxlat.worker import compat, features
from jaxlat.worker.compat import binding
from jaxlat.worker.errors import NotApplicable
from jaxlat.worker.profiling.source_text import SourceText
from jaxlat.worker.program import jaxprs
from jaxlat.worker.rewriting import tables
from jaxlat.worker.rewriting.interpreter import Interpreter, RolledLoop
from jaxlat.worker.rewriting.roll import roll

_WORKER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_MOST_STACKS = 50
_TRANSFORMING = ("jax", "flax", "equinox", None)
"""Packages whose frames stand between a user's `grad` or `jit` and JAX's own. `None` is Python."""


@dataclass(frozen=True)
class Wrapped:
    """A function whose loops were rolled."""

    use: str
    name: str | None
    """`None` for a lambda, or a function that a library calls."""
    at: Location | None
    decorated: bool
    """Or a method: either way, its name cannot simply be bound anew."""
    loop: Location | None
    spared: int
    sequential: bool


@contextmanager
def rolling_before_differentiating() -> Iterator[list[Wrapped]]:
    if not features.works(Feature.ROLL):
        raise NotApplicable(features.why_not(Feature.ROLL))
    found: list[Wrapped] = []

    def wrap(function: Any) -> Any:
        if not _asked_by_user(sys._getframe(2)):
            return function
        return roll(function, lambda interpreter: found.extend(described(interpreter.rolled, "differentiated")))

    with binding.around_differentiated(wrap):
        yield found


def _asked_by_user(frame: FrameType | None) -> bool:
    """What a library differentiates for its own ends is no function that the user could wrap."""
    while frame is not None and not frame.f_code.co_filename.startswith(_WORKER):
        if (package := ownership.package_of(frame.f_code.co_filename)) not in _TRANSFORMING:
            return package == ""
        frame = frame.f_back
    return True


def roll_in_place(closed: Any, only_sequential: bool) -> list[Wrapped]:
    """Of a jaxpr that has not been lowered. Its wrapper keeps its donations, shardings and static arguments."""
    interpreter = Interpreter(only_sequential=only_sequential)
    block = interpreter.reader.read(closed)
    steps = interpreter.plan(block)
    if not interpreter.would_change(steps):
        return []

    binding.replace_equations(
        closed, lambda *arguments: list(map(tables.whole, interpreter.run(block, steps, arguments)))
    )
    return described(interpreter.rolled)


def described(loops: Iterable[RolledLoop], use: str = "jitted") -> list[Wrapped]:
    """One entry, unless there is no loop."""
    loops = sorted(loops, key=lambda loop: -loop.spared)
    if not loops:
        return []
    largest = loops[0].equations
    codes = _calls_to(largest[0])
    users = [code for code in codes if ownership.is_users(code.co_filename)]
    line, spared = _loop_line(largest), sum(loop.spared for loop in loops)
    sequential = any(loop.sequential for loop in loops)
    if not users:
        return [Wrapped(use, None, None, False, line, spared, sequential)]
    outer = users[-1]
    callers = [code.co_filename for code in codes[codes.index(outer) + 1 :]]
    # Linen keeps a method's variables outside its arguments.
    direct = all(
        ownership.package_of(file) in _TRANSFORMING and f"{os.sep}linen{os.sep}" not in file for file in callers
    )
    first_line = linecache.getline(outer.co_filename, outer.co_firstlineno).lstrip()
    decorated = first_line.startswith("@") or outer.co_varnames[:1] == ("self",)
    at = Location(shorten(outer.co_filename), outer.co_firstlineno)
    name = outer.co_name if direct and outer.co_name.isidentifier() else None
    return [Wrapped(use, name, at, decorated, line, spared, sequential)]


def _calls_to(equation: Any) -> list[CodeType]:
    """From the innermost to the function that jaxlat called."""
    codes = compat.traceback_codes(equation.source_info.traceback)
    return list(itertools.takewhile(lambda code: not code.co_filename.startswith(_WORKER), codes))


def _loop_line(equations: list[Any]) -> Location | None:
    """The innermost loop of the user's that a whole round lies in, or else the innermost line that it is under."""

    def lines(equation: Any) -> list[tuple[str, int, str]]:
        traceback = equation.source_info.traceback
        return compat.traceback_frames(traceback, lambda code: ownership.is_users(code.co_filename))[::-1]

    loop = shared = None
    spread = [*equations[:: max(1, len(equations) // _MOST_STACKS)], equations[-1]]
    for frames in zip(*filter(None, map(lines, spread)), strict=False):
        if len({(file, function) for file, _, function in frames}) > 1:
            break
        file, numbers = frames[0][0], {line for _, line, _ in frames}
        shared, loops = Location(file, min(numbers)), SourceText(file).loops
        if around := set.intersection(*(set(loops.get(line, ())) for line in numbers)):
            loop = Location(file, max(around))
        if len(numbers) > 1:
            break
    found = loop or shared or jaxprs.users_line(equations[0])
    return Location(shorten(found.file), found.line) if found else None

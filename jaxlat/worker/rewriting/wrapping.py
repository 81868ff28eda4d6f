"""Say where a rolled loop is in the user's code, and which function to give to `roll`."""

from __future__ import annotations

import inspect
from typing import Any

from jaxlat.host.places import ownership, shorten
from jaxlat.protocol.common import Location
from jaxlat.worker import compat
from jaxlat.worker.compat import stack
from jaxlat.worker.profiling.source_text import SourceText
from jaxlat.worker.program import jaxprs
from jaxlat.worker.rewriting.interpreter import RolledLoop

_MOST_STACKS = 50


def function_around(loop: RolledLoop) -> tuple[str, Location] | None:
    """The name and place of a `def` of the user's that runs while the loop is traced: the loop's own, if it can be.

    `None` if only lambdas and libraries lie between the jit and the loop.
    """
    codes = compat.traceback_codes(loop.equations[0].source_info.traceback)
    # Some releases cut a traceback off at the jit themselves.
    traced = max((place for place, code in enumerate(codes) if stack.traces_a_jit(code)), default=len(codes))
    named = [
        code
        for code in codes[:traced]
        if ownership.is_users(code.co_filename)
        and code.co_name.isidentifier()
        and not code.co_flags & inspect.CO_GENERATOR  # Its body runs after the call has returned.
    ]
    line = loop_line(loop)
    holding = [
        code
        for code in named
        if line and shorten(code.co_filename) == line.file and line.line in {number for *_, number in code.co_lines()}
    ]
    code = next(iter(holding or named[::-1]), None)
    return code and (code.co_name, Location(shorten(code.co_filename), code.co_firstlineno))


def loop_line(rolled: RolledLoop) -> Location | None:
    """The innermost loop of the user's that a whole round lies in, or else the innermost line that it is under."""

    def lines(equation: Any) -> list[tuple[str, int, str]]:
        traceback = equation.source_info.traceback
        return compat.traceback_frames(traceback, lambda code: ownership.is_users(code.co_filename))[::-1]

    equations, loop, shared = rolled.equations, None, None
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

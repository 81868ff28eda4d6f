"""`jaxlat.roll`. Whichever function it is given, the whole program is rolled, so the paste makes what is measured."""

from __future__ import annotations

import inspect
import linecache
from types import CodeType
from typing import Any

from jaxlat.host.cells import format_location
from jaxlat.host.places import ownership, shorten
from jaxlat.jax_compat import binding, internals, jaxprs, stack
from jaxlat.protocol.errors import NotApplicable
from jaxlat.protocol.records import Edit, Location, place_of
from jaxlat.rolling import roll
from jaxlat.rolling.interpreter import RolledLoop
from jaxlat.worker.profiling.source_text import SourceText
from jaxlat.worker.program.program import Program, Trace, Traced

_MOST_STACKS = 50


def _paste(function: CodeType | None) -> str:
    if function is None:
        return "import jaxlat\n# fn stands for the function that is jitted\nfn = jaxlat.roll(fn)"
    name, line = function.co_name, function.co_firstlineno
    place = format_location(shorten(function.co_filename), line)
    if linecache.getline(function.co_filename, line).lstrip().startswith("def "):
        return f"import jaxlat\n# Right after its definition at {place}:\n{name} = jaxlat.roll({name})"
    # The function has decorators, such as jit, which must stay on the outside.
    return f"import jaxlat\n# As the last decorator of {name}, at {place}:\n@jaxlat.roll"


def apply(program: Program, trace: Trace) -> tuple[Traced, Edit]:
    traced = trace(program)
    rolled = roll.mark(binding.jaxpr_to_lower(internals.jax_stage(traced.stage)))
    if rolled.jaxpr is None:
        raise NotApplicable(rolled.why_not)
    loops = sorted(rolled.loops, key=lambda loop: -loop.spared)
    function = next(filter(None, map(function_around, loops)), None)
    return traced, Edit(_paste(function), **place_of(loop_line(loops[0])))


def apply_in_script(program: Program, trace: Trace) -> tuple[Traced, Edit]:
    traced, change = apply(program, trace)
    if change.file is None:
        raise NotApplicable("no code of yours runs inside this jit, so you have nothing to decorate")
    return traced, change


def function_around(loop: RolledLoop) -> CodeType | None:
    """Returns the code of the user's `def` that holds the loop, or else of one that runs around it.

    `None` if only lambdas and libraries lie between the jit and the loop.
    """
    codes = internals.traceback_codes(loop.equations[0].source_info.traceback)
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
    return next(iter(holding or named[::-1]), None)


def loop_line(rolled: RolledLoop) -> Location | None:
    """Returns the user's innermost loop that holds a whole round, or else the innermost line that leads to it."""

    def lines(equation: Any) -> list[tuple[str, int, str]]:
        traceback = equation.source_info.traceback
        return internals.traceback_frames(traceback, lambda code: ownership.is_users(code.co_filename))[::-1]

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

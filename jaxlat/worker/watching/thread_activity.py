"""Tell from a stack what a thread is doing, and for which line of the user's."""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
from dataclasses import dataclass, field
from types import CodeType, FrameType, ModuleType

from jaxlat.host.libraries import BUILT_ON_JAX
from jaxlat.host.places import in_package, ownership
from jaxlat.jax_compat import internals, provenance, stack
from jaxlat.protocol.records import Location
from jaxlat.protocol.script_events import Doing, Overhead
from jaxlat.worker.watching.callees import is_users

_TRANSFORMATIONS: tuple[Overhead, ...] = ("derivative", "vmap")
_ENTRIES: tuple[Overhead, ...] = ("wrapper", "conversion")


@dataclass(frozen=True)
class Sight:
    """What one look at a thread's stack shows."""

    doing: Doing
    """This holds unless the thread turns out to be blocked, or running a program."""
    in_jax: bool = False
    """If the thread is in native code, whether that code is JAX's."""
    line: Location | None = None
    """The innermost line that is in the user's code."""


@functools.cache
def _package(file: str) -> str | None:
    return "" if is_users(file) else ownership.package_of(file)


@functools.lru_cache(10_000)
def _role(code: CodeType, file: str) -> str | None:
    return stack.role(code) or ("operations" if _package(file) == "jax" else None)


@functools.lru_cache(10_000)
def _called(code: CodeType, offset: int) -> tuple[str, ...]:
    """Returns the dotted name of what an instruction calls, as the source has it. A step that is no name is empty."""
    try:
        first, last, start, end = next(itertools.islice(getattr(code, "co_positions")(), offset // 2, None))  # noqa: B009
        lines = [linecache.getline(code.co_filename, number).encode() for number in range(first, last + 1)]
        lines[-1] = lines[-1][:end]
        node = getattr(ast.parse(b"(%s)" % b"".join(lines)[start:], mode="eval").body, "func", None)
    except (AttributeError, SyntaxError, TypeError, ValueError, StopIteration):
        return ()
    names: list[str] = []
    while isinstance(node, ast.Attribute):
        names.insert(0, node.attr)
        node = node.value
    return (getattr(node, "id", ""), *names) if node else ()


def _jitted(name: tuple[str, ...], scope: dict[str, object]) -> object:
    """Looks only at globals, because reading another thread's locals would keep their arrays alive."""
    value = None
    for step in name:
        value = scope.get(step)
        scope = vars(value) if type(value) is ModuleType else {}
    return value if type(value).__module__.startswith("jax") and internals.wrapper_kind(value) == "jax" else None


def _is_jaxs(jitted: object) -> bool:
    return str(getattr(jitted, "__module__", "")).startswith("jax.")


@dataclass
class _Walk:
    """What a stack's frames say, from the innermost outwards."""

    line: Location | None = None
    entered: Location | None = None
    """The outermost line of the user's that calls into JAX or a library on it."""
    library: str | None = None
    entry: str | None = None
    """The file that `entered` calls, if that is a library's."""
    inside: list[str | None] = field(default_factory=list)
    """The roles of JAX's and libraries' frames under `line`."""
    around: set[str | None] = field(default_factory=set)
    """The roles of the frames further out."""


def _walk(frame: FrameType | None, calling: bool) -> _Walk:
    found = _Walk(inside=["call"] if calling else [])
    came_from_library, callee = calling, None
    while frame is not None:
        code = frame.f_code
        package = _package(code.co_filename)
        if package == "":
            here = Location(code.co_filename, frame.f_lineno or code.co_firstlineno)
            found.line = found.line or here
            if came_from_library:
                found.entered, found.entry = here, callee
            came_from_library, callee = False, None
        elif package in BUILT_ON_JAX and not provenance.only_passes_on(code):
            role = _role(code, code.co_filename)
            if found.line:
                found.around.add(role)
            else:
                found.inside.append(role)
            if package != "jax":
                found.library = package
            came_from_library, callee = True, None if package == "jax" else code.co_filename
        elif package not in (None, "jax") and came_from_library:
            callee = code.co_filename
        frame = frame.f_back
    return found


def _overhead(found: _Walk, is_operation: bool) -> Overhead:
    for transformation in _TRANSFORMATIONS:
        if transformation in found.inside or transformation in found.around:
            return transformation
    for role in _ENTRIES:
        if role in found.inside:
            return role
    # Every eager operation is a jitted call too. What tells a function of the user's is how it was entered.
    if found.inside[-1] == "call" and found.library is None and not is_operation:
        return "call"
    return "operations" if any(found.inside) else "library"


def look(frame: FrameType, jit_calls: dict[tuple[CodeType, int], bool]) -> Sight:
    """Says what the thread at this frame is doing.

    A call of a jitted function leaves no frame, so `jit_calls` lists the instructions that are known to make one. For
    each, it says whether that function is more than one of JAX's own operations.
    """
    in_jax = _package(frame.f_code.co_filename) == "jax"
    called = () if in_jax else _called(frame.f_code, frame.f_lasti)
    known = jit_calls.get((frame.f_code, frame.f_lasti))
    jitted = _jitted(called, frame.f_globals)
    calling = known is not None or jitted is not None
    found = _walk(frame, calling)
    if "waiting" in found.inside:
        return Sight(Doing("waiting", found.line))
    if not found.inside:
        return Sight(Doing("python", found.line), called[-1:] == ("block_until_ready",), found.line)
    how = _overhead(found, is_operation=known is False or _is_jaxs(jitted))
    entry = found.entry and in_package(found.entry)
    doing = Doing("dispatch", found.entered or found.line, how, found.library, entry=entry)
    return Sight(doing, calling or in_jax, found.line)

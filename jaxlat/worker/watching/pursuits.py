"""Tell from a stack what a thread is doing, and for which line of the user's."""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
from dataclasses import dataclass
from types import CodeType, FrameType, ModuleType

from jaxlat.host.libraries import BUILT_ON_JAX
from jaxlat.host.places import ownership
from jaxlat.protocol.common import Location
from jaxlat.protocol.script_events import Doing, Overhead
from jaxlat.worker import compat
from jaxlat.worker.compat import provenance, stack
from jaxlat.worker.watching.callees import is_users

_FIRST_TO_BLAME: tuple[Overhead, ...] = ("derivative", "vmap", "wrapper", "conversion", "operations", "library")


@dataclass(frozen=True)
class Sight:
    doing: Doing
    """Unless the thread turns out to be blocked, or running a program."""
    in_jax: bool = False
    """Whether any compiled code that it is in is JAX's."""
    line: Location | None = None
    """The innermost of the user's."""


@functools.cache
def _package(file: str) -> str | None:
    return "" if is_users(file) else ownership.package_of(file)


@functools.lru_cache(10_000)
def _role(code: CodeType, file: str) -> str | None:
    return stack.role(code) or ("operations" if _package(file) == "jax" else None)


@functools.lru_cache(10_000)
def _called(code: CodeType, offset: int) -> tuple[str, ...]:
    """The dotted name of what an instruction calls, as the source has it. A step that is no name is empty."""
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
    """Only globals are looked at: reading another thread's locals would keep their arrays alive."""
    value = None
    for step in name:
        value = scope.get(step)
        scope = vars(value) if type(value) is ModuleType else {}
    return value if type(value).__module__.startswith("jax") and compat.wrapper_kind(value) == "jax" else None


def _is_jaxs(jitted: object) -> bool:
    return str(getattr(jitted, "__module__", "")).startswith("jax.")


def look(frame: FrameType, jit_calls: dict[tuple[CodeType, int], bool]) -> Sight:
    """`jit_calls` are the instructions that are known to call a jitted function, which leaves no frame.

    Each says whether that function is more than one of JAX's own operations.
    """
    called = _called(frame.f_code, frame.f_lasti) if _package(frame.f_code.co_filename) != "jax" else ()
    site, called_value = (frame.f_code, frame.f_lasti), _jitted(called, frame.f_globals)
    calling = site in jit_calls or called_value is not None
    roles: set[str | None] = set()
    outermost = "call" if calling else None
    line = entered = library = None
    in_library, below = calling, calling
    caller: FrameType | None = frame
    while caller is not None:
        code = caller.f_code
        package = _package(code.co_filename)
        if package == "":
            here = Location(code.co_filename, caller.f_lineno or code.co_firstlineno)
            line, entered, below = line or here, here if below else entered, False
        elif package in BUILT_ON_JAX:
            in_library, below = in_library or line is None, True
            role = _role(code, code.co_filename)
            roles.add(role if line is None or role in ("derivative", "vmap") else None)
            outermost = role if line is None and not provenance.only_passes_on(code) else outermost
            library = library if package == "jax" else package
        caller = caller.f_back
    if "waiting" in roles:
        return Sight(Doing("waiting", line))
    if not in_library:
        return Sight(Doing("python", line), called[-1:] == ("block_until_ready",), line)
    # Every eager operation is a jitted call too. What tells a function of the user's is how it was entered.
    direct = outermost == "call" and library is None and not _is_jaxs(called_value) and jit_calls.get(site, True)
    how: Overhead = next(role for role in _FIRST_TO_BLAME if role in roles or role == "library")
    how = (
        "call" if direct and how in ("operations", "library") else "operations" if how == "library" and calling else how
    )
    return Sight(
        Doing("dispatch", entered or line, how, library), calling or _package(frame.f_code.co_filename) == "jax", line
    )

"""Find on the stack which function a stage is for, and which line of the user's calls it."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any, NamedTuple

from jaxlat.host import libraries
from jaxlat.host.places import in_package, ownership
from jaxlat.jax_compat import provenance, stack
from jaxlat.protocol.records import Location
from jaxlat.protocol.script_events import Owner
from jaxlat.worker.watching.statics import JITTED, attributes, is_a

_DEEPEST = 20
_INITIALISERS = {name: known.initialisers for name, known in libraries.LIBRARIES.items() if known.initialisers}
_OF_OPERATIONS = [name for name, known in libraries.LIBRARIES.items() if known.holds_operations and name != "jax"]


@dataclass
class Callee:
    name: str
    """The name that JAX gives the program."""
    function: str | None = None
    codes: tuple[CodeType, ...] = ()
    """The code of the function, and of whatever wraps it, such as `grad`."""
    defined: Location | None = None
    called: Location | None = None
    entered: Location | None = None
    """The outermost line of the user's that calls into JAX or a library built on it."""
    eager: bool = False
    parameters: tuple[str, ...] = ()
    initialiser: str | None = None
    library: str | None = None
    entry: str | None = None
    """The file of a library's that the user's line calls: `entered` for an eager operation, and else `called`."""
    transformed: bool = False

    @property
    def is_users(self) -> bool:
        return self.defined is not None and is_users(self.defined.file)

    @property
    def is_wrapped_by_library(self) -> bool:
        """Whether a library calls a top-level function of the user's. It can be new only if the library wraps it."""
        is_top_level = bool(self.codes) and not self.codes[-1].co_flags & inspect.CO_NESTED
        return self.is_users and self.library in libraries.BUILT_ON_JAX and is_top_level and self.function != "<lambda>"

    def owner(self) -> Owner:
        """Returns the row that this call is reported under. A library's function goes by the line that calls it."""
        if self.eager:
            return Owner(
                self.name,
                self.function,
                self.entered,
                self.called,
                eager=True,
                initialiser=self.initialiser,
                library=self.library,
                entry=self.entry,
                transformed=self.transformed,
            )
        place, library = (self.defined, None) if self.is_users else (self.called, self.library)
        return Owner(self.name, self.function, place, self.called, library=library, entry=self.entry)


@functools.cache
def is_users(file: str) -> bool:
    return ownership.is_users(file) or file == getattr(sys.modules.get("__main__"), "__file__", None) == sys.argv[0]


@functools.cache
def _is_framework(file: str) -> bool:
    return not is_users(file) and libraries.is_in(file, *libraries.BUILT_ON_JAX)


def _holds_operations(file: str) -> bool:
    """Whether this file's jitted functions are single operations, as JAX's and Optax's are, and not whole models."""
    return file.startswith(stack.JAX_FOLDER) or libraries.is_in(file, *_OF_OPERATIONS)


class _Call(NamedTuple):
    """A line of the user's that is on the stack."""

    at: Location | None = None
    entry: str | None = None
    """The file that it calls, if that is a library's."""


def _calls(frame: FrameType | None) -> tuple[_Call, _Call]:
    """Returns the user's innermost line, and the outermost that calls into JAX or a library built on it."""
    called = entered = None
    callee = ""
    # What runs eagerly inside a jitted function belongs to a line of that function.
    while frame is not None and not (called and stack.traces_a_jit(frame.f_code)):
        file = frame.f_code.co_filename
        if is_users(file):
            call = _Call(Location(file, frame.f_lineno), in_package(callee) if _package(callee) else None)
            called = called or call
            entered = call if _is_framework(callee) else entered
        if not provenance.only_passes_on(frame.f_code):
            callee = file
        frame = frame.f_back
    return called or _Call(), entered or called or _Call()


def holder_of(function: Any, frame: FrameType | None) -> Any:
    """Returns the library's object that has a jit of this function as an attribute, and whose method calls it."""
    while frame is not None and not is_users(frame.f_code.co_filename):
        if "self" in (*frame.f_code.co_varnames[:1], *frame.f_code.co_freevars):
            candidate = frame.f_locals.get("self")
            if any(is_a(one, JITTED) and one.__wrapped__ is function for one in attributes(candidate).values()):
                return candidate
        frame = frame.f_back
    return None


def _initialiser(frame: FrameType | None) -> str | None:
    while frame is not None:
        for library, functions in _INITIALISERS.items():
            if frame.f_code.co_name in functions and libraries.is_in(frame.f_code.co_filename, library):
                return library
        frame = frame.f_back
    return None


def _is_transformed(frame: FrameType | None) -> bool:
    while frame is not None and stack.role(frame.f_code) not in ("derivative", "vmap"):
        frame = frame.f_back
    return frame is not None


def _library(frame: FrameType | None) -> str | None:
    """Returns the library that the user's line called, if it makes this call.

    A library's jit wrapper does not count.
    """
    found = None
    while frame is not None and not is_users(frame.f_code.co_filename):
        if stack.role(frame.f_code) != "wrapper" and (package := _package(frame.f_code.co_filename)):
            found = package
        frame = frame.f_back
    return found


@functools.cache
def _package(file: str) -> str | None:
    package = ownership.package_of(file)
    return None if package == "jax" else package


def _unwrap(function: Any) -> tuple[list[CodeType], list[str]]:
    """Returns the code of each layer, outermost first, and the positional parameters that are not bound yet."""
    codes, bound = [], 0
    for _ in range(_DEEPEST):
        if is_a(function, types.FunctionType):
            codes.append(function.__code__)
        stored = attributes(function)
        if is_a(function, functools.partial):
            function, bound = function.func, bound + len(function.args)
        elif is_a(function, types.MethodType):
            function, bound = function.__func__, bound + 1
        elif (inner := inspect.getattr_static(function, "__wrapped__", None)) is not None and callable(inner):
            function = inner
        elif type(function).__module__.startswith("equinox") and (inner := stored.get("func") or stored.get("fn")):
            function, bound = inner, bound + len(stored.get("args", ()))
        elif is_a(call := inspect.getattr_static(type(function), "__call__", None), types.FunctionType):
            function, bound = call, bound + 1
        else:
            break
    return codes, list(codes[-1].co_varnames[bound : codes[-1].co_argcount]) if codes else []


def identify(name: str | None, found: stack.Stack, frame: FrameType | None) -> Callee:
    innermost, outermost = _calls(frame)
    called, entered = innermost.at, outermost.at
    call = found.invocation
    if call is None:  # A backward pass, or a stage that the user started by hand.
        defined = stack.origin(found.jaxpr)
        eager = found.transformed and (defined is None or _holds_operations(defined.file))
        entry = (outermost if eager else innermost).entry
        return Callee(name or "unnamed", None, (), defined, called, entered, eager, entry=entry, transformed=True)
    layers = [_unwrap(function) for function in call.functions]
    codes, parameters = layers[0]
    # A decorator may lose the name, and a library's function may wrap none.
    own = next((code for code in reversed(codes) if is_users(code.co_filename)), codes[-1] if codes else None)
    function = own.co_name if own else None
    eager = found.is_primitive or (own is not None and _holds_operations(own.co_filename))
    eager = eager and not (own and is_users(own.co_filename))
    return Callee(
        name or call.primitive or function or "unnamed",
        function,
        tuple(code for codes, _ in layers for code in codes),
        Location(own.co_filename, own.co_firstlineno) if own else None,
        called,
        entered,
        eager,
        tuple(parameters),
        _initialiser(frame) if eager else None,
        _library(frame),
        (outermost if eager else innermost).entry,
        eager and _is_transformed(frame),
    )


def jax_name(given: object) -> str:
    name = str(given)
    return name[4:-1] if name.startswith("jit(") and name.endswith(")") else name

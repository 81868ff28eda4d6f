"""A `build` function's parameters: described for the command line, and converted back from its values."""

from __future__ import annotations

import ast
import enum
import inspect
import math
import pathlib
import types
import typing
from collections.abc import Callable, Sequence
from typing import Any

from jaxlat.protocol.contract import Parameter
from jaxlat.protocol.errors import Absent
from jaxlat.protocol.events import Described

_SCALARS = {bool: "bool", int: "int", float: "float", str: "str"}
_COLLECTIONS = (tuple, list, dict, Sequence)


def describe(build: Callable[..., Any]) -> Described:
    parameters = inspect.signature(build).parameters.values()
    named = (p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    return Described(
        tuple(_describe(p, _annotation(build, p)) for p in named), any(p.kind is p.VAR_KEYWORD for p in parameters)
    )


def convert(build: Callable[..., Any], params: dict[str, Any], optional: Sequence[str] = ()) -> dict[str, Any]:
    """Turn the values that travel as text into enums, paths and collections."""
    parameters = inspect.signature(build).parameters
    described = describe(build)
    params = {name: value for name, value in params.items() if name in parameters or name not in optional}
    _require_known(described, params)
    converted = dict(params)
    for name, value in params.items():
        if name in parameters and isinstance(value, str):
            wanted = _wanted(parameters[name], _annotation(build, parameters[name]))
            if _is(wanted, enum.Enum):
                converted[name] = wanted[value]
            elif _is(wanted, pathlib.PurePath):
                converted[name] = wanted(value)
            elif (typing.get_origin(wanted) or wanted) in _COLLECTIONS:
                converted[name] = ast.literal_eval(value)
    return converted


def _require_known(described: Described, params: dict[str, Any]) -> None:
    """Raises `Absent` if the target lacks a parameter or one of its choices, as an earlier revision may."""
    known = {parameter.name: parameter for parameter in described.parameters}
    for name, value in params.items():
        if name not in known and not described.open:
            raise Absent(f"The target has no parameter {name!r}.")
        if name in known and known[name].choices and value is not None and value not in known[name].choices:
            raise Absent(f"The target's parameter {name!r} has no choice {value!r}.")


def _annotation(build: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """Evaluates one parameter's annotation, so that a name imported only for type checking spoils only its own."""
    annotation = parameter.annotation
    namespace = getattr(inspect.unwrap(getattr(build, "func", build)), "__globals__", {})
    try:
        while isinstance(annotation, str):
            annotation = eval(annotation, namespace)
    except Exception:
        return parameter.empty
    return typing.get_args(annotation)[0] if typing.get_origin(annotation) is typing.Annotated else annotation


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if union else (annotation,)


def _wanted(parameter: inspect.Parameter, annotation: Any) -> Any:
    if annotation is parameter.empty:
        return type(parameter.default)
    kinds = [kind for kind in _alternatives(annotation) if kind is not type(None)]
    return kinds[0] if len(kinds) == 1 else Any


def _is(kind: Any, base: type) -> bool:
    return typing.get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, base)


def _describe(parameter: inspect.Parameter, annotation: Any) -> Parameter:
    wanted, choices = _wanted(parameter, annotation), []
    if typing.get_origin(wanted) is typing.Literal:
        kind = "choice"
        choices = [_plain(choice) for choice in typing.get_args(wanted)]
    elif _is(wanted, enum.Enum):
        kind, choices = "choice", list(wanted.__members__)
    elif _is(wanted, pathlib.PurePath):
        kind = "str"
    elif (typing.get_origin(wanted) or wanted) in _COLLECTIONS:
        kind = "literal"
    elif wanted is int and annotation is parameter.empty:
        kind = "number"  # `scale=1` often means a float.
    else:
        kind = _SCALARS.get(wanted, "any")
    required = parameter.default is parameter.empty
    default = None if required else _plain(parameter.default)
    return Parameter(
        parameter.name,
        kind,
        default=float(default) if kind == "float" and type(default) is int else default,
        choices=tuple(choices),
        required=required,
        optional=parameter.default is None or type(None) in _alternatives(annotation),
    )


def _plain(value: Any) -> Any:
    """Returns a default as a report gives it. That is the same in every process, so it never holds an address."""
    if isinstance(value, enum.Enum):
        return value.name
    if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, (float, pathlib.PurePath)):
        return str(value)
    if type(value) in (tuple, list, dict):
        try:
            return repr(ast.literal_eval(repr(value)))
        except Exception:
            pass
    return getattr(value, "__name__", type(value).__name__)

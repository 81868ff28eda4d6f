"""Extend Typer with groups of shared options, and with help that shows no type after a flag."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

from typer.core import TyperCommand, TyperGroup, TyperOption


class Except:
    """Annotates a group with the options that a command lacks, and those that it declares its own way."""

    def __init__(self, *lacking: str, **own: Any) -> None:
        self.lacking, self.own = lacking, own


def with_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """Returns the command as Typer must see it: with a parameter for each option."""
    groups: dict[str, tuple[Any, list[str]]] = {}
    flat = []
    for parameter in inspect.signature(command).parameters.values():
        annotation = parameter.annotation
        group, exceptions = get_args(annotation)[:2] if get_origin(annotation) is Annotated else (annotation, Except())
        if not dataclasses.is_dataclass(group):
            flat.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
            continue
        fields = [field for field in dataclasses.fields(group) if field.name not in exceptions.lacking]
        groups[parameter.name] = group, [field.name for field in fields]
        flat += [
            inspect.Parameter(
                field.name,
                parameter.KEYWORD_ONLY,
                default=field.default,
                annotation=exceptions.own.get(field.name, field.type),
            )
            for field in fields
        ]

    @functools.wraps(command)
    def flattened(**given: Any) -> Any:
        grouped = {name: group(**{key: given.pop(key) for key in keys}) for name, (group, keys) in groups.items()}
        return command(**given, **grouped)

    vars(flattened)["__signature__"] = inspect.Signature(flat)
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return flattened


def _bare_flags(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))


class CommandGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))

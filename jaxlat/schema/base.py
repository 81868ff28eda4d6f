"""The base of every model, and validation errors in plain words."""

import typing
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from jaxlat.errors import did_you_mean


class Model(BaseModel):
    # A later release may add fields to a report, so an unknown one is passed over.
    model_config = ConfigDict(
        frozen=True,
        extra="ignore",
        allow_inf_nan=False,
        defer_build=True,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=False,
    )


class StrictModel(Model):
    # For what users write, where an unknown key is a misspelt one.
    model_config = ConfigDict(extra="forbid")


def explain_invalid(error: ValidationError, model: type[BaseModel]) -> str:
    """Describes the first problem. An unknown key comes before a missing one, which it usually misspells."""
    problem = min(error.errors(include_url=False), key=lambda e: e["type"] != "extra_forbidden")
    path = problem["loc"]
    if problem["type"] == "extra_forbidden":
        known = _keys_at(model, path[:-1])
        where = f" in {_format_path(path[:-1])}" if len(path) > 1 else ""
        return f"unknown key {path[-1]!r}{where}.{did_you_mean(str(path[-1]), known)} Keys: {', '.join(known)}."
    if problem["type"] == "missing":
        return f"{_format_path(path)} is missing."
    return f"{_format_path(path)}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."


def _format_path(path: tuple[int | str, ...]) -> str:
    # Pydantic ends the path of a union with the member that it tried.
    parts = [p for p in path if p not in ("str", "int", "float", "bool") and "[" not in str(p)]
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(".")


def _keys_at(model: type[BaseModel], path: tuple[int | str, ...]) -> list[str]:
    for part in path:
        if isinstance(part, str) and part in model.model_fields:
            model = _model_in(model.model_fields[part].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)

"""Hide secrets in every report, snapshot and journal line on its way out."""

from __future__ import annotations

import copy
import dataclasses
import functools
import os
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from jaxlat.host import redaction

P = ParamSpec("P")
T = TypeVar("T")

_FIGURES = frozenset({int, float, bool, type(None)})


def redacted(model: T) -> T:
    """Returns the model with the secrets in its text hidden. A part that needs no change is not copied."""
    redaction.learn(os.environ)
    result: T = _public(model)
    return result


def redacts(make: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(make)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return redacted(make(*args, **kwargs))

    return call


def _public(value: Any) -> Any:
    if isinstance(value, str):
        text = redaction.public(value)
        return value if text == value else text
    if isinstance(value, list):
        items = [item if type(item) in _FIGURES else _public(item) for item in value]
        return items if any(new is not old for new, old in zip(items, value, strict=True)) else value
    if isinstance(value, dict):
        entries = {_public(key): _entry(key, item) for key, item in value.items()}
        return value if all(key in value and value[key] is item for key, item in entries.items()) else entries
    if hasattr(value, "model_copy") or dataclasses.is_dataclass(value):
        fields = ((name, item) for name, item in vars(value).items() if type(item) not in _FIGURES)
        if changed := {name: new for name, item in fields if (new := _public(item)) is not item}:
            value = copy.copy(value)
            vars(value).update(changed)
    return value


def _entry(key: object, item: Any) -> Any:
    """Redacts one entry of a dict. Its value is hidden whole if its name shows it to be a secret."""
    if type(item) in _FIGURES:
        return item
    if isinstance(key, str) and redaction.is_secret(key, item) and not item.startswith(redaction.HIDDEN):
        return redaction.HIDDEN
    return _public(item)

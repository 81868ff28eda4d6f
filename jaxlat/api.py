"""The functions that `import jaxlat` offers. Like the command line, they call `jaxlat.commands`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic import ValidationError

from jaxlat.errors import InputError
from jaxlat.measure.progress import Control, OnlyNews, SampleLines
from jaxlat.notation.values import MOST_POINTS, TooManyPoints
from jaxlat.render.document import say
from jaxlat.schema.base import explain_invalid
from jaxlat.schema.config import SweepRequest
from jaxlat.targets.requests import of_either

if TYPE_CHECKING:
    from jaxlat.live.watcher import Watcher
    from jaxlat.schema.explain import ExplainReport
    from jaxlat.schema.report import Report, SweepReport

FilePath: TypeAlias = str | os.PathLike[str]
_OPTIONS = {*SweepRequest.model_fields, "progress"} - {"target", "script", "budget"}


def watch() -> Watcher:
    """Returns a context manager that records what this process traces and compiles, and why again.

        with jaxlat.watch() as watcher:
            train()
        print(watcher.report)

    It can be nested and used again, and leaves no hook behind.
    """
    from jaxlat.live.watcher import Watcher

    return Watcher()


def explain(fn: Callable[..., Any] | FilePath, /, *args: Any, **kwargs: Any) -> ExplainReport:
    """Finds where the first call of `fn(*args, **kwargs)` spends its time, down to the line.

    `fn` is plain or jitted. It is traced and lowered here, and compiled and run in a cold process, so your arguments
    and JAX's caches stay as they were. In place of `fn`, it takes a target with keywords as for `sweep`.
    """
    if callable(fn):
        from jaxlat.live.explaining import explain_call

        return explain_call(fn, args, kwargs)
    from jaxlat.commands.explain import run

    if not isinstance(fn, (str, os.PathLike)) or args:
        raise InputError("explain takes a function and then its arguments: explain(fn, x), and not explain(fn(x)).")
    (request, *others), _, control = _requests_of(_text(fn), kwargs, usual_samples=1)
    if others or _text(fn).lower().endswith(".toml"):
        raise InputError("explain takes one target, and no config.")
    return run(request, control=control)


def sweep(target: FilePath, /, **values: Any) -> SweepReport:
    """Time each stage of a first call in cold processes, and see how it grows.

        jaxlat.sweep("srgan", blocks="0..5")
        jaxlat.sweep("model.py:build", depth=[1, 4, 16], mode="pullback", samples=1)

    `target` is a built-in's name, a builder's path, a capture or a config. Keywords are its parameters, or the keys
    of a config; `params={...}` holds a parameter whose name is one of those. `progress=True` prints a line a sample.
    A point that fails is a row of the report, and no exception.
    """
    from jaxlat.commands.sweep import run

    requests, base, control = _requests_of(_text(target), values)
    return run(requests, base, control=control)


def load(path: FilePath, /, *more: FilePath) -> Report:
    """Returns a saved report of any kind, or the parts of a sweep as one."""
    from jaxlat.commands import show

    return show.load(*map(_text, (path, *more)))


def _text(path: object) -> str:
    if callable(path):
        raise InputError("a cold process cannot be given a function. Name it, as in 'model.py:build', or use explain.")
    if not isinstance(path, (str, os.PathLike)):
        raise InputError(f"expected a name or a path, and got {type(path).__name__}.")
    return os.fsdecode(path)


def _requests_of(
    target: str, keywords: Mapping[str, Any], usual_samples: int | None = None
) -> tuple[list[SweepRequest], Path, Control]:
    """Reads keywords as the command line reads options: jaxlat's own are jaxlat's, and the rest are parameters."""
    plain = {name: _plain(value) for name, value in keywords.items()}
    options = {name: value for name, value in plain.items() if name in _OPTIONS and value is not None}
    named = {name: f'params={{"{name}": ...}}' for name in options}
    control = Control(SampleLines(say) if options.pop("progress", False) else _NoSampleLines(say), options_given=named)
    given = _checked({"samples": usual_samples} | options if usual_samples else options)
    params = _checked({"params": {name: value for name, value in plain.items() if name not in _OPTIONS}})["params"]
    # On the command line, a parameter without a value is a flag.
    params = {name: [None] if value is None else value for name, value in (given.get("params", {}) | params).items()}
    return *of_either(target, given | {"params": params}), control


class _NoSampleLines(OnlyNews):
    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    try:
        request = SweepRequest.model_validate({"target": "any", **options})
    except ValidationError as error:
        raise InputError(explain_invalid(error, SweepRequest)) from None
    return {name: getattr(request, name) for name in options}


def _plain(value: Any) -> Any:
    """Converts a keyword's value to what a config would hold."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = [_plain(item) for _, item in zip(range(MOST_POINTS + 1), value, strict=False)]
        if len(items) > MOST_POINTS:
            raise TooManyPoints(f"a keyword has over {MOST_POINTS:,} values")
        return items
    return value

"""The functions that `import jaxlat` offers. They and the command line are two callers of `jaxlat.api`."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from jaxlat import api
from jaxlat.errors import InputError

if TYPE_CHECKING:
    from jaxlat.live.watcher import Watcher
    from jaxlat.schema.explain import ExplainReport
    from jaxlat.schema.report import Report, SweepReport

FilePath: TypeAlias = str | os.PathLike[str]


def watch() -> Watcher:
    """A context manager that records what this process traces and compiles, and why again.

        with jaxlat.watch() as watcher:
            train()
        print(watcher.report)

    It can be nested and used again, and leaves no hook behind.
    """
    from jaxlat.live.watcher import Watcher

    return Watcher()


def explain(fn: Callable[..., Any] | FilePath, /, *args: Any, **kwargs: Any) -> ExplainReport:
    """Where the first call of `fn(*args, **kwargs)` spends its time, down to the line.

    `fn` is plain or jitted. It is traced and lowered here, and compiled and run in a cold process, so your arguments
    and JAX's caches stay as they were. In place of `fn`, it takes a target with keywords as for `sweep`.
    """
    if callable(fn):
        from jaxlat.live.explaining import explain_call

        return explain_call(fn, args, kwargs)
    from jaxlat.keywords import requests_of

    if not isinstance(fn, (str, os.PathLike)) or args:
        raise InputError("explain takes a function and then its arguments: explain(fn, x), and not explain(fn(x)).")
    (request, *others), _, control = requests_of(_text(fn), kwargs, usual_samples=1)
    if others or _text(fn).lower().endswith(".toml"):
        raise InputError("explain takes one target, and no config.")
    return api.explain(request, control=control)


def sweep(target: FilePath, /, **values: Any) -> SweepReport:
    """Time each stage of a first call in cold processes, and see how it grows.

        jaxlat.sweep("srgan", blocks="0..5")
        jaxlat.sweep("model.py:build", depth=[1, 4, 16], mode="pullback", samples=1)

    `target` is a built-in's name, a builder's path, a capture or a config. Keywords are its parameters, or the keys
    of a config; `params={...}` holds a parameter whose name is one of those. `progress=True` prints a line a sample.
    A point that fails is a row of the report, and no exception.
    """
    from jaxlat.keywords import requests_of

    requests, base, control = requests_of(_text(target), values)
    return api.sweep(requests, base, control=control)


def load(path: FilePath, /, *more: FilePath) -> Report:
    """A saved report of any kind, or the parts of a sweep as one."""
    return api.load(*map(_text, (path, *more)))


def _text(path: object) -> str:
    if callable(path):
        raise InputError("a cold process cannot be given a function. Name it, as in 'model.py:build', or use explain.")
    if not isinstance(path, (str, os.PathLike)):
        raise InputError(f"expected a name or a path, and got {type(path).__name__}.")
    return os.fsdecode(path)

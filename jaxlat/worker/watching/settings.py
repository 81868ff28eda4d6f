"""Notice which of JAX's debugging options are on, where each was set, and the time that goes to each."""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from types import FrameType
from typing import Any

import jax

from jaxlat.host.places import ownership, users_frame
from jaxlat.jax_compat.frame_names import WORK_OF_OPTIONS
from jaxlat.protocol.records import Location
from jaxlat.protocol.script_events import DISABLE_JIT, SettingCost

_OPTIONS = (DISABLE_JIT, *WORK_OF_OPTIONS)


class Settings:
    def __init__(self) -> None:
        self._on: dict[str, Location | None] = {}
        self._seconds: dict[tuple[str, Location | None], float] = defaultdict(float)
        self._last_sample = time.monotonic()

    @contextlib.contextmanager
    def followed(self) -> Iterator[None]:
        """Wraps the functions that set the options, while the block runs.

        Reading the options instead would give no line, and JAX turns `jax_disable_jit` off for each eager operation.
        """
        values, update, disable_jit = jax.config.values, jax.config.update, jax.disable_jit
        self._on = {name: _line_that_names(name.upper()) for name in _OPTIONS if values.get(name)}

        @functools.wraps(update)
        def noting_update(name: str, val: Any) -> None:
            update(name, val)  # type: ignore[no-untyped-call]
            if name in _OPTIONS:
                self._set(name, bool(val), _direct_caller())

        @functools.wraps(disable_jit)
        @contextlib.contextmanager
        def noting_disable_jit(disable: bool = True) -> Iterator[None]:
            before = self._on
            if at := _direct_caller():  # A library's own block is not the user's to remove.
                self._set(DISABLE_JIT, disable, at)
            try:
                with disable_jit(disable):
                    yield
            finally:
                self._set(DISABLE_JIT, DISABLE_JIT in before, before.get(DISABLE_JIT))

        jax.config.update, jax.disable_jit = noting_update, noting_disable_jit  # type: ignore[method-assign]
        try:
            yield
        finally:
            jax.config.update, jax.disable_jit = update, disable_jit  # type: ignore[method-assign]

    def _set(self, name: str, is_on: bool, at: Location | None) -> None:
        """Replaces the whole table, because the sampling thread may be reading it."""
        others = {other: at for other, at in self._on.items() if other != name}
        self._on = others | {name: at} if is_on else others

    @property
    def any_is_on(self) -> bool:
        return bool(self._on)

    def sample(self, frame: FrameType | None, is_in_jax: bool) -> bool:
        """Gives the time since the last sample to the option that the thread is working for, if there is one.

        `is_in_jax` says whether the thread is in a stage or in dispatch. Returns whether it is making a check.
        """
        now = time.monotonic()
        seconds, self._last_sample, options = now - self._last_sample, now, self._on
        if not options:
            return False
        functions = {one.f_code.co_name for one in _outwards(frame)} if is_in_jax else set()
        checking = next((name for name in options if functions.intersection(WORK_OF_OPTIONS.get(name, ()))), None)
        cause = checking or (DISABLE_JIT if is_in_jax else None)
        for name, at in options.items():
            self._seconds[name, at] += seconds if name == cause else 0.0
        return checking is not None

    def take_costs(self) -> list[SettingCost]:
        """Returns the costs since the last call."""
        seconds, self._seconds = self._seconds, defaultdict(float)
        return [SettingCost(name, at, spent) for (name, at), spent in seconds.items()]


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _direct_caller() -> Location | None:
    """Returns the line that has called one of the hooks, if it is the user's and not a library's."""
    for frame in _outwards(sys._getframe()):
        if (package := ownership.package_of(frame.f_code.co_filename)) is not None:
            return None if package else Location(frame.f_code.co_filename, frame.f_lineno)
    return None


def _line_that_names(variable: str) -> Location | None:
    """Returns the last line that names this environment variable before JAX's import, in a file that imports JAX."""
    frame = users_frame(sys._getframe()) if variable in os.environ else None
    while frame is not None:
        file = frame.f_code.co_filename
        with contextlib.suppress(SyntaxError, ValueError):
            nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
            lines = [node.lineno for node in nodes if isinstance(node, ast.Constant) and node.value == variable]
            if earlier := [line for line in lines if line <= frame.f_lineno]:
                return Location(file, max(earlier))
        frame = users_frame(frame.f_back)
    return None

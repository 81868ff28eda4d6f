"""Hooks on Python's import system: time imports, and never load stale bytecode."""

from __future__ import annotations

import hashlib
import importlib.machinery
import inspect
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from jaxlat.host.places import is_installed, ownership, shorten, users_frame
from jaxlat.protocol.events import ModuleFiles
from jaxlat.protocol.records import Import

# CPython calls `_find_and_load` only for a module that is not loaded yet, so wrapping it costs nothing on
# the `import` statements that JAX executes while tracing.
_machinery: Any = sys.modules["_frozen_importlib"]


@contextmanager
def timed() -> Iterator[list[Import]]:
    """Collect the outermost imports of a stretch of code."""
    imports: list[Import] = []
    original, depth = _machinery._find_and_load, 0

    def find_and_load(name: str, *rest: Any) -> Any:
        nonlocal depth
        if name in sys.modules:
            return original(name, *rest)
        depth += 1
        started = time.perf_counter()
        try:
            return original(name, *rest)
        finally:
            depth -= 1
            if depth == 0 and name in sys.modules:
                frame = users_frame(sys._getframe())
                file, line = (shorten(frame.f_code.co_filename), frame.f_lineno) if frame else (None, None)
                imports.append(Import(name, time.perf_counter() - started, file, line))

    _machinery._find_and_load = find_and_load
    try:
        yield imports
    finally:
        _machinery._find_and_load = original


def compile_users_sources(loaded: Callable[[str, str], None]) -> None:
    """Compile the user's modules from source, and tell `loaded` each one's path and SHA-256.

    Bytecode is matched to its source by size and whole seconds, so it can be stale after a quick edit.
    """
    loader: Any = importlib.machinery.SourceFileLoader
    original = loader.get_code

    def get_code(self: Any, name: str) -> CodeType | None:
        if not ownership.is_users(self.path):
            return original(self, name)  # type: ignore[no-any-return]
        source = self.get_data(self.path)
        loaded(self.path, hashlib.sha256(source).hexdigest())
        return self.source_to_code(source, self.path)  # type: ignore[no-any-return]

    loader.get_code = get_code


def module_files() -> ModuleFiles:
    """Returns the file of each loaded module. Attributes are read as stored: asking a lazy module would load it."""
    files = {name: inspect.getattr_static(module, "__file__", None) for name, module in list(sys.modules.items())}
    python = os.path.dirname(os.__file__) + os.sep
    return ModuleFiles(
        {
            name: os.path.realpath(file)
            for name, file in files.items()
            if isinstance(file, str) and (is_installed(file) or not file.startswith(python))
        }
    )

"""Import a builder as Python would."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxlat.errors import did_you_mean
from jaxlat.host.places import ownership, shorten
from jaxlat.protocol.errors import Absent, ContractError
from jaxlat.worker.boot import unload_shadowed_modules
from jaxlat.worker.program.contract import kind_of


def locate(location: str) -> None:
    """Put the target on `sys.path` as Python would, and count its code as the user's wherever it is."""
    sys.argv = [location]
    if location.endswith(".py"):
        sys.path.insert(0, os.path.dirname(location))
        ownership.own.append(location)
    elif not location.startswith("jaxlat."):
        sys.path.insert(0, os.getcwd())
        top = location.partition(".")[0]
        try:
            spec = importlib.util.find_spec(top)
        except ModuleNotFoundError:  # A revision lacks it, as importing it will say.
            spec = None
        if spec is not None:
            folders = [folder + os.sep for folder in spec.submodule_search_locations or ()]
            ownership.own.extend(folders or [str(spec.origin)])
    unload_shadowed_modules()


def load(location: str, function: str) -> Callable[..., Any]:
    module = _import_file(Path(location)) if location.endswith(".py") else _import_module(location)
    ownership.note_libraries()
    found: Any = module
    for name in function.split("."):
        if not hasattr(found, name):
            own = [k for k, v in vars(module).items() if inspect.isfunction(v) and v.__module__ == module.__name__]
            listing = f" It defines: {', '.join(own[:12])}." if own else ""
            raise Absent(f"{shorten(location)} has no function {function!r}.{did_you_mean(name, own)}{listing}")
        found = getattr(found, name)
    if not callable(found):
        raise ContractError(f"{function} in {shorten(location)} is {kind_of(found)}, not a function.")
    return found  # type: ignore[no-any-return]


def _import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name and f"{name}.".startswith(f"{error.name}."):
            raise Absent(
                f"There is no module {name!r} in the working folder or installed for {sys.executable}. "
                "To use your own environment, add --python PATH."
            ) from None
        raise


def _import_file(path: Path) -> ModuleType:
    if not os.path.lexists(path):
        raise Absent(f"There is no file {shorten(str(path))}.")
    parts, root = [path.stem], path.parent
    while (root / "__init__.py").exists() and root.name.isidentifier():
        parts.insert(0, root.name)
        root = root.parent
    if len(parts) > 1 and path.stem.isidentifier() and parts[0] not in sys.modules:
        # Inside a package, relative imports must work too.
        sys.path.insert(0, str(root))
        return importlib.import_module(".".join(parts))
    name = path.stem if path.stem not in sys.modules and "." not in path.stem else "__jaxlat_target__"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    # Dataclasses, pickling and Flax look a class's module up by name.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

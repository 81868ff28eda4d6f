"""Make one side of `check --against` import its own tree, however the project is installed."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from jaxlat.host.places import is_installed
from jaxlat.protocol.entry import TREES_VARIABLE, WATCH_SITE
from jaxlat.worker.process.write_guard import WriteGuard

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
"""An environment inside the repository may hold a whole Python."""


_INSTRUMENT = ("jaxlat.worker", "jaxlat.jax_compat", "jaxlat.rolling", "jaxlat.protocol", "jaxlat.host")


class Relocation:
    def __init__(self, root: str, tree: str) -> None:
        """`root` is the user's working tree; `tree` is that too, or a revision's copy of it."""
        self._root, self._tree = root, tree
        self.package_folders = [tree, os.path.join(tree, "src")]

    def install(self) -> None:
        sys.path[:] = map(self.moved, sys.path)
        sys.meta_path.insert(0, self)
        sys.dont_write_bytecode = True
        if self._tree != self._root:
            WriteGuard(self._root, self._tree).install()

    def pass_to_children(self) -> None:
        """Makes each Python that this process starts relocate its imports too, through jaxlat's `sitecustomize`."""
        os.environ[TREES_VARIABLE] = f"{self._root}\n{self._tree}"
        entries = [
            entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry not in ("", WATCH_SITE)
        ]
        os.environ["PYTHONPATH"] = os.pathsep.join([WATCH_SITE, *entries])

    def moved(self, path: str) -> str:
        real = os.path.realpath(path)
        inside = (real + os.sep).startswith(self._root + os.sep) and not is_installed(real + os.sep)
        stays = not inside or (path + os.sep).startswith((self._tree + os.sep, _STANDARD_LIBRARY))
        return path if stays else self._tree + real[len(self._root) :]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.startswith(_INSTRUMENT):
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        place = next(iter(spec.submodule_search_locations or ()), spec.origin) if spec else None
        if place and os.path.isabs(place) and self.moved(place) != place:  # An editable install's own finder.
            spec = PathFinder.find_spec(name, [os.path.dirname(self.moved(place))])
            if spec is None:
                raise ModuleNotFoundError(f"No module named {name!r} in that revision", name=name)
        elif path is None and place and is_installed(place):  # A copy, installed from who knows which revision.
            for folder in self.package_folders:
                if os.path.isfile(os.path.join(folder, name, "__init__.py")):
                    return PathFinder.find_spec(name, [folder])
        return spec

"""Whether each side of `check --against` ran its own code. It goes by the files that the side really loaded."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from pathlib import PurePath
from typing import NamedTuple


class Stray(NamedTuple):
    """A module that the change touches, and that a side took from somewhere other than its own tree."""

    module: str
    loaded: str
    folder: str | None
    """The repository's folder that holds a module of that name, if one does."""


class Repository:
    def __init__(self, root: str, files: Set[str], changed: Set[str]) -> None:
        self._root, self._files, self._changed = root, files, changed
        self._by_name: dict[str, list[PurePath]] = defaultdict(list)
        for name in files:
            self._by_name[os.path.basename(name)].append(PurePath(name))
        self._touched = {str(part) for name in changed for part in (name, *PurePath(name).parents)}

    def strays(self, tree: str, modules: Mapping[str, str]) -> Iterator[Stray]:
        """Yields the changed modules that were loaded from outside `tree`.

        `modules` has the real path of each module.
        """
        for module, file in modules.items():
            if _within(file, tree) in self._files:
                continue
            folder = next(self._changed_homes(module, file), None)
            if folder is not None or _within(file, self._root) in self._changed:
                yield Stray(module, file, folder)

    def _changed_homes(self, module: str, file: str) -> Iterator[str]:
        """Yields the folders from which this module could be imported, and whose package of that name has changed."""
        steps, name = module.split("."), os.path.basename(file)
        if name != "__init__.py" and name != f"{steps[-1]}.py":
            return
        tail = (*steps, name) if name == "__init__.py" else (*steps[:-1], name)
        for path in self._by_name.get(name, ()):
            if path.parts[-len(tail) :] == tail:
                folder = PurePath(*path.parts[: -len(tail)])
                if str(folder / "__init__.py") not in self._files and str(folder / tail[0]) in self._touched:
                    yield str(folder)


def _within(file: str, folder: str) -> str | None:
    return file[len(folder) + 1 :] if file.startswith(folder + os.sep) else None

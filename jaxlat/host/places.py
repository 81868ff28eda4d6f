"""Which files are the user's own, as opposed to a library's, Python's or jaxlat's."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from types import FrameType

from jaxlat.host import cells
from jaxlat.host.libraries import library_folders

_PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
_START = os.getcwd()
"""The measured code may change folder."""
_MODELS = os.path.join(_PACKAGE, "models") + os.sep
INSTRUMENT_FOLDERS = tuple(os.path.join(_PACKAGE, name, "") for name in ("worker", "jax_compat", "rolling"))
"""These hold the code of jaxlat's that can be on the stack while JAX traces or compiles."""
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


@dataclass
class Ownership:
    """Says whose code a file is. It is plain data, so that the parent can apply it to a dead worker's stack."""

    own: list[str] = field(default_factory=lambda: [_MODELS])
    foreign: list[str] = field(default_factory=lambda: [os.path.dirname(os.__file__) + os.sep, _PACKAGE + os.sep])

    def is_users(self, path: str) -> bool:
        if path.startswith(tuple(self.own)) or cells.name_of(path):
            return True
        return not (path.startswith(("<", *self.foreign)) or not path.endswith(".py") or is_installed(path))

    def package_of(self, path: str) -> str | None:
        """Returns a file's top-level package.

        That is empty for the user's code, and `None` for Python's or jaxlat's.
        """
        if self.is_users(path):
            return ""
        if path.startswith(_PACKAGE + os.sep):
            return None
        name = in_package(path).partition(os.sep)[0].removesuffix(".py")
        if name == "jaxlib":
            return "jax"
        return name if name.isidentifier() else None

    def adopt(self, package: str) -> bool:
        """Count a package as the user's own, if it is there."""
        try:
            spec = find_spec(package)
        except (ImportError, ValueError):
            return False
        if spec is not None:
            self.own += [folder + os.sep for folder in spec.submodule_search_locations or ()] or [str(spec.origin)]
        return spec is not None

    def note_libraries(self) -> None:
        self.foreign += [folder for folder in library_folders() if folder not in self.foreign]


def is_installed(path: str) -> bool:
    return any(part in path for part in _INSTALLED)


def in_package(path: str) -> str:
    """Returns an installed file's path from its package on, as `optax/_src/alias.py`. Any other is unchanged."""
    for part in _INSTALLED:
        if part in path:
            return path.rpartition(part)[2]
    roots = (os.path.dirname(folder.rstrip(os.sep)) for folder in library_folders() if path.startswith(folder))
    return next((os.path.relpath(path, root) for root in roots), path)


ownership = Ownership()


def shorten(path: str, folder: str | None = None) -> str:
    """Returns a path as reports give it: relative to the working folder or the package, where it is inside one."""
    if cell := cells.name_of(path):
        return cell
    if path.startswith(_PACKAGE + os.sep):
        return os.path.relpath(path, os.path.dirname(_PACKAGE))
    return path.removeprefix((folder or _START).rstrip(os.sep) + os.sep)


def start_here() -> None:
    """Makes paths relative to the present working folder, in a long-lived process that may have changed folder."""
    global _START
    _START = os.getcwd()


def users_frame(frame: FrameType | None) -> FrameType | None:
    """Returns the innermost frame of the user's, from `frame` outwards."""
    while frame is not None and not ownership.is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return frame

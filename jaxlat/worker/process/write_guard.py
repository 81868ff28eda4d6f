"""Keep an earlier revision from changing the user's files, or reading their new versions, as an absolute path could."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxlat.protocol.entry import BEGAN_SUFFIX
from jaxlat.worker.process.file_hooks import FileHooks, How


def _inside(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


class WriteGuard(FileHooks):
    def __init__(self, root: str, tree: str) -> None:
        self._root, self._tree, self._began = root, tree, os.path.getmtime(tree + BEGAN_SUFFIX)
        caches = (value for name, value in os.environ.items() if "CACHE" in name or name == "HF_HOME")
        usual = tempfile.gettempdir(), os.path.dirname(tree), os.path.expanduser("~/.cache")
        folders = map(os.path.realpath, (*usual, *filter(os.path.isabs, caches)))
        self._free = [tree, *(folder for folder in folders if not _inside(root, folder))]
        """A CI job may keep these inside the working tree."""

    def _is_users(self, named: str, real: str) -> bool:
        if _inside(named, self._tree):
            return not _inside(real, self._tree)
        if any(_inside(real, folder) for folder in self._free):
            return False
        # Elsewhere, both sides may well write the same file. The working tree's side has then written it first.
        is_older = os.path.isfile(real) and os.path.getsize(real) > 0 and os.path.getmtime(real) < self._began
        return is_older or _inside(real, self._root)

    def before_write(self, path: str, how: How) -> None:
        if not self._is_users(path, os.path.realpath(path)):
            return
        if not (how == "replace" and os.path.islink(path) and _inside(_real_entry(path), self._tree)):
            raise _refusal(path)
        os.unlink(path)  # The revision gets a file of its own in place of the link.

    def before_change(self, path: str) -> None:
        if self._is_users(path, _real_entry(path)):
            raise _refusal(path)

    def to_read(self, path: str) -> str | None:
        real = os.path.realpath(path)
        if not _inside(real, self._root) or _inside(real, self._tree):
            return None
        own = self._tree + real[len(self._root) :]
        return own if os.path.isfile(own) else None

    def install(self) -> None:
        super().install()
        with contextlib.suppress(ImportError):
            import _sqlite3

            _sqlite3.connect = functools.partial(self._connect, _sqlite3.connect)

    def _connect(self, original: Callable[..., Any], database: Any, *args: Any, **kwargs: Any) -> Any:
        """SQLite opens its files by itself."""
        path = os.path.abspath(os.fsdecode(database))
        if not kwargs.get("uri") and self._is_users(path, os.path.realpath(path)):
            return original(f"{Path(path).as_uri()}?mode=ro", *args, **kwargs | {"uri": True})
        return original(database, *args, **kwargs)


def _real_entry(path: str) -> str:
    """Resolves the links in its folder, but not the path's own."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _refusal(path: str) -> PermissionError:
    return PermissionError(errno.EACCES, "jaxlat does not let the earlier revision change your files", path)

"""Keep an earlier revision from changing the user's files, or reading their new versions, as an absolute path could."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import shutil
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxlat.protocol.entry import BEGAN_SUFFIX
from jaxlat.worker.process.file_hooks import FileHooks, How


class WriteRefused(PermissionError):
    def __init__(self, path: str) -> None:
        super().__init__(errno.EACCES, "jaxlat does not let the earlier revision change your files", path)


def _inside(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


class WriteGuard(FileHooks):
    def __init__(self, root: str, tree: str) -> None:
        self._root = root
        self._tree = tree
        self._began = os.path.getmtime(tree + BEGAN_SUFFIX)
        self._copies = f"{tree}.copies"
        self._made: set[str] = set()
        caches = (value for name, value in os.environ.items() if "CACHE" in name or name == "HF_HOME")
        usual = tempfile.gettempdir(), os.path.dirname(tree), os.path.expanduser("~/.cache")
        folders = map(os.path.realpath, (*usual, *filter(os.path.isabs, caches)))
        self._free = [tree, *(folder for folder in folders if not _inside(root, folder))]
        """A CI job may keep these inside the working tree."""

    def _is_free(self, real: str) -> bool:
        return any(_inside(real, folder) for folder in self._free)

    def _is_in_checkout(self, named: str, real: str) -> bool:
        """Whether it is the checkout's own, or is reached by one of the links that stand for ignored files."""
        if _inside(named, self._tree):
            return not _inside(real, self._tree)
        return _inside(real, self._root) and not self._is_free(real)

    def _has_contents(self, real: str) -> bool:
        """Whether it is a file with something to lose, which this process has not made itself."""
        return not self._is_free(real) and real not in self._made and os.path.isfile(real) and os.path.getsize(real) > 0

    def to_write(self, path: str, how: How) -> str | None:
        real = os.path.realpath(path)
        if self._is_in_checkout(path, real):
            if not (how == "replace" and os.path.islink(path) and _inside(_real_entry(path), self._tree)):
                raise WriteRefused(path)
            os.unlink(path)  # The revision gets a file of its own in place of the link.
            return None
        if not self._has_contents(real):
            self._made.add(real)
            return None
        # Both sides may well write the same file elsewhere, so the revision gets a copy and no error.
        copy = self._copies + real
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        if how != "replace" and not os.path.lexists(copy):
            shutil.copyfile(real, copy)
        return copy

    def before_change(self, path: str) -> None:
        real = _real_entry(path)
        if self._is_in_checkout(path, real) or (self._has_contents(real) and os.lstat(real).st_mtime < self._began):
            raise WriteRefused(path)

    def to_read(self, path: str) -> str | None:
        real = os.path.realpath(path)
        if _inside(os.path.abspath(path), self._tree) or self._is_free(real):
            return None
        if not _inside(real, self._root):
            copy = self._copies + real
            return copy if os.path.lexists(copy) and not stat.S_ISDIR(os.lstat(copy).st_mode) else None
        own = self._tree + real[len(self._root) :]
        return own if os.path.lexists(os.path.dirname(own)) else None

    def install(self) -> None:
        super().install()
        with contextlib.suppress(ImportError):
            import _sqlite3

            _sqlite3.connect = functools.partial(self._connect, _sqlite3.connect)

    def _connect(self, original: Callable[..., Any], database: Any, *args: Any, **kwargs: Any) -> Any:
        """Guards `sqlite3.connect`. SQLite opens its files by itself, so Python's file functions do not see them."""
        path = os.path.abspath(os.fsdecode(database))
        if kwargs.get("uri") or database in ("", ":memory:"):
            return original(database, *args, **kwargs)
        if self._is_in_checkout(path, os.path.realpath(path)):
            return original(f"{Path(path).as_uri()}?mode=ro", *args, **kwargs | {"uri": True})
        return original(self.to_write(path, "update") or database, *args, **kwargs)


def _real_entry(path: str) -> str:
    """Resolves the links in its folder, but not the path's own."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))

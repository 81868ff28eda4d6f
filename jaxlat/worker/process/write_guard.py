"""Keep an earlier revision's code from changing the user's files, which it can reach by links and absolute paths.

Python's file functions are wrapped. An audit hook would slow tracing, on this side of the comparison alone.
"""

from __future__ import annotations

import builtins
import errno
import functools
import io
import os
import tempfile
from collections.abc import Callable
from typing import Any

from jaxlat.protocol.entry import BEGAN_SUFFIX

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CHANGING_ENTRIES = {"remove": 1, "unlink": 1, "rmdir": 1, "mkdir": 1, "rename": 2, "replace": 2}
"""The functions of `os` that change a folder's entries, and how many paths each takes."""


def install(root: str, tree: str) -> None:
    guard = _Guard(root, tree)
    builtins.open = io.open = guard.around_open(io.open)
    os.open = guard.around_os_open(os.open)
    os.truncate = guard.around_os_open(os.truncate, always=True)
    for name, paths in _CHANGING_ENTRIES.items():
        setattr(os, name, guard.around_entries(getattr(os, name), paths))


def _inside(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


class _Guard:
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

    def _before_write(self, path: Any, replaces: bool) -> None:
        if isinstance(path, int):
            return
        named = os.path.abspath(os.fsdecode(path))
        if not self._is_users(named, os.path.realpath(named)):
            return
        if not (replaces and os.path.islink(named) and _inside(os.path.realpath(os.path.dirname(named)), self._tree)):
            raise _refusal(named)
        os.unlink(named)  # The revision gets a file of its own in place of the link.

    def _before_change(self, path: Any) -> None:
        named = os.path.abspath(os.fsdecode(path))
        if self._is_users(named, os.path.join(os.path.realpath(os.path.dirname(named)), os.path.basename(named))):
            raise _refusal(named)

    def around_open(self, original: Callable[..., Any]) -> Any:
        def guarded(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
            if set(mode) & set("wax+"):
                self._before_write(file, replaces="w" in mode)
            return original(file, mode, *args, **kwargs)

        return _like(original, guarded)

    def around_os_open(self, original: Callable[..., Any], always: bool = False) -> Any:
        def guarded(path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
            if (always or flags & _WRITING) and kwargs.get("dir_fd") is None:
                self._before_write(path, replaces=not always and bool(flags & os.O_TRUNC))
            return original(path, flags, *args, **kwargs)

        return _like(original, guarded)

    def around_entries(self, original: Callable[..., Any], paths: int) -> Any:
        def guarded(*args: Any, **kwargs: Any) -> Any:
            folder = kwargs.get("dir_fd")
            for path in args[:paths]:
                self._before_change(path if folder is None else os.path.join(f"/dev/fd/{folder}", os.fsdecode(path)))
            return original(*args, **kwargs)

        return _like(original, guarded)


def _like(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Any:
    """A `partial`, like a built-in function, does not become a method when a class holds it."""
    return functools.update_wrapper(functools.partial(wrapper), original)


def _refusal(path: str) -> PermissionError:
    return PermissionError(errno.EACCES, "jaxlat does not let the earlier revision change your files", path)

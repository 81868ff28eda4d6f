"""Hear of what Python's file functions are about to do.

They are wrapped, because an audit hook would also be called all through tracing, and slow it.
"""

from __future__ import annotations

import builtins
import functools
import io
import os
from collections.abc import Callable
from typing import Any, Literal

How = Literal["replace", "append", "update"]

_CHANGING_ENTRIES = {"remove": 1, "unlink": 1, "rmdir": 1, "mkdir": 1, "rename": 2, "replace": 2}
"""The functions of `os` that change a folder's entries, and how many paths each takes."""


class FileHooks:
    """A subclass overrides the first three methods. Their paths are absolute."""

    def before_write(self, path: str, how: How) -> None: ...

    def before_change(self, path: str) -> None:
        """The entry is to be made, removed or renamed."""

    def to_read(self, path: str) -> str | None:
        """Returns a file to read in its place."""

    def install(self) -> None:
        builtins.open = io.open = _wrapped(self._open, io.open)
        os.open = _wrapped(self._os_open, os.open)
        os.truncate = _wrapped(self._truncate, os.truncate)
        for name, paths in _CHANGING_ENTRIES.items():
            setattr(os, name, _wrapped(functools.partial(self._change, paths), getattr(os, name)))

    def _open(self, original: Callable[..., Any], file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if isinstance(file, int):
            pass
        elif set(mode) & set("wax+"):
            self.before_write(_absolute(file), "replace" if "w" in mode else "append" if "a" in mode else "update")
        else:
            file = self.to_read(_absolute(file)) or file
        return original(file, mode, *args, **kwargs)

    def _os_open(self, original: Callable[..., Any], path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC):
            how: How = "replace" if flags & os.O_TRUNC else "append" if flags & os.O_APPEND else "update"
            self.before_write(_absolute(path, kwargs.get("dir_fd")), how)
        return original(path, flags, *args, **kwargs)

    def _truncate(self, original: Callable[..., Any], path: Any, length: int) -> Any:
        if not isinstance(path, int):
            self.before_write(_absolute(path), "update")
        return original(path, length)

    def _change(self, paths: int, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        for path in args[:paths]:
            self.before_change(_absolute(path, kwargs.get("dir_fd")))
        return original(*args, **kwargs)


def _absolute(path: Any, folder: int | None = None) -> str:
    name = os.fsdecode(path)
    return os.path.abspath(name if folder is None else os.path.join(os.path.realpath(f"/dev/fd/{folder}"), name))


def _wrapped(hook: Callable[..., Any], original: Callable[..., Any]) -> Any:
    """A `partial`, like a built-in function, does not become a method when a class holds it."""
    return functools.update_wrapper(functools.partial(hook, original), original)

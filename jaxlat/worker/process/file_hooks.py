"""Hear of what Python's file functions are about to do, and send them to another file.

They are wrapped, because an audit hook would also be called all through tracing, and slow it.
"""

from __future__ import annotations

import builtins
import functools
import gc
import io
import os
import shutil
import sys
from collections.abc import Callable
from typing import Any, Literal

How = Literal["replace", "append", "update"]


class FileHooks:
    """A subclass overrides the first three methods. Each gets an absolute path, and may return another to use."""

    def to_write(self, path: str, how: How) -> str | None: ...

    def to_read(self, path: str) -> str | None: ...

    def before_change(self, path: str) -> None:
        """Is called before a folder is made at this path, or the entry there is removed or renamed."""

    def install(self) -> None:
        hooks: dict[Any, Callable[..., Any]] = {
            io.open: self._open,
            os.open: self._os_open,
            os.truncate: self._truncate,
        }
        hooks |= dict.fromkeys((os.remove, os.unlink, os.rmdir, os.mkdir), self._change)
        hooks |= dict.fromkeys((os.rename, os.replace), self._rename)
        hooks |= dict.fromkeys((os.stat, os.listdir, os.scandir), self._look)
        wrappers = {id(original): _wrapped(hook, original) for original, hook in hooks.items()}
        # Modules that are loaded already, such as NumPy's readers, may hold these functions under other names.
        for table in gc.get_referrers(*hooks):
            if type(table) is dict and table.get("__name__") not in (*sys.builtin_module_names, "io"):
                table.update({name: wrappers[id(value)] for name, value in table.items() if id(value) in wrappers})
        builtins.open = io.open = wrappers[id(io.open)]

    def _open(self, original: Callable[..., Any], file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if isinstance(file, int):
            pass
        elif set(mode) & set("wax+"):
            how = _how(truncates="w" in mode, appends="a" in mode)
            file = self.to_write(_absolute(file), how) or file
        else:
            file = self.to_read(_absolute(file)) or file
        return original(file, mode, *args, **kwargs)

    def _os_open(self, original: Callable[..., Any], path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC):
            how = _how(truncates=bool(flags & os.O_TRUNC), appends=bool(flags & os.O_APPEND))
            path = self.to_write(_absolute(path, kwargs.get("dir_fd")), how) or path
        return original(path, flags, *args, **kwargs)

    def _truncate(self, original: Callable[..., Any], path: Any, length: int) -> Any:
        return original(path if isinstance(path, int) else self.to_write(_absolute(path), "update") or path, length)

    def _change(self, original: Callable[..., Any], path: Any, *args: Any, **kwargs: Any) -> Any:
        self.before_change(_absolute(path, kwargs.get("dir_fd")))
        return original(path, *args, **kwargs)

    def _rename(self, original: Callable[..., Any], src: Any, dst: Any, **kwargs: Any) -> Any:
        source = _absolute(src, kwargs.get("src_dir_fd"))
        self.before_change(source)
        if (other := self.to_write(_absolute(dst, kwargs.get("dst_dir_fd")), "replace")) is None:
            return original(src, dst, **kwargs)
        shutil.move(source, other)  # It may be on another disk.
        return None

    def _look(self, original: Callable[..., Any], path: Any = ".", **kwargs: Any) -> Any:
        is_plain = isinstance(path, (str, os.PathLike)) and not kwargs.get("dir_fd")
        return original((is_plain and os.path.isabs(path) and self.to_read(os.fsdecode(path))) or path, **kwargs)


def _absolute(path: Any, folder: int | None = None) -> str:
    name = os.fsdecode(path)
    return os.path.abspath(name if folder is None else os.path.join(os.path.realpath(f"/dev/fd/{folder}"), name))


def _how(truncates: bool, appends: bool) -> How:
    if truncates:
        return "replace"
    return "append" if appends else "update"


def _wrapped(hook: Callable[..., Any], original: Callable[..., Any]) -> Any:
    """Wraps a function in a `partial`. Like a built-in function, that does not become a method in a class."""
    return functools.update_wrapper(functools.partial(hook, original), original)

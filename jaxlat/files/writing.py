"""The one writer of outputs. It never leaves half a file, and never harms one that jaxlat did not make."""

import contextlib
import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import BinaryIO

from jaxlat.errors import InputError, JaxlatError
from jaxlat.files.signatures import Author, author_of, note_written


class DiskFull(InputError):
    """The disk is full. Unlike the other reasons why a file cannot be written, that may be temporary."""


@contextlib.contextmanager
def _temporary(folder: Path) -> Iterator[Path]:
    """Yields a name that no other writer has, and that is gone afterwards."""
    path = folder / f".jaxlat-{os.urandom(8).hex()}.tmp"
    try:
        yield path
    finally:
        with contextlib.suppress(OSError):
            path.unlink()


def _write_synced(path: Path, data: bytes) -> None:
    with open(path, "xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _version(path: Path) -> tuple[int, int, int] | None:
    """Returns something that changes whenever the file does, or `None` if there is no file."""
    with contextlib.suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _replace_if_unchanged(path: Path, version: tuple[int, int, int] | None, new: Path) -> bool:
    if version is None:
        with contextlib.suppress(OSError):  # A file has appeared, or this file system has no hard links.
            os.link(new, path)  # Unlike a rename, this never replaces a file.
            return True
    if _version(path) != version:
        return False
    os.replace(new, path)
    return True


def digest(path: Path) -> str | None:
    """Returns the file's SHA-256, or `None` if it cannot be read."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def free_name_beside(path: Path) -> Path:
    names = (Path(f"{path}.previous{f'.{n}' if n > 1 else ''}") for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


class Destination:
    """A path that holds nothing, or an earlier output of `kind`, which is a key of the signatures."""

    def __init__(self, given: Path, kind: str, inputs: Iterable[str | Path] = ()) -> None:
        self.given = given
        self.kind = kind
        self.path = Path(os.path.realpath(given))
        self._empty_at_first = self._identity_if_empty()
        try:
            if problem := self._problem(inputs):
                raise InputError(f"cannot write {given}: {problem}")
        except OSError as error:
            raise InputError(f"cannot write {given}: {error.strerror}.") from None

    def _identity_if_empty(self) -> tuple[int, int] | None:
        """Returns the file's inode and time if it is empty. If those change, another process is writing to it."""
        with contextlib.suppress(OSError):
            status = self.path.stat()
            return None if status.st_size else (status.st_ino, status.st_mtime_ns)
        return None

    def _problem(self, inputs: Iterable[str | Path] = ()) -> str | None:
        path = self.path
        if not path.parent.is_dir():
            return f"there is no folder {self.given.parent}."
        if not path.exists():
            return None
        if not path.is_file():
            return f"it is {'a folder' if path.is_dir() else 'not a regular file'}."
        if any(os.path.exists(name) and path.samefile(name) for name in inputs):
            return "it is an input of this command. Save the output under another name."
        if not os.access(path, os.W_OK):
            return "it is read-only."
        if self._identity_if_empty() not in (None, self._empty_at_first) or author_of(path, self.kind) is Author.OTHER:
            return self._not_ours()
        return None

    def _not_ours(self) -> str:
        return f"it is there already, and is not an earlier {self.kind} output of jaxlat's. Choose another name."

    def try_out(self) -> None:
        """Find out before measuring whether the folder takes a file."""
        try:
            with _temporary(self.path.parent) as trial:
                _write_synced(trial, b"\n")
        except OSError as error:
            refusal = DiskFull if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else InputError
            raise refusal(f"cannot write {self.given}: {error.strerror}.") from None

    def write(self, data: bytes) -> None:
        try:
            self._checked_version()
            with _temporary(self.path.parent) as temporary:
                _write_synced(temporary, data)
                with contextlib.suppress(FileNotFoundError):
                    shutil.copymode(self.path, temporary)
                note_written(self.path, data)
                while not _replace_if_unchanged(self.path, self._checked_version(), temporary):
                    pass  # Another process has just written there, so check its file in turn.
            self._empty_at_first = self._identity_if_empty()
        except OSError as error:
            raise JaxlatError(f"cannot write {self.given}: {error.strerror}.") from None

    def _checked_version(self) -> tuple[int, int, int] | None:
        """Raises unless the file may be replaced. The measured code can write there at any moment."""
        version = _version(self.path)
        if problem := self._problem():
            raise JaxlatError(f"cannot write {self.given}: {problem}")
        return version

    def open_log(self) -> BinaryIO:
        """Opens the file for appending."""
        try:
            return open(self.path, "a+b", buffering=0)
        except OSError as error:
            raise InputError(f"cannot write {self.given}: {error.strerror}.") from None

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            if author_of(self.path, self.kind) is Author.JAXLAT:
                self.path.unlink()


class ReportFile(Destination):
    """A file for a report. An earlier report there is kept as `NAME.previous` until a run has succeeded.

    A hidden file lists those copies with their digests. Only a copy that it lists, unchanged, is ever deleted.
    A file that jaxlat cannot prove that it wrote is not listed, so its copy stays.
    """

    def __init__(self, given: Path, kind: str, inputs: Iterable[str | Path] = ()) -> None:
        super().__init__(given, kind, inputs)
        self.backup: Path | None = None
        self.kept: Path | None = None
        """The copy of a file that jaxlat may not have written."""
        self._written = False
        self._list = self.path.with_name(f".{self.path.name}.backups")

    def save(self, text: str, succeeded: bool = False) -> None:
        author = author_of(self.path, self.kind) if self.path.is_file() and not self._identity_if_empty() else None
        if author is Author.PERHAPS_JAXLAT:
            self.kept = self._copy_aside()
        elif author is Author.JAXLAT and not succeeded and not self._written and self.backup is None:
            self.backup = self._copy_aside()
            self._note(self._backups() | {self.backup.name: digest(self.backup)})
        self.write(text.encode("utf-8", "backslashreplace"))
        self._written = True
        if succeeded:
            self._forget_earlier()

    def _copy_aside(self) -> Path:
        try:
            with _temporary(self.path.parent) as temporary:
                shutil.copy2(self.path, temporary)
                return temporary.rename(free_name_beside(self.path))
        except OSError as error:
            raise JaxlatError(f"cannot keep the earlier {self.given}: {error.strerror}.") from None

    def _backups(self) -> dict[str, str | None]:
        try:
            return dict(json.loads(self._list.read_bytes())["jaxlat backups"])
        except (OSError, ValueError, KeyError, TypeError):
            return {}

    def _note(self, backups: dict[str, str | None]) -> None:
        with contextlib.suppress(JaxlatError):  # A copy that is not listed stays, which loses nothing.
            listing = Destination(self._list, "backups")
            if backups:
                listing.write(json.dumps({"jaxlat backups": backups}).encode())
            else:
                listing.remove()

    def _forget_earlier(self) -> None:
        for name, saved in self._backups().items():
            copy = self.path.parent / os.path.basename(name)
            if copy.name.startswith(f"{self.path.name}.previous") and saved and digest(copy) == saved:
                copy.unlink(missing_ok=True)
        self._note({})
        self.backup = None

    def undo(self) -> None:
        """Put back what was there before this run."""
        earlier = self.backup or self.kept
        if earlier is not None and author_of(self.path, self.kind) is Author.JAXLAT:
            if self.backup is not None:
                note_written(self.path, earlier.read_bytes())
            os.replace(earlier, self.path)
            self._note({name: saved for name, saved in self._backups().items() if name != earlier.name})
        elif self._written:
            self.remove()

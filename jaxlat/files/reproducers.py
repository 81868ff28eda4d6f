"""The folder that `shrink` writes."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxlat.errors import InputError, JaxlatError
from jaxlat.files.writing import Destination
from jaxlat.jax_compat.reproducer import PROGRAM

SCRIPT, ISSUE = "repro.py", "issue.md"
NAMES = (PROGRAM, SCRIPT, ISSUE)


class _File(Destination):
    def _not_ours(self) -> str:
        return "it is there already, and is not as shrink wrote it. Move it, or give --to another folder."


class Folder:
    def __init__(self, path: Path, inputs: Sequence[str] = ()) -> None:
        """Raises unless each of the files can be written."""
        self.path = path
        self._files = [_File(path / name, "shrink", inputs) for name in NAMES]
        self._files[0].try_out()

    def write(self, program: str, script: str, issue: str) -> Path:
        """Writes the files, and returns their folder. If one has been edited meanwhile, that is a new one inside."""
        try:
            folder = Folder(self.path)
        except InputError:
            try:
                folder = Folder(Path(self.path, Path(tempfile.mkdtemp(prefix="new-", dir=self.path)).name))
            except OSError as error:
                raise JaxlatError(f"cannot write in {self.path}: {error.strerror}.") from None
        for file, text in zip(folder._files, (program, script, issue), strict=True):
            file.write(text.encode())
        return folder.path


@contextlib.contextmanager
def open_folder(path: Path, inputs: Sequence[str] = ()) -> Iterator[Folder]:
    """Makes the folder, before anything is measured. A new one is removed again if it stays empty."""
    try:
        made = [one for one in (path, *path.parents) if not one.exists()]
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}.") from None
    try:
        yield Folder(path, inputs)
    finally:
        for one in made:
            with contextlib.suppress(OSError):
                one.rmdir()

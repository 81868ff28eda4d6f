"""The folder that `shrink` writes."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxlat.errors import InputError
from jaxlat.files.writing import Destination
from jaxlat.jax_compat.reproducer import PROGRAM

SCRIPT, ISSUE = "repro.py", "issue.md"
NAMES = (PROGRAM, SCRIPT, ISSUE)


@contextlib.contextmanager
def open_folder(folder: Path, inputs: Sequence[str] = ()) -> Iterator[dict[str, Destination]]:
    """Yields the files by name, once it is sure that each can be written. A new folder goes if it stays empty."""
    try:
        made = [path for path in (folder, *folder.parents) if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}.") from None
    try:
        files = {name: Destination(folder / name, "shrink", inputs) for name in NAMES}
        files[SCRIPT].try_out()
        yield files
    finally:
        for path in made:
            with contextlib.suppress(OSError):
                path.rmdir()

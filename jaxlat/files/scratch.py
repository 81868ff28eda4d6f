"""A run's temporary folder. One that a killed run left behind is cleared by the next."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from jaxlat.errors import JaxlatError

_PREFIX = "jaxlat-"


def _marker(folder: Path) -> Path:
    """Its run holds it locked. It names the machine, because locks may not reach across a shared disk."""
    return folder / f".jaxlat-scratch-{os.uname().nodename}"


def _clear_stale(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), _marker(folder).open("rb+") as marker:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if folder.lstat().st_uid == os.getuid():
                shutil.rmtree(folder)


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    with contextlib.ExitStack() as stack:
        try:
            made = tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(made))
            unlocked = folder / "marker"
            marker = stack.enter_context(unlocked.open("xb"))
        except OSError as error:
            variable = "JAXLAT_CACHE_DIR" if parent else "TMPDIR"
            raise JaxlatError(f"cannot make a temporary folder: {error.strerror}. Set {variable}.") from None
        with contextlib.suppress(OSError):  # Without locks there is no marker, and so no clearing.
            fcntl.flock(marker, fcntl.LOCK_EX)
            unlocked.rename(_marker(folder))
        _clear_stale(folder.parent)
        yield folder

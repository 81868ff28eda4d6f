"""jaxlat's own folders: its cache, and each run's temporary folder, which the next run clears if it is left behind."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from jaxlat.errors import JaxlatError

_PREFIX = "jaxlat-"
OWN_MARKER = ".jaxlat"
"""The file that shows that jaxlat made a part of the cache, and so may delete it."""


def _marker(folder: Path) -> Path:
    """Returns the file that a run keeps locked.

    It names the machine, since locks may not reach across a shared disk.
    """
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


def cache_folder() -> Path:
    return Path(os.environ.get("JAXLAT_CACHE_DIR") or platformdirs.user_cache_dir("jaxlat")).absolute()


def cache_part(name: str) -> Path:
    folder = cache_folder() / name
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / OWN_MARKER).touch()
    return folder

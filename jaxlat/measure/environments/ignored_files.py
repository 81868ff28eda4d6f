"""Give a revision's copy the files that git ignores: data, generated code and built extensions.

The revision's code may write to them, so it gets copies, the smallest first. Past a limit it gets links, which
`jaxlat.worker.process.write_guard` protects.
"""

import os
import shutil
from itertools import islice
from pathlib import Path

from jaxlat.measure.environments import git

MOST_COPIED_BYTES, _MOST_FILES = 512 << 20, 20_000
_OF_TOOLS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
"""A folder with one of these is an environment or a tool's cache. It is linked whole."""


def share(root: Path, copy: Path) -> None:
    listed = git.ask(root, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")
    files: list[Path] = []
    for name in map(Path, filter(None, (listed or "").split("\0"))):
        place = copy / name
        is_free = place.parent.is_dir() and place.parent.resolve().is_relative_to(copy) and not os.path.lexists(place)
        if is_free and name.name != "__pycache__":
            files += _mirror(root, copy, name, follow_link=True)
    room = MOST_COPIED_BYTES
    for size, name in sorted(((root / name).stat().st_size, name) for name in files):
        if size <= room and os.access(root / name, os.R_OK):
            room -= size
            shutil.copy2(root / name, copy / name)
        else:
            (copy / name).symlink_to(root / name)


def _mirror(root: Path, copy: Path, name: Path, follow_link: bool = False) -> list[Path]:
    """Makes the folders and links under `name`, and returns the regular files that are still to be shared."""
    path = root / name
    if path.is_file():
        return [name]
    if (path.is_symlink() and not follow_link) or not _is_plain_folder(path) or copy.is_relative_to(path.resolve()):
        (copy / name).symlink_to(path)
        return []
    (copy / name).mkdir()
    return [file for entry in os.listdir(path) if entry != "__pycache__" for file in _mirror(root, copy, name / entry)]


def _is_plain_folder(path: Path) -> bool:
    if not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
        return False
    is_a_tools = any((path / marker).exists() for marker in _OF_TOOLS)
    return not is_a_tools and next(islice(path.rglob("*"), _MOST_FILES, None), None) is None

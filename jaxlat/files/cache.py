"""jaxlat's own cache folder."""

import os
from pathlib import Path

import platformdirs

OWN_MARKER = ".jaxlat"
"""The file that shows that jaxlat made a part of the cache, and so may delete it."""


def cache_folder() -> Path:
    return Path(os.environ.get("JAXLAT_CACHE_DIR") or platformdirs.user_cache_dir("jaxlat")).absolute()


def cache_part(name: str) -> Path:
    folder = cache_folder() / name
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / OWN_MARKER).touch()
    return folder

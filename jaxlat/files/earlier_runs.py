"""jaxlat's record of the programs that a script's last few runs found in, or gave to, JAX's persistent cache.

Each script has one file, with a packed outline on each line. A run replaces the file in one step, so runs at the same
time cannot damage it. A record is only a help, so one that cannot be read or written counts as absent.
"""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from jaxlat.files.folders import cache_folder, cache_part
from jaxlat.protocol.outline import Outline, unpack

PART = "programs"
_MOST_RUNS, _MOST_SCRIPTS, _MOST_BYTES = 3, 100, 500_000
"""The last of these bounds one run's line, so the whole record stays under 150 MB, and is usually far under 1 MB."""


def _file_of(script: str) -> Path:
    return cache_folder() / PART / f"{hashlib.sha256(os.fsencode(os.path.realpath(script))).hexdigest()[:32]}.txt"


def _lines(script: str) -> list[str]:
    with contextlib.suppress(OSError):
        return _file_of(script).read_text("ascii", "replace").split()[:_MOST_RUNS]
    return []


def read(script: str) -> list[Outline]:
    """Returns the latest run first."""
    return list(filter(None, map(unpack, _lines(script))))


def add(script: str, outline: str) -> None:
    if len(outline) > _MOST_BYTES:
        return
    with contextlib.suppress(OSError):
        folder = cache_part(PART)
        with tempfile.NamedTemporaryFile("w", dir=folder, suffix=".txt", delete=False) as partial:
            partial.write("\n".join([outline, *_lines(script)][:_MOST_RUNS]))
        os.replace(partial.name, _file_of(script))
        for old in sorted(folder.glob("*.txt"), key=os.path.getmtime, reverse=True)[_MOST_SCRIPTS:]:
            old.unlink()

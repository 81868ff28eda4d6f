"""Tell the name of a function that a script never compiled from a misspelt one."""

import contextlib
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from jaxlat.schema.watch import OP_BY_OP

_JAXS_OWN = {OP_BY_OP, "scan", "while", "cond", "<lambda>"}


def defined_among(names: Collection[str], files: Iterable[str]) -> set[str]:
    """Returns those of `names` that one of the files defines as a function."""
    found = _JAXS_OWN.intersection(names)
    definition = re.compile(rb"\bdef\s+(%s)\s*[(\[]" % b"|".join(re.escape(name.encode()) for name in names))
    for file in files:
        if len(found) == len(set(names)):
            break
        with contextlib.suppress(OSError):
            if not file.endswith(".so"):
                found.update(name.decode() for name in definition.findall(Path(file).read_bytes()))
    return found

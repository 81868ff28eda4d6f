"""Whether a file is an output of jaxlat's.

The proof is its digest, which jaxlat notes in its cache for each path that it writes. A file that only looks like an
output may have been written on another machine, or edited since, and so is never thrown away.
"""

import contextlib
import enum
import hashlib
import json
import os
import re
from pathlib import Path

from jaxlat.files.folders import cache_folder, cache_part

_HEAD_BYTES, _LARGEST_JSON, _MOST_PATHS = 1 << 16, 256_000_000, 2000
_TITLE = (
    r"(jaxlat (watch|check|compare) |No points\b"
    r"|[^\n]{0,600}?\s·\s((cpu|gpu|tpu|pullback|forward|vjp|backward|step)\s+·|jax\s\d|fails\sover|\w+\sfrom\sJAX))"
)
"""A table's first line, such as `jaxlat watch train.py` or `srgan · pullback · cpu`."""
_FORMAT_PATTERNS = {
    "table": _TITLE,
    "markdown": f"### {_TITLE}",
    "csv": r"id,target,mode,(params\.|settings\.|status,samples)|file,line,function,equations,|name,traces,compiles,"
    r"|point,metric,before,after,|rewrite,status,reason,|type,(metric,point,limit|point,metric,before),"
    r"|setting,point,status,|version,point,value,|program,operations,",
    "html": r"<!doctype html>.*#flame-detail",
    "junit": r'<\?xml [^>]*>\s*<testsuites name="jaxlat ',
    "trace": r'\{"traceEvents": \[(\]|\{"ph": "M", "name": "thread_name", "pid": 1,)',
}
"""How each format starts. JAX and XLA write files like those of `--dump` too, so those have no entry."""
_BOOKKEEPING = {
    "journal": r'\{"jaxlat":"[^"]*","plan":"[0-9a-f]{64}"',
    "capture": r'\s*\{.*?"capture":\s*\d',
    "backups": r'\{"jaxlat backups":',
}
_written_here: set[tuple[Path, str]] = set()


class Author(enum.Enum):
    JAXLAT = "absent, empty, or just as jaxlat wrote it"
    PERHAPS_JAXLAT = "in one of jaxlat's formats"
    OTHER = "anything else"


def _note_of(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()


def note_written(path: Path, data: bytes) -> None:
    """Call it before the file is replaced. The last few digests are kept, so that writers at once do no harm."""
    digest = hashlib.sha256(data).hexdigest()
    _written_here.add((path, digest))
    with contextlib.suppress(OSError):  # Then the next run keeps a copy of the file.
        folder = cache_part("outputs")
        note = folder / _note_of(path)
        if not note.exists():
            for oldest in sorted(folder.glob("[0-9a-f]*"), key=os.path.getmtime)[:-_MOST_PATHS]:
                oldest.unlink()
        note.write_text(" ".join([*_noted(path)[-3:], digest]))


def _noted(path: Path) -> list[str]:
    try:
        return (cache_folder() / "outputs" / _note_of(path)).read_text().split()
    except OSError:
        return []


def author_of(path: Path, kind: str) -> Author:
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
            if not head.strip() and not file.read(1):
                return Author.JAXLAT
            if kind in _BOOKKEEPING:
                return Author.JAXLAT if re.match(_BOOKKEEPING[kind], head, re.DOTALL) else Author.OTHER
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return Author.JAXLAT
    if (path, digest) in _written_here or digest in _noted(path):
        return Author.JAXLAT
    if kind == "json":
        return _author_of_json(path, was_written_here=bool(_noted(path)))
    return (
        Author.PERHAPS_JAXLAT
        if kind in _FORMAT_PATTERNS and re.match(_FORMAT_PATTERNS[kind], head, re.DOTALL)
        else Author.OTHER
    )


def _author_of_json(path: Path, was_written_here: bool) -> Author:
    """Says who wrote a JSON file. It counts as jaxlat's if it has a report's fields, and no others."""
    from jaxlat.schema.kinds import KINDS, model_of

    try:
        data = json.loads(path.read_bytes()) if path.stat().st_size <= _LARGEST_JSON else None
    except (ValueError, RecursionError):
        return Author.OTHER
    if not (isinstance(data, dict) and data.keys() >= {"schema", "kind", "jaxlat"} and str(data["kind"]) in KINDS):
        return Author.OTHER
    try:
        model_of(data["kind"]).model_validate(data, extra="forbid")
    except ValueError:
        return Author.PERHAPS_JAXLAT
    return Author.PERHAPS_JAXLAT if was_written_here else Author.JAXLAT

"""The file that work is appended to as it finishes, so that a run can be resumed."""

import contextlib
import dataclasses
import fcntl
import hashlib
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, Self, TypeVar

from pydantic import ValidationError

from jaxlat import __version__
from jaxlat.errors import InputError
from jaxlat.files.writing import Destination
from jaxlat.host.places import shorten
from jaxlat.measure.progress import Progress
from jaxlat.notation.units import plural
from jaxlat.protocol.records import Failure
from jaxlat.schema.base import Model
from jaxlat.schema.redacting import redacted
from jaxlat.targets.grid import PlannedPoint

START_OVER = "Leave out --resume to start over."


class Header(Model):
    jaxlat: str
    plan: str
    limits: str

    @classmethod
    def of(cls, points: Sequence[PlannedPoint], *terms: object) -> Self:
        """Makes the header that a resumed run must match.

        It covers `terms`, but not the number of samples, which may grow.
        """
        plan = [(p.id(p.mode), p.sweep.target.location, p.sweep.request.no_run, p.sweep.request.runs) for p in points]
        limits = {point.sweep.index: dataclasses.astuple(point.sweep.limits) for point in points}
        digest = hashlib.sha256(ascii([*plan, *terms]).encode()).hexdigest()
        return cls(jaxlat=__version__, plan=digest, limits=repr(limits))


class JournalLine(Model):
    error: Failure | None = None
    sources: dict[str, str] = {}
    """The SHA-256 of each of the user's files that was loaded."""


E = TypeVar("E", bound=JournalLine)


@dataclasses.dataclass(frozen=True)
class OpenJournal(Generic[E]):
    """Where work goes as it finishes, and what an earlier run had finished."""

    append: Callable[[E], None]
    earlier: Sequence[E] = ()


class Journal:
    def __init__(self, reports: Sequence[Path], resume: bool) -> None:
        """Opens and locks `REPORT.journal`, for the first report or, when resuming, for the one that has a journal."""
        paths = {report.with_name(report.name + ".journal"): report for report in reports}
        self.path = next((path for path in paths if resume and path.exists()), next(iter(paths)))
        self._resuming = resume
        self._destination = Destination(self.path, "journal")
        self._file = self._destination.open_log()
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            self._file.close()
            if isinstance(error, BlockingIOError):
                raise InputError(f"another jaxlat is writing {paths[self.path]}.") from None
            raise InputError(f"cannot lock {self.path}: {error.strerror}.") from None

    def begin(
        self,
        progress: Progress,
        header: Header,
        kind: type[E],
        noun: str,
        usable: Callable[[list[E]], list[E]] = list,
    ) -> OpenJournal[E]:
        """Starts writing.

        When resuming, it keeps the earlier entries that are `usable`. `noun` is the word for one entry.
        """
        self._progress = progress
        self._file.seek(0)
        lines = list(filter(None, self._file.read().splitlines())) if self._resuming else []
        earlier = self._read(header, lines, kind, usable) if lines else []
        if lines:
            progress.note(f"Resuming after {plural(len(earlier), noun)}.")
        elif self._resuming:
            progress.note(f"There is nothing to resume in {self.path.name}, so this starts from the beginning.")
        if lines and len(earlier) == len(lines) - 1 and lines[0] == header.model_dump_json().encode():
            self._write(b"\n")  # In case the last line lost its end.
        else:
            self._file.truncate(0)
            self._write(b"".join([header.model_dump_json().encode() + b"\n", *map(_line, earlier)]))
        return OpenJournal(lambda entry: self._write(_line(entry)), earlier)

    def _read(self, header: Header, lines: list[bytes], kind: type[E], usable: Callable[[list[E]], list[E]]) -> list[E]:
        try:
            saved = Header.model_validate_json(lines[0])
        except ValidationError:
            raise InputError(f"cannot resume: {self.path} is damaged. {START_OVER}") from None
        if saved.jaxlat != header.jaxlat:
            raise InputError(f"cannot resume: jaxlat {saved.jaxlat} began this run. {START_OVER}")
        entries = []
        for line in lines[1:]:
            with contextlib.suppress(ValueError):  # The line that a kill or a full disk cut short.
                entries.append(kind.model_validate(json.loads(line)))
        _require_same_code(entries)
        if saved.plan != header.plan:
            raise InputError(f"cannot resume: {self.path} is of other points, options or revisions. {START_OVER}")
        # Under other limits, a point that failed gets another try.
        return [entry for entry in usable(entries) if saved.limits == header.limits or entry.error is None]

    def _write(self, data: bytes) -> None:
        try:
            self._file.write(data)
            os.fsync(self._file.fileno())
        except OSError as error:  # The samples are still in memory, and will be printed.
            self._progress.warn(f"cannot write {self.path}: {error.strerror}.")

    def close(self, keep: bool) -> None:
        self._file.seek(0)
        has_samples = b"\n" in self._file.read(100_000).strip()
        if not keep or not has_samples:
            self._destination.remove()
        self._file.close()


def _line(entry: JournalLine) -> bytes:
    """Encodes an entry with its secrets hidden. The paths stay exact, so that the files can be found again."""
    return json.dumps(redacted(entry).model_dump() | {"sources": entry.sources}).encode() + b"\n"


def _require_same_code(entries: Sequence[JournalLine]) -> None:
    for path, digest in {pair for entry in entries for pair in entry.sources.items()}:
        if not os.path.isfile(path) or hashlib.sha256(Path(path).read_bytes()).hexdigest() != digest:
            raise InputError(f"cannot resume: the code has changed ({shorten(path, os.getcwd())}). {START_OVER}")

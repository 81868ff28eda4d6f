"""The file that every sample is appended to as it finishes, and resuming from it."""

import contextlib
import dataclasses
import fcntl
import hashlib
import json
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from jaxlat import __version__
from jaxlat.errors import InputError
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.publishing import published
from jaxlat.experiments.sampling import identity
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.sampling.record import Record, record_of
from jaxlat.files.writing import Destination
from jaxlat.host.places import shorten
from jaxlat.schema.base import Model
from jaxlat.schema.report import Environment

_MOST_PROBES = 8
_START_OVER = "Leave out --resume to start over."


class Header(Model):
    jaxlat: str
    plan: str
    limits: str

    @classmethod
    def of(cls, points: Sequence[Planned]) -> Self:
        """The number of samples is left out, so that a resumed sweep may ask for more."""
        plan = [(p.id(p.mode), p.sweep.target.location, p.sweep.request.no_run, p.sweep.request.runs) for p in points]
        limits = {point.sweep.index: dataclasses.astuple(point.sweep.limits) for point in points}
        return cls(jaxlat=__version__, plan=hashlib.sha256(ascii(plan).encode()).hexdigest(), limits=repr(limits))


class Keeping:
    """Where a sweep's samples go as they finish. This one holds them in memory."""

    def __init__(self) -> None:
        self.earlier: list[Record] = []
        self.records: list[Record] = []

    def append(self, record: Record) -> None:
        self.records.append(record)


class Journal(Keeping):
    def __init__(self, reports: Sequence[Path], resume: bool) -> None:
        """It lies beside the first of the sweep's `-o` files, or beside the one that has it already."""
        super().__init__()
        paths = {report.with_name(report.name + ".journal"): report for report in reports}
        self.path = next((path for path in paths if resume and path.exists()), next(iter(paths)))
        self._resuming, self._destination = resume, Destination(self.path, "journal")
        self._file = self._destination.open_log()
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            self._file.close()
            if isinstance(error, BlockingIOError):
                raise InputError(f"another jaxlat is writing {paths[self.path]}.") from None
            raise InputError(f"cannot lock {self.path}: {error.strerror}.") from None

    def begin(self, lab: Lab, points: Sequence[Planned], elsewhere: bool = False) -> None:
        """If the samples are taken `elsewhere`, this machine can check nothing but the files."""
        header = Header.of(points)
        self._progress = lab.progress
        self._file.seek(0)
        lines = list(filter(None, self._file.read().splitlines())) if self._resuming else []
        if lines:
            self.earlier = self._resume(lab, points, header, lines, elsewhere)
            lab.progress.note(f"Resuming after {len(self.earlier):,} samples.")
        elif self._resuming:
            lab.progress.note(f"There is nothing to resume in {self.path.name}, so this starts from the beginning.")
        if lines and len(self.earlier) == len(lines) - 1 and lines[0] == header.model_dump_json().encode():
            self._write(b"\n")  # In case the last line lost its end.
            return
        self._file.truncate(0)
        self._write(b"".join([header.model_dump_json().encode() + b"\n", *map(_line, self.earlier)]))

    def _resume(
        self, lab: Lab, points: Sequence[Planned], header: Header, lines: list[bytes], elsewhere: bool
    ) -> list[Record]:
        try:
            saved = Header.model_validate_json(lines[0])
        except ValidationError:
            raise InputError(f"cannot resume: {self.path} is damaged. {_START_OVER}") from None
        if saved.jaxlat != header.jaxlat:
            raise InputError(f"cannot resume: jaxlat {saved.jaxlat} began this sweep. {_START_OVER}")
        records = []
        for line in lines[1:]:
            with contextlib.suppress(ValueError):  # The line that a kill or a full disk cut short.
                records.append(Record.model_validate(json.loads(line)))
        _require_same_code(records)
        if saved.plan != header.plan:
            raise InputError(f"cannot resume: {self.path} is of a sweep with other points or options. {_START_OVER}")
        if elsewhere:  # A point's samples must share a node, so one that lacks some starts over.
            counts, failed = Counter(r.point for r in records), {r.point for r in records if r.error}
            whole = {index for index, count in counts.items() if count >= points[index].sweep.request.samples}
            records = [record for record in records if record.point in whole or record.point in failed]
        else:
            _require_same_programs(lab, points, records)
        # Under other limits, a point that failed gets another try.
        return records if saved.limits == header.limits else [record for record in records if record.error is None]

    def append(self, record: Record) -> None:
        self._write(_line(record))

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


def _line(record: Record) -> bytes:
    """The paths stay exact, so that the files can be found again."""
    return json.dumps(published(record).model_dump() | {"sources": record.sources}).encode() + b"\n"


def _require_same_code(records: list[Record]) -> None:
    for path, digest in {(path, digest) for record in records for path, digest in record.sources.items()}:
        if not os.path.isfile(path) or hashlib.sha256(Path(path).read_bytes()).hexdigest() != digest:
            raise InputError(f"cannot resume: the code has changed ({shorten(path, os.getcwd())}). {_START_OVER}")


def _require_same_programs(lab: Lab, points: Sequence[Planned], records: list[Record]) -> None:
    """Lower finished points again: a data file or an installed package may have changed them."""
    groups: dict[tuple[int, str | None, str | None, str | None], dict[int, Record]] = defaultdict(dict)
    for record in records:
        point = points[record.point]
        if record.program is not None:
            key = point.sweep.index, point.settings.python, point.settings.jax, point.settings.device
            groups[key].setdefault(record.point, record)
    for group in groups.values():
        finished = list(group.values())
        most = 1 if points[finished[0].point].sweep.target.builtin else _MOST_PROBES
        for record in finished[::-1][:: -(-len(finished) // most)]:
            _require_same_program(lab, points[record.point], record)


def _require_same_program(lab: Lab, point: Planned, before: Record) -> None:
    now = published(record_of(0, identity.probe(lab, point)))
    if lab.stop:
        return
    if changes := (before.environment or Environment()).differences(now.environment or Environment()):
        listed = "; ".join(f"{k}: {a or 'unset'} → {b or 'unset'}" for k, (a, b) in changes.items())
        raise InputError(f"cannot resume: the environment has changed ({listed}). {_START_OVER}")
    if now.program == before.program:
        return
    if now.program != identity.program_of(identity.probe(lab, point)):
        lab.progress.warn(f"{point.label} is a different program in every process, so a change to it cannot be seen.")
        return
    raise InputError(
        f"cannot resume: the program has changed ({point.label}), though its code has not. "
        f"Has a file that it reads been edited? {_START_OVER}"
    )

"""What one job does on its node."""

import signal
import sys
from dataclasses import dataclass, field
from pathlib import Path

from jaxlat.errors import InputError
from jaxlat.measure.against.measuring import Gate, GateRun
from jaxlat.measure.control import Stop
from jaxlat.measure.processes.outcome import Outcome
from jaxlat.measure.progress import Control, Progress
from jaxlat.measure.runner import Runner, open_runner
from jaxlat.measure.sampling.journal import OpenJournal
from jaxlat.measure.sampling.record import Record
from jaxlat.measure.sampling.sampler import Sampler
from jaxlat.protocol.records import Failure
from jaxlat.schema.base import Model
from jaxlat.schema.redacting import redacted
from jaxlat.schema.report import Status, SweepReport
from jaxlat.targets.grid import PlannedPoint


@dataclass(frozen=True)
class Part:
    points: list[PlannedPoint]
    progress: Path
    """The job appends a `SampleTaken` to this file after each sample."""
    gate: Gate | None = None
    always_run: bool = False


@dataclass(frozen=True)
class PartDone:
    report: SweepReport
    records: list[Record] = field(default_factory=list)
    """A sweep returns these, for its journal."""
    sources: dict[str, str] = field(default_factory=dict)
    """A gate returns the digests of the working tree's files, for its journal."""


class SampleTaken(Model):
    label: str
    left: int
    wall: dict[str, float]
    status: Status
    error: Failure | None


class _ProgressFile(Progress):
    def __init__(self, path: Path) -> None:
        self._path, self._label, self._left = path, "", 0

    def begin(self, label: str, done: int = 0, total: int = 0, seconds_left: float | None = None) -> None:
        self._label, self._left = label, total - done - 1

    def end(self, outcome: Outcome) -> None:
        taken = SampleTaken(
            label=self._label, left=self._left, wall=outcome.wall, status=outcome.status, error=outcome.error
        )
        with self._path.open("a", encoding="utf-8") as file:
            file.write(redacted(taken).model_dump_json() + "\n")

    def output(self, data: bytes) -> None:
        sys.stdout.buffer.write(data)


def measure(part: Part) -> PartDone | InputError | None:
    """Measures one job's points on its node. Returns `None` if Slurm ended the job early."""
    stop = Stop()
    signal.signal(signal.SIGTERM, lambda number, _: stop.request(number))  # submitit ignores it.
    try:
        with open_runner(Control(_ProgressFile(part.progress), stop)) as runner:
            done = _sweep(runner, part) if part.gate is None else _gate(runner, part, part.gate)
    except InputError as error:
        return error
    return None if stop else done


def _sweep(runner: Runner, part: Part) -> PartDone:
    records: list[Record] = []
    sampler = Sampler(runner, part.points, OpenJournal(records.append), always_run=part.always_run, refusing=False)
    sampler.run()
    return PartDone(sampler.report(), records)


def _gate(runner: Runner, part: Part, gate: Gate) -> PartDone:
    run = GateRun(runner, part.points, gate)
    return PartDone(run.run(), sources=run.own_sources())

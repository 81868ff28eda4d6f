"""What one job does on its node."""

import signal
import sys
from dataclasses import dataclass, field
from pathlib import Path

from jaxlat.errors import InputError
from jaxlat.experiments.against.measuring import Gate, GateRun
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.progress import Progress
from jaxlat.experiments.publishing import published
from jaxlat.experiments.sampling.journal import Keeping
from jaxlat.experiments.sampling.lab import Lab, open_lab
from jaxlat.experiments.sampling.record import Record
from jaxlat.experiments.sampling.sampler import Sampler
from jaxlat.runner.executors.outcome import Outcome
from jaxlat.runner.stop import Stop
from jaxlat.schema.base import Model
from jaxlat.schema.report import Failure, Status, SweepReport


@dataclass(frozen=True)
class Part:
    points: list[Planned]
    progress: Path
    """It gets a `SampleTaken` a line."""
    gate: Gate | None = None
    always_run: bool = False


@dataclass(frozen=True)
class PartDone:
    report: SweepReport
    records: list[Record] = field(default_factory=list)
    """Of a sweep."""
    sources: dict[str, str] = field(default_factory=dict)
    """Of a gate's working tree."""


class SampleTaken(Model):
    label: str
    left: int
    wall: dict[str, float]
    status: Status
    error: Failure | None


class _Telling(Progress):
    def __init__(self, path: Path) -> None:
        self._path, self._label, self._left = path, "", 0

    def begin(self, label: str, done: int = 0, total: int = 0, seconds_left: float | None = None) -> None:
        self._label, self._left = label, total - done - 1

    def end(self, outcome: Outcome) -> None:
        taken = SampleTaken(
            label=self._label, left=self._left, wall=outcome.wall, status=outcome.status, error=outcome.error
        )
        with self._path.open("a", encoding="utf-8") as file:
            file.write(published(taken).model_dump_json() + "\n")

    def output(self, data: bytes) -> None:
        sys.stdout.buffer.write(data)


def measure(part: Part) -> PartDone | InputError | None:
    """`None` if Slurm ended it early."""
    stop = Stop()
    signal.signal(signal.SIGTERM, lambda number, _: stop.request(number))  # submitit ignores it.
    try:
        with open_lab(_Telling(part.progress), stop) as lab:
            done = _sweep(lab, part) if part.gate is None else _gate(lab, part, part.gate)
    except InputError as error:
        return error
    return None if stop else done


def _sweep(lab: Lab, part: Part) -> PartDone:
    records: list[Record] = []
    sampler = Sampler(lab, part.points, Keeping(records.append), always_run=part.always_run, refusing=False)
    sampler.run()
    return PartDone(sampler.report(), records)


def _gate(lab: Lab, part: Part, gate: Gate) -> PartDone:
    run = GateRun(lab, part.points, gate)
    return PartDone(run.run(), sources=run.own_sources())

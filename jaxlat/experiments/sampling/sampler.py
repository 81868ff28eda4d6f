"""Sample every point in turn, round after round."""

import dataclasses
import time
from collections.abc import Callable, Sequence

from jaxlat.errors import InputError
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling.estimate import Estimate
from jaxlat.experiments.sampling.journal import Keeping
from jaxlat.experiments.sampling.lab import OUT_OF_TIME, Lab
from jaxlat.experiments.sampling.ledger import Ledger
from jaxlat.experiments.sampling.policy import Policy
from jaxlat.experiments.sampling.record import Record, record_of
from jaxlat.notation.values import spell
from jaxlat.protocol.jobs import TakeSample
from jaxlat.schema.report import Failure, Report, SweepReport

SLOW_RUN_SECONDS = 1.0
"""A program whose steady run takes this long is executed in one sample only, unless `--runs` is given."""
_PATIENCE = 3
_BEFORE_THE_MODEL = ("start", "import", "backend", "warmup")


class Sampler:
    """Takes a ledger's samples. Going round the points lets drift in the machine hit them all alike."""

    def __init__(
        self,
        lab: Lab,
        points: Sequence[Planned],
        journal: Keeping[Record] | None = None,
        task: TakeSample | None = None,
        *,
        to_and_fro: bool = False,
        always_run: bool = False,
        refusing: bool = True,
        policy: Policy | None = None,
    ) -> None:
        """`to_and_fro` reverses every other round, so that neither of a pair always goes first.

        `always_run` executes even a slow program in every sample. Without `refusing`, points that are all bad
        input stay rows.
        """
        self._to_and_fro, self._always_run, self._refusing = to_and_fro, always_run, refusing
        self.lab, self.journal, self._task = lab, journal, task or TakeSample()
        self._policy = policy or Policy()
        self.ledger = Ledger(points, lab.start)
        self._walls: list[tuple[Planned, Record]] = []
        self._usage_errors: list[Failure] = []
        self._recorded = 0

    @property
    def points(self) -> list[Planned]:
        return self.ledger.planned

    def include(self, point: Planned) -> int:
        """Its place among the points, which it joins if it is new."""
        if point not in self.points:
            self.points.append(point)
            self.ledger.records.append([])
        return self.points.index(point)

    def add(self, record: Record) -> None:
        self.ledger.add(record)
        self._recorded += 1
        if record.error is not None and record.error.usage:
            self._usage_errors.append(record.error)
        point = self.points[record.point]
        too_big = record.sample.status in ("timeout", "out-of-memory")
        in_model = record.error is not None and record.error.phase not in _BEFORE_THE_MODEL
        if too_big and in_model and not point.sweep.request.no_skip:
            self._walls.append((point, record))

    def report(self) -> SweepReport:
        return self.ledger.report(complete=not self.lab.stop)

    def wanted(self, index: int, samples: int) -> bool:
        return len(self.ledger.records[index]) < samples and not self.ledger.failed(index)

    def owed(self) -> list[int]:
        """The points that still lack samples."""
        wanted = (i for i, point in enumerate(self.points) if self.wanted(i, point.sweep.request.samples))
        return [index for index in wanted if not self._skips(index)]

    def run(
        self,
        snapshot: Callable[[], Report] | None = None,
        samples: list[int] | None = None,
        settled: Callable[[int], bool] = lambda index: False,
    ) -> None:
        """Take samples until each point has `samples`, or else as many as its request asks for.

        Before each round, a point that has samples and is `settled` leaves.
        """
        samples = samples or [point.sweep.request.samples for point in self.points]
        self.lab.launcher.install(self.points)
        done = sum(map(len, self.ledger.records))
        owed = {i: count - len(self.ledger.records[i]) for i, count in enumerate(samples) if self.wanted(i, count)}
        estimate = Estimate(owed)
        total = done + sum(owed.values())
        while owed and not self.lab.stop:
            for index in [index for index in owed if self.ledger.records[index] and settled(index)]:
                total -= owed.pop(index)
                estimate.drop(index)
            turn = min((len(self.ledger.records[index]) for index in owed), default=0)
            due = [index for index in owed if len(self.ledger.records[index]) == turn]
            for index in reversed(due) if self._to_and_fro and turn % 2 else due:
                if self.lab.stop:
                    return
                if self.lab.seconds_left and not self._skips(index):
                    self.lab.progress.begin(self.points[index].label, done, total, estimate.seconds_left())
                    started = time.monotonic()
                    self.take(index)
                    estimate.took(index, time.monotonic() - started, self._not_repeated(index))
                    done += 1
                    owed[index] -= 1
                if not self.lab.seconds_left and not self.ledger.records[index]:
                    self.ledger.skip(index, OUT_OF_TIME)
                if not self.lab.seconds_left or not self.wanted(index, samples[index]):
                    total -= owed.pop(index)
                    estimate.drop(index)
                if snapshot is not None:
                    self.lab.progress.offer(snapshot)
        self._refuse_if_hopeless(finished=True)

    def _refuse_if_hopeless(self, finished: bool) -> None:
        """A request that is wrong for every point is bad input, and not a table of failures."""
        errors = self._usage_errors
        if not self._refusing or not errors or len(errors) < self._recorded:
            return
        alike = len({(p.sweep.index, p.mode, repr(p.settings)) for p in self.points}) == 1
        if finished or (alike and len(errors) == _PATIENCE and len({error.message for error in errors}) == 1):
            raise InputError(errors[0].spelled())

    def take(self, index: int) -> None:
        point, earlier = self.points[index], self.ledger.records[index]
        execute = not point.sweep.request.no_run and not self._runs_once(index)
        task = dataclasses.replace(self._task, count=not earlier, runs=point.sweep.request.runs)
        outcome = self._policy.sample(point, task, lambda task, kept=None: self.lab.sample(point, task, execute, kept))
        if outcome.status == "skipped" or (outcome.status == "interrupted" and earlier):
            return  # The finished samples stand, and a part of one adds nothing to them.
        record = record_of(index, outcome)
        if self.journal is not None and outcome.status != "interrupted":
            self.journal.append(record)
        self.add(record)
        self.lab.progress.end(outcome)
        if self._recorded == _PATIENCE:
            self._refuse_if_hopeless(finished=False)

    def _runs_once(self, index: int) -> bool:
        earlier = self.ledger.records[index]
        slow = bool(earlier) and earlier[0].sample.wall.get("run", 0.0) >= SLOW_RUN_SECONDS
        return slow and not self._always_run and self.points[index].sweep.request.runs is None

    def _not_repeated(self, index: int) -> float:
        """The seconds of the last sample that the next will not spend."""
        records = self.ledger.records[index]
        wall = records[-1].sample.wall if self._runs_once(index) else {}
        return wall.get("first_run", 0.0) + wall.get("run", 0.0)

    def _skips(self, index: int) -> bool:
        point = self.points[index]
        if self.ledger.records[index]:
            return False
        for wall, record in self._walls:
            if beyond := _beyond(point, wall):
                cause = "timed out" if record.sample.status == "timeout" else "ran out of memory"
                self.ledger.skip(index, Failure(message=f"{beyond} {cause}. --no-skip measures larger values too."))
                return True
        return False


def _beyond(point: Planned, wall: Planned) -> str | None:
    """`wall`'s value, if `point` differs from it only by having more of one parameter."""
    if point.sweep is not wall.sweep or (point.mode, point.settings) != (wall.mode, wall.settings):
        return None
    differing = [name for name, value in point.given.items() if value != wall.given[name]]
    if len(differing) != 1:
        return None
    mine, theirs = point.given[differing[0]], wall.given[differing[0]]
    numbers = all(type(value) in (int, float) for value in (mine, theirs))
    return f"{differing[0]}={spell(theirs)}" if numbers and mine > theirs else None  # type: ignore[operator]

"""Sample every point in turn, round after round."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from jaxlat.errors import InputError
from jaxlat.measure.processes.outcome import Outcome
from jaxlat.measure.runner import OUT_OF_TIME, Runner
from jaxlat.measure.sampling.journal import OpenJournal
from jaxlat.measure.sampling.record import Record, record_of
from jaxlat.measure.sampling.results import Results
from jaxlat.notation.values import format_value
from jaxlat.protocol.jobs import LoweredFile, TakeSample
from jaxlat.protocol.records import Failure
from jaxlat.schema.report import CUT_SHORT, Report, SweepReport
from jaxlat.targets.grid import PlannedPoint

SLOW_RUN_SECONDS = 1.0
"""A program whose steady run takes this long is executed in one sample only, unless `--runs` is given."""
_PATIENCE = 3
_BEFORE_THE_MODEL = ("start", "import", "backend", "warmup")


class Take(Protocol):
    def __call__(self, task: TakeSample, lowered: LoweredFile | None = None) -> Outcome: ...


class Policy:
    """Lets a command change how each sample is taken. This base class takes it as it is asked for."""

    def sample(self, point: PlannedPoint, task: TakeSample, take: Take) -> Outcome:
        return take(task)


class Sampler:
    """Takes the points' samples. Going round the points lets drift in the machine hit them all alike."""

    def __init__(
        self,
        runner: Runner,
        points: Sequence[PlannedPoint],
        journal: OpenJournal[Record] | None = None,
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
        self.runner = runner
        self.journal = journal
        self._task = task or TakeSample()
        self._policy = policy or Policy()
        self.results = Results(points, runner.start)
        self._walls: list[tuple[PlannedPoint, Record]] = []
        self._usage_errors: list[Failure] = []
        self._recorded = 0
        for record in journal.earlier if journal else ():
            self.add(record)

    @property
    def points(self) -> list[PlannedPoint]:
        return self.results.planned

    def include(self, point: PlannedPoint) -> int:
        """Adds a point unless it is there already, and returns its place."""
        if point not in self.points:
            self.points.append(point)
            self.results.records.append([])
        return self.points.index(point)

    def add(self, record: Record) -> None:
        self.results.add(record)
        self._recorded += 1
        if record.error is not None and record.error.usage:
            self._usage_errors.append(record.error)
        point = self.points[record.point]
        too_big = record.sample.status in CUT_SHORT
        in_model = record.error is not None and record.error.phase not in _BEFORE_THE_MODEL
        if too_big and in_model and not point.sweep.request.no_skip:
            self._walls.append((point, record))

    def report(self) -> SweepReport:
        return self.results.report(complete=not self.runner.stop)

    def wanted(self, index: int, samples: int) -> bool:
        return len(self.results.records[index]) < samples and not self.results.failed(index)

    def owed(self) -> list[int]:
        """Returns the points that still lack samples."""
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
        self.runner.launcher.install(self.points)
        done = sum(map(len, self.results.records))
        owed = {i: count - len(self.results.records[i]) for i, count in enumerate(samples) if self.wanted(i, count)}
        estimate = Estimate(owed)
        total = done + sum(owed.values())
        while owed and not self.runner.stop:
            for index in [index for index in owed if self.results.records[index] and settled(index)]:
                total -= owed.pop(index)
                estimate.drop(index)
            turn = min((len(self.results.records[index]) for index in owed), default=0)
            due = [index for index in owed if len(self.results.records[index]) == turn]
            for index in reversed(due) if self._to_and_fro and turn % 2 else due:
                if self.runner.stop:
                    return
                if self.runner.seconds_left and not self._skips(index):
                    self.runner.progress.begin(self.points[index].label, done, total, estimate.seconds_left())
                    started = time.monotonic()
                    self.take(index)
                    estimate.took(index, time.monotonic() - started, self._not_repeated(index))
                    done += 1
                    owed[index] -= 1
                if not self.runner.seconds_left and not self.results.records[index]:
                    self.results.skip(index, OUT_OF_TIME)
                if not self.runner.seconds_left or not self.wanted(index, samples[index]):
                    total -= owed.pop(index)
                    estimate.drop(index)
                if snapshot is not None:
                    self.runner.progress.offer(snapshot)
        self._refuse_if_hopeless(finished=True)

    def _refuse_if_hopeless(self, finished: bool) -> None:
        """Raises if the request is wrong for every point.

        That is bad input, and should not end as a table of failures.
        """
        errors = self._usage_errors
        if not self._refusing or not errors or len(errors) < self._recorded:
            return
        alike = len({(p.sweep.index, p.mode, repr(p.settings)) for p in self.points}) == 1
        if finished or (alike and len(errors) == _PATIENCE and len({error.message for error in errors}) == 1):
            raise InputError(errors[0].with_traceback())

    def take(self, index: int) -> None:
        point, earlier = self.points[index], self.results.records[index]
        execute = not point.sweep.request.no_run and not self._runs_once(index)
        # A workload's source is not the user's to edit, so only another release of JAX can change its program.
        outline = not point.settings.rewrite and (not point.sweep.target.builtin or point.settings.jax is not None)
        task = dataclasses.replace(self._task, count=not earlier, runs=point.sweep.request.runs, outline=outline)
        outcome = self._policy.sample(
            point, task, lambda task, lowered=None: self.runner.sample(point, task, execute, lowered)
        )
        if outcome.status == "skipped" or (outcome.status == "interrupted" and earlier):
            return  # The finished samples stand, and a part of one adds nothing to them.
        record = record_of(index, outcome)
        if self.journal is not None and outcome.status != "interrupted":
            self.journal.append(record)
        self.add(record)
        self.runner.progress.end(outcome)
        if self._recorded == _PATIENCE:
            self._refuse_if_hopeless(finished=False)

    def _runs_once(self, index: int) -> bool:
        earlier = self.results.records[index]
        slow = bool(earlier) and earlier[0].sample.wall.get("run", 0.0) >= SLOW_RUN_SECONDS
        return slow and not self._always_run and self.points[index].sweep.request.runs is None

    def _not_repeated(self, index: int) -> float:
        """Returns the seconds of the last sample that the next will not spend."""
        records = self.results.records[index]
        wall = records[-1].sample.wall if self._runs_once(index) else {}
        return wall.get("first_run", 0.0) + wall.get("run", 0.0)

    def _skips(self, index: int) -> bool:
        point = self.points[index]
        if self.results.records[index]:
            return False
        for wall, record in self._walls:
            if beyond := _beyond(point, wall):
                cause = "timed out" if record.sample.status == "timeout" else "ran out of memory"
                self.results.skip(index, Failure(message=f"{beyond} {cause}. --no-skip measures larger values too."))
                return True
        return False


def _beyond(point: PlannedPoint, wall: PlannedPoint) -> str | None:
    """Names `wall`'s value if `point` differs from it only by having more of one parameter."""
    if point.sweep is not wall.sweep or (point.mode, point.settings) != (wall.mode, wall.settings):
        return None
    differing = [name for name, value in point.given.items() if value != wall.given[name]]
    if len(differing) != 1:
        return None
    mine, theirs = point.given[differing[0]], wall.given[differing[0]]
    numbers = all(type(value) in (int, float) for value in (mine, theirs))
    return f"{differing[0]}={format_value(theirs)}" if numbers and mine > theirs else None  # type: ignore[operator]


class Estimate:
    """The time left, in constant time a sample: each point at its last cost, untried ones at the mean."""

    def __init__(self, owed: dict[int, int]) -> None:
        self._owed = dict(owed)
        self._costs: dict[int, float] = {}
        self._known = self._first = self._later = 0.0
        self._untried, self._untried_samples = len(owed), sum(owed.values())

    def took(self, index: int, seconds: float, not_repeated: float) -> None:
        owed = self._owed[index] - 1
        if index not in self._costs:
            self._first = self._first + seconds
            self._later = self._later + seconds - not_repeated
        self.drop(index)
        self._owed[index], self._costs[index] = owed, seconds - not_repeated
        self._known += owed * self._costs[index]

    def drop(self, index: int) -> None:
        if index in self._costs:
            self._known -= self._owed[index] * self._costs[index]
        else:
            self._untried = self._untried - 1
            self._untried_samples = self._untried_samples - self._owed[index]
        self._owed[index] = 0

    def seconds_left(self) -> float | None:
        if not self._costs:
            return None
        untried = self._untried * self._first + (self._untried_samples - self._untried) * self._later
        return self._known + untried / len(self._costs)

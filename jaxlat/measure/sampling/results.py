"""The samples taken so far, and the report that they make."""

import dataclasses
import os
import statistics
from collections import defaultdict
from collections.abc import Sequence

from jaxlat.analysis.findings import points
from jaxlat.host.places import shorten
from jaxlat.measure.control import Start
from jaxlat.measure.environments import git
from jaxlat.measure.sampling.identity import identity_of
from jaxlat.measure.sampling.record import Record, summarise, unmeasured
from jaxlat.protocol.records import Environment, Failure, Startup
from jaxlat.schema.report import Identity, Point, SweepReport
from jaxlat.targets.grid import PlannedPoint


class Results:
    def __init__(self, points: Sequence[PlannedPoint], start: Start) -> None:
        self.planned, self._start = list(points), start
        self.records: list[list[Record]] = [[] for _ in points]
        self.skipped: dict[int, Failure] = {}
        self._digests: dict[str, set[str]] = defaultdict(set)
        self._modes: dict[int, str] = {}
        self._environments: list[Environment] = []
        self._startups: dict[int, list[Startup]] = defaultdict(list)
        self._environment_of: dict[int, int] = {}
        self._identities: dict[int, Identity] = {}
        self._points: dict[int, Point] = {}

    def add(self, record: Record) -> None:
        index, sweep = record.point, self.planned[record.point].sweep
        for path, digest in record.sources.items():
            if not sweep.side:  # A revision's copy cannot be edited.
                self._digests[path].add(digest)
        if record.mode is not None and sweep.index not in self._modes:
            self._modes[sweep.index] = record.mode
            self._points.clear()
        # A worker that died before its backend started knows less than the one before it.
        if record.environment is not None and (record.environment.platform or index not in self._environment_of):
            self._environment_of[index] = self._place(record.environment, index)
        if record.program is not None and record.environment is not None:
            self._identities[index] = identity_of(record.program, record.environment, self.planned[index].settings)
        self.records[index].append(record.model_copy(update={"environment": None, "sources": {}}))
        self._points.pop(index, None)

    def sources(self) -> dict[str, str]:
        """Returns the digest of each file of the working tree that was loaded.

        One that was edited meanwhile matches none.
        """
        return {path: "+".join(sorted(digests)) for path, digests in self._digests.items()}

    def _place(self, reported: Environment, index: int) -> int:
        sweep = self.planned[index].sweep
        revision = None if sweep.side else git.state(sweep.target.folder)
        environment = dataclasses.replace(reported, load=self._start.load, git=revision, startup=None)
        if environment not in self._environments:
            self._environments.append(environment)
        place = self._environments.index(environment)
        if reported.startup is not None:
            self._startups[place].append(reported.startup)
        return place

    def skip(self, index: int, reason: Failure) -> None:
        self.skipped[index] = reason
        self._points.pop(index, None)

    def failed(self, index: int) -> bool:
        return index in self.skipped or any(record.error for record in self.records[index][-1:])

    def point(self, index: int) -> Point:
        if index not in self._points:
            planned, records = self.planned[index], self.records[index]
            built = next((record.mode for record in records if record.mode), None)
            mode = planned.mode or built or self._modes.get(planned.sweep.index, "forward")
            point = unmeasured(planned, mode)
            if records:
                point = summarise(point, records)
            elif index in self.skipped:
                point = point.model_copy(update={"status": "skipped", "error": self.skipped[index]})
            self._points[index] = point.model_copy(
                update={"environment": self._environment_of.get(index), "identity": self._identities.get(index)}
            )
        return self._points[index]

    def report(self, complete: bool) -> SweepReport:
        """Returns the report without growth or the points' findings, which take time to make."""
        environments = [
            dataclasses.replace(environment, startup=_median_startup(self._startups[place]))
            for place, environment in enumerate(self._environments)
        ]
        return SweepReport(
            created=self._start.created,
            complete=complete,
            environments=environments,
            points=[self.point(index) for index in range(len(self.planned))],
            files={shorten(path, os.getcwd()): min(digests)[:16] for path, digests in self._digests.items()},
            findings=list(points.find_edited_files(self._digests)),
        )


def _median_startup(startups: list[Startup]) -> Startup | None:
    if not startups:
        return None
    return Startup(**{name: statistics.median(getattr(s, name) for s in startups) for name in vars(startups[0])})

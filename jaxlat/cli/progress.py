"""While a command runs, show its warnings and the user's own output, and keep the `-o` files up to date."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from jaxlat.cli import streams
from jaxlat.cli.output import Output
from jaxlat.errors import JaxlatError
from jaxlat.measure.progress import Progress

if TYPE_CHECKING:
    from jaxlat.measure.processes.outcome import Outcome
    from jaxlat.schema.report import Report

_LEAST_INTERVAL = 2.0
_INTERVAL_PER_COST = 20
"""Snapshots take at most a twentieth of the time, however long the report grows."""


class Throttle:
    """Runs the latest action that it was given, but not too often."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._due = clock, float("-inf")
        self.pending: Callable[[], None] | None = None

    def poll(self) -> None:
        started = self._clock()
        if self.pending is not None and started >= self._due:
            action, self.pending = self.pending, None
            action()
            self._due = self._clock() + max(_LEAST_INTERVAL, _INTERVAL_PER_COST * (self._clock() - started))


class Saving(Progress):
    """Shows progress, and keeps the `-o` files up to date."""

    def __init__(self, shown: Progress, output: Output) -> None:
        self._shown = shown
        self._output = output
        self._throttle = Throttle()
        self._said: set[str] = set()

    def begin(self, label: str, done: int = 0, total: int = 0, seconds_left: float | None = None) -> None:
        self._shown.begin(label, done, total, seconds_left)

    def phase(self, name: str) -> None:
        self._shown.phase(name)

    def output(self, data: bytes) -> None:
        self._shown.output(data)

    def end(self, outcome: Outcome) -> None:
        self._shown.end(outcome)

    def note(self, message: str) -> None:
        self._shown.note(message)

    def announce(self, message: str) -> None:
        self._shown.announce(message)

    def detail(self, text: str) -> None:
        self._shown.detail(text)

    def warn(self, message: str) -> None:
        self._shown.warn(message)

    def close(self) -> None:
        self._shown.close()

    def update(self, snapshot: Callable[[], Report]) -> None:
        self._shown.update(snapshot)
        if self._output.files:
            self._throttle.pending = lambda: self._save(snapshot())
            self._throttle.poll()

    def tick(self) -> None:
        self._shown.tick()
        self._throttle.poll()

    def _save(self, report: Report) -> None:
        try:
            self._output.save(report)
        except JaxlatError as error:
            if str(error) not in self._said:
                self._said.add(str(error))
                self.warn(str(error))


class Quiet(Progress):
    """Passes on what the user's code prints, and warnings."""

    def output(self, data: bytes) -> None:
        with contextlib.suppress(JaxlatError):
            streams.write(sys.stderr, data)

    def note(self, message: str) -> None:
        streams.write_note(message)

    def warn(self, message: str) -> None:
        streams.write_note(f"warning: {message}")

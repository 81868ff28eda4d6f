"""What a command tells whoever is waiting for it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from jaxlat.measure.control import Observer, Stop
from jaxlat.schema.redacting import redacts

if TYPE_CHECKING:
    from jaxlat.measure.processes.outcome import Outcome
    from jaxlat.schema.report import Report

_NO_NEWS = re.compile(
    rb"(?m)^(WARNING: All log messages before absl|[IWE]\d{4} .* (cudart_stub|gpu_hlo_schedule|hlo_rematerialization)"
    rb"\.cc:).*\n"
)
"""The CUDA compiler logs that there is no driver, and that a program does not fit, whatever the log level."""


class Progress(Observer):
    """Is told how a command is getting on. This base class ignores all of it."""

    def begin(self, label: str, done: int = 0, total: int = 0, seconds_left: float | None = None) -> None:
        """Is called when a worker or a script starts, after `done` of `total` samples."""

    def end(self, outcome: Outcome) -> None:
        """Is called when the worker that `begin` announced has given a sample."""

    def offer(self, snapshot: Callable[[], Report]) -> None:
        """Calls `update` with a snapshot whose secrets are hidden."""
        self.update(redacts(snapshot))

    def update(self, snapshot: Callable[[], Report]) -> None:
        """Is called when there is more to report. Making the snapshot takes time in proportion to the points."""

    def note(self, message: str) -> None: ...

    def announce(self, message: str) -> None:
        """Says what is known of a stage that is taking long."""

    def detail(self, text: str) -> None:
        """Is told, several times a second, what the current phase is doing."""

    def warn(self, message: str) -> None:
        """Says what even a user who wants no progress must see."""

    def close(self) -> None:
        """Is called when there will be no more workers."""


class OnlyNews(Progress):
    """Says what is known of long stages, and the warnings. This is for a caller in Python, such as a notebook."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say

    def announce(self, message: str) -> None:
        self._say(message)

    def warn(self, message: str) -> None:
        self._say(f"warning: {message}")


class SampleLines(OnlyNews):
    """Also says a line for each sample, and the notes."""

    _line = ""

    def begin(self, label: str, done: int = 0, total: int = 0, seconds_left: float | None = None) -> None:
        self._line = f"[{done + 1}/{total}] {label}" if total else label

    def end(self, outcome: Outcome) -> None:
        self._say(f"{self._line}: {outcome.summary()}".replace("\n", "\\n"))

    def note(self, message: str) -> None:
        self._say(message)


class OnlyNotes(Progress):
    """Passes on only the lines of text, for a script that has the terminal or whose reports are not the command's."""

    def __init__(self, progress: Progress, ticking: bool = False) -> None:
        self._progress, self._ticking = progress, ticking

    def note(self, message: str) -> None:
        self._progress.note(message)

    def announce(self, message: str) -> None:
        self._progress.announce(message)

    def warn(self, message: str) -> None:
        self._progress.warn(message)

    def output(self, data: bytes) -> None:
        self._progress.output(data)

    def tick(self) -> None:
        if self._ticking:
            self._progress.tick()


class Relay(Observer):
    """Passes on what a worker does, and what it prints unless it is `muted`."""

    def __init__(
        self,
        observer: Observer,
        muted: bool = False,
        at_each_phase: Callable[[], None] = lambda: None,
        absent_gpu: bool = False,
    ) -> None:
        self._absent_gpu = absent_gpu
        self._observer, self._muted, self._at_each_phase = observer, muted, at_each_phase

    def phase(self, name: str) -> None:
        self._observer.phase(name)
        self._at_each_phase()

    def output(self, data: bytes) -> None:
        data = _NO_NEWS.sub(b"", data) if self._absent_gpu else data
        if data and not self._muted:
            self._observer.output(data)

    def tick(self) -> None:
        self._observer.tick()


@dataclass(frozen=True)
class Control:
    """How a caller follows a command and ends it early. By default nobody is told anything, and nothing stops it."""

    progress: Progress = field(default_factory=Progress)
    stop: Stop = field(default_factory=Stop)
    options_given: dict[str, str] = field(default_factory=dict)
    """Each option that the caller has named, with the way to set a parameter of that name instead."""

"""The state of a run that every part of it shares: when it began, whether it is to stop, and who is told about it."""

from __future__ import annotations

import os
import signal
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from jaxlat.measure.processes.outcome import Outcome

RELAYED = (
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGQUIT,
    signal.SIGALRM,
    signal.SIGXCPU,
    signal.SIGURG,
    signal.SIGWINCH,
)
"""jaxlat passes these signals on to a watched script, and does not act on them itself."""


@dataclass
class Stop:
    signal: int | None = None
    """The first signal that asked to stop."""
    pending: list[int] = field(default_factory=list)
    """The signals that a watched script has not been given yet."""

    def request(self, number: int = 2) -> None:
        """Asks the run to stop.

        Any thread may call this. `number` is the signal for a watched script, by default SIGINT.
        """
        self.signal = self.signal or number
        self.pending.append(number)

    def __bool__(self) -> bool:
        return self.signal is not None


class Observer:
    """Is told what a worker is doing. This base class ignores all of it."""

    def phase(self, name: str) -> None: ...

    def output(self, data: bytes) -> None: ...

    def working(self, outcome: Outcome, seconds: float, memory_limit: int) -> None:
        """This is called before each `tick`, with what the worker has said so far and the seconds of its phase."""

    def tick(self) -> None:
        """This is called several times a second while a worker runs."""


@dataclass(frozen=True)
class Start:
    created: str
    load: float
    """The machine's load average, before jaxlat added to it."""

    @classmethod
    def now(cls) -> Self:
        return cls(datetime.now(UTC).isoformat(timespec="seconds"), round(os.getloadavg()[0], 2))

"""A worker's end of the pipe to the parent."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from jaxlat.host import system
from jaxlat.protocol import wire
from jaxlat.protocol.events import Event, PhaseEnded, PhaseStarted


@dataclass
class Reading:
    """A phase's cost. Code inside the phase may set it, to report something other than the whole."""

    wall: float | None = None
    cpu: float | None = None
    excluded: float = 0.0
    """The seconds of the phase that were a profiler's own."""


class Channel:
    def __init__(self, send: Callable[[Event], None]) -> None:
        self.send = send
        self.latest: dict[str, float] = {}
        """The seconds that each phase took when it last ended."""

    @classmethod
    def to_descriptor(cls, descriptor: int) -> Channel:
        def send(event: Event) -> None:
            data = memoryview(wire.line(event))
            while data:
                data = data[os.write(descriptor, data) :]

        return cls(send)

    @contextmanager
    def phase(self, name: str) -> Iterator[Reading]:
        self.send(PhaseStarted(name))
        system.reset_peak_rss()
        reading = Reading()
        cpu, wall = time.process_time(), time.perf_counter()
        yield reading
        wall = max(time.perf_counter() - wall - reading.excluded, 0.0)
        cpu = max(time.process_time() - cpu - reading.excluded, 0.0)
        reading.wall = wall if reading.wall is None else reading.wall
        self.latest[name] = reading.wall
        self.send(PhaseEnded(name, reading.wall, cpu if reading.cpu is None else reading.cpu, system.peak_rss()))

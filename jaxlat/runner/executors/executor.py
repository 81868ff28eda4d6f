"""What any way of running a job takes and gives."""

import math
from dataclasses import dataclass
from typing import Protocol

from jaxlat.protocol.jobs import Job
from jaxlat.runner.executors.launching import Launch
from jaxlat.runner.executors.outcome import Outcome
from jaxlat.runner.observer import Observer
from jaxlat.runner.stop import Stop


@dataclass(frozen=True)
class Limits:
    timeout: float = 600.0
    memory: int | None = None
    """By default, most of what is free when the worker starts."""
    time_left: float = math.inf
    """Of a whole run's time. Shared imports count against it, and a job that it ends is `skipped`."""


class Executor(Protocol):
    stop: Stop

    def run(self, job: Job, launch: Launch, limits: Limits, observer: Observer) -> Outcome: ...

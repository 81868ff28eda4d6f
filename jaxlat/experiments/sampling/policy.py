"""How an experiment has a say in each of its samples."""

from typing import Protocol

from jaxlat.experiments.planning.grid import Planned
from jaxlat.protocol.jobs import Kept, TakeSample
from jaxlat.runner.executors.outcome import Outcome


class Take(Protocol):
    def __call__(self, task: TakeSample, kept: Kept | None = None) -> Outcome: ...


class Policy:
    """This one takes every sample as it is asked for."""

    def sample(self, point: Planned, task: TakeSample, take: Take) -> Outcome:
        return take(task)

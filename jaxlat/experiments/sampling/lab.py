"""Turn planned points into jobs and run them. Every experiment measures through a `Lab`."""

import dataclasses
import math
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from jaxlat import rewrites
from jaxlat.errors import Unavailable
from jaxlat.experiments.planning import planner
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.progress import Progress, Relay
from jaxlat.experiments.sampling import whole_script
from jaxlat.experiments.sampling.launcher import Launcher
from jaxlat.experiments.start import Start
from jaxlat.files.scratch import scratch_folder
from jaxlat.protocol.common import Surroundings
from jaxlat.protocol.jobs import Describe, Job, Kept, Probe, TakeSample, Task
from jaxlat.runner.environments.interpreters import own_jax_warning
from jaxlat.runner.executors.executor import Executor
from jaxlat.runner.executors.local import LocalExecutor
from jaxlat.runner.executors.outcome import Outcome
from jaxlat.runner.stop import Stop
from jaxlat.schema.config import SweepRequest
from jaxlat.schema.report import Failure

OUT_OF_TIME = Failure(message="The --time-limit came first.")


class Lab:
    def __init__(self, executor: Executor, progress: Progress, scratch: Path, time_limit: float = math.inf) -> None:
        self.executor, self.progress, self.scratch = executor, progress, scratch
        self.stop, self.start = executor.stop, Start.now()
        self.launcher = Launcher(self.stop, progress, scratch)
        self.at_each_phase: Callable[[], None] = lambda: None
        self._caches: dict[str, str] = {}
        self._deadline = time.monotonic() + time_limit

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.0)

    def run(
        self,
        point: Planned,
        task: Task,
        *,
        execute: bool = False,
        cache_dir: str | None = None,
        variables: dict[str, str] | None = None,
        muted: bool = False,
        kept: Kept | None = None,
    ) -> Outcome:
        """Run one worker. `variables` join its environment; what it prints is dropped if it is `muted`."""
        if not self.seconds_left:
            return Outcome("skipped", OUT_OF_TIME)
        variables = dict(variables or {})
        for name in _rewrites(point, kept):
            variables |= rewrites.every()[name].variables
        try:
            launch = self.launcher.launch(point, variables, kept is not None)
        except Unavailable as error:
            return Outcome("interrupted" if self.stop else "error", Failure(phase="install", message=str(error)))
        if point.sweep.target.kind == "script":
            return whole_script.sample(point, launch, self.scratch, self.progress, self.stop)
        if isinstance(task, Probe) and not point.sweep.target.builtin:
            launch = dataclasses.replace(launch, preload=())  # Forks share the order of their sets.
        job = _job(point, task, execute, cache_dir, kept)
        relay = Relay(self.progress, muted, self.at_each_phase, absent_gpu=job.card is not None)
        limits = dataclasses.replace(point.sweep.limits, time_left=self.seconds_left)
        outcome = self.executor.run(job, launch, limits, relay)
        if (substitution := self.launcher.substitution(point)) and (found := outcome.fact(Surroundings)):
            outcome.absorb(dataclasses.replace(found, substituted=substitution))
        if outcome.status != "skipped":
            return outcome
        self._deadline = -math.inf
        return Outcome("skipped", OUT_OF_TIME)

    def plan(self, requests: Sequence[SweepRequest], base: Path = Path()) -> list[Planned]:
        if planner.uses_own_jax(requests) and (warning := own_jax_warning()):
            self.progress.warn(warning)
        points = planner.plan(requests, base, self.read)
        for script in dict.fromkeys(p.sweep.request.named for p in points if p.sweep.target.kind == "script"):
            self.progress.note(f"Each sample runs {script} again, and so repeats whatever it writes.")
        return points

    def read(self, point: Planned) -> Outcome:
        if self.stop:
            return Outcome("interrupted")
        self.progress.begin(f"reading {point.sweep.target.name}")
        return self.run(point, Describe())

    def sample(self, point: Planned, task: TakeSample, execute: bool, kept: Kept | None = None) -> Outcome:
        """A warm point's first sample is preceded by one that fills its private cache."""
        if point.settings.cache == "cold":
            return self.run(point, task, execute=execute, kept=kept)
        key = f"{point.sweep.side} {point.id(point.mode)}"
        if key not in self._caches:
            self._caches[key] = tempfile.mkdtemp(dir=self.scratch)
            filling = self.run(point, TakeSample(count=False), cache_dir=self._caches[key], kept=kept)
            if filling.error is not None:
                del self._caches[key]
                filling.wall.clear()  # Those were a cold cache's figures.
                return filling
        return self.run(point, task, execute=execute, cache_dir=self._caches[key], kept=kept)


def _rewrites(point: Planned, kept: Kept | None) -> tuple[str, ...]:
    """A kept program has been through them."""
    return () if kept else tuple(point.settings.rewrites())


def _job(point: Planned, task: Task, execute: bool, cache_dir: str | None, kept: Kept | None) -> Job:
    card, devices = point.settings.compile_for, point.settings.devices
    return Job(
        task,
        kept or point.sweep.target.source(point.given),
        mode=None if kept else point.mode,
        device="cpu" if point.settings.virtual else point.settings.device,
        xla=point.settings.xla,
        execute=execute and card is None,
        cache_dir=cache_dir,
        trees=point.sweep.trees,
        jax=point.settings.jax,
        rewrites=_rewrites(point, kept),
        card=None if card is None else point.sweep.cards[card],
        devices=devices,
        data_parallel=(devices or 1) > 1 and point.sweep.target.data_parallel,
    )


@contextmanager
def open_lab(progress: Progress, stop: Stop, time_limit: float = math.inf) -> Iterator[Lab]:
    with scratch_folder() as scratch, LocalExecutor(stop) as executor, closing(progress):
        lab = Lab(executor, progress, scratch, time_limit)
        yield lab
        lab.launcher.note_disk_use()

"""Repeat the stages with every profiler on."""

from __future__ import annotations

import functools
import os
import sys
from typing import TYPE_CHECKING

from jaxlat.host.places import ownership
from jaxlat.protocol.entry import LOG_KERNELS
from jaxlat.protocol.errors import UsageError
from jaxlat.protocol.jobs import Job, TakeProfile
from jaxlat.worker import sources
from jaxlat.worker.process.channel import Channel

if TYPE_CHECKING:
    from jaxlat.worker.program.lowered import Lowered
    from jaxlat.worker.program.program import Program
    from jaxlat.worker.program.stages import Stages


class _LogSettings:
    """Finds no module, but sets XLA's log levels again just before XLA loads. The user's file may have changed them."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "jaxlib":
            os.environ.update(LOG_KERNELS)


def run(task: TakeProfile, job: Job, channel: Channel) -> None:
    sys.meta_path.insert(0, _LogSettings())
    sources.serve(job, channel, functools.partial(measure, task))


def measure(task: TakeProfile, program: Program | Lowered, stages: Stages) -> None:
    from jaxlat.worker.profiling.profiler import Profiler

    for name in task.into:
        if name not in sys.modules or not ownership.adopt(name):
            raise UsageError(f"--into {name}: the target imports no package of that name.")
    Profiler(task, stages).run(program)
